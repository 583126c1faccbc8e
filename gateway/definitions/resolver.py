"""Makes a tenant's view of the configuration. A definition that is wrong is left out, and the rest hold."""

from collections.abc import Collection, Mapping
from contextlib import suppress
from typing import get_args

import structlog
from msgspec.structs import replace

from actors.conversation import Json
from actors.http.reach import Reach
from gateway.config.build.agents import check_agent
from gateway.config.build.models import build_model
from gateway.config.convert import ConfigError, convert_table, did_you_mean
from gateway.config.load import check_agent_references, read_agent
from gateway.config.mcp import McpSettings
from gateway.config.models import ModelSettings
from gateway.config.ownership import Key, Kind, Lineage, Ownership
from gateway.config.schema import AgentSettings, Limits
from gateway.config.spending import check_chat_price, objection_to_limits, objection_to_model
from gateway.definitions.errors import NameTaken, NotGiven
from gateway.definitions.grants import Grants
from gateway.definitions.settings import addresses_in, variables_in, with_secrets
from gateway.definitions.stored import Definition
from gateway.leaf import Vocabulary
from gateway.tenants.vault import Keyring, WrongSecretKey

MAX_DEPTH = 20
"""Of `extends` and of fallbacks."""
_CONNECTION_HEADERS = ("host", "content-length", "transfer-encoding", "connection", "upgrade")


class Resolver:
    """It blocks, so run it in a thread."""

    def __init__(
        self,
        definitions: Mapping[Key, Definition],
        limits: Limits,
        grants: Grants,
        keyring: Keyring,
        reach: Reach,
        vocabulary: Vocabulary,
    ) -> None:
        self._definitions = definitions
        self._limits = limits
        self._grants = grants
        self._keyring = keyring
        self._reach = reach
        self._vocabulary = vocabulary
        self._versions: dict[Key, int] = {}
        self._lineages: dict[str, Lineage] = {}
        self._path: list[Key] = []
        self._problems: dict[Key, str] = {}
        own = Ownership(
            reach=reach, versions=self._versions, problems=self._problems, lineages=self._lineages
        )
        self.view = replace(grants.view(), _own=own)
        self._operators = {Key(kind, name) for kind in get_args(Kind) for name in self._tables(kind)}
        self.errors: dict[Key, ConfigError] = {}

    def resolve_all(self) -> None:
        for key in sorted(self._definitions, key=lambda key: (get_args(Kind).index(key.kind), key.name)):
            with suppress(ConfigError):
                self.resolve(key)

    def resolve(self, key: Key) -> None:
        """Takes it into the view, after those that it needs. Raises `ConfigError`."""
        if key in self._versions:
            return
        if key in self.errors:
            raise self.errors[key]
        if key in self._path:
            circle = " -> ".join(step.name for step in (*self._path[self._path.index(key) :], key))
            raise ConfigError(f"{key.kind}: these refer to each other in a circle: {circle}")
        self._path.append(key)
        try:
            self._take(key)
        except ConfigError as error:
            self._leave_out(key, error)
            raise
        except Exception as error:  # Or the tenant could not even remove it.
            structlog.get_logger().exception("definition.crashed", definition=str(key))
            self._leave_out(key, ConfigError(f"{key}: the gateway failed on it, with {type(error).__name__}"))
            raise self.errors[key] from None
        finally:
            self._path.pop()

    def _leave_out(self, key: Key, error: ConfigError) -> None:
        self.errors[key], self._problems[key] = error, str(error)
        if key not in self._operators:
            getattr(self.view, key.kind, {}).pop(key.name, None)

    def _take(self, key: Key) -> None:
        if key.kind not in self._limits.may_define:
            raise NotGiven(f"{key}: the operator does not let this tenant define {key.kind}")
        if key in self._operators:
            raise NameTaken(f"{key}: the operator has given this tenant one of that name. Choose another")
        written = self._opened(key)
        for path, variable in variables_in(written):
            shown = variable if path in ("system", "model") else "${...}"  # It may be a part of a secret.
            raise NotGiven(
                f"{key}.{path}: only the operator can read {shown}. For that text, begin it with $$"
            )
        _check_headers(key, written.get("headers"))
        take = {"models": self._take_model, "mcp": self._take_server, "agents": self._take_agent}
        take.get(key.kind, self._take_table)(key, written)
        self._versions[key] = self._definitions[key].version

    def _opened(self, key: Key) -> Json:
        def opened(path: str, sealed: str) -> str:
            try:
                return self._keyring.open(sealed)
            except WrongSecretKey as error:
                raise ConfigError(f"{key}.{path}: {error}") from None

        return with_secrets(self._definitions[key].settings, opened)

    def _take_model(self, key: Key, written: Json) -> None:
        model = convert_table(written, ModelSettings, self.view.folder, f"{key}.")
        self._check_addresses(key, written)
        for fallback in model.fallback:
            self._require(f"{key}.fallback", Key("models", fallback), self._grants.models())
        if objection := objection_to_model(self._limits, model):
            raise ConfigError(f"{key}.price: {objection}")
        build_model(key.name, model, self._reach)
        self.view.models[key.name] = model

    def _take_server(self, key: Key, written: Json) -> None:
        from gateway.config.build.mcp import endpoint

        for setting in (setting for setting in ("command", "env") if written.get(setting)):
            raise NotGiven(f"{key}.{setting}: only the operator can run a program. Give the server's url")
        if not written.get("url"):
            raise ConfigError(f"{key}.url: this setting is required")
        server = convert_table(written, McpSettings, self.view.folder, f"{key}.")
        self._check_addresses(key, written)
        if server.oauth and server.oauth.grant != "client_credentials":
            raise NotGiven(f'{key}.oauth.grant: only the operator can log in. Use "client_credentials"')
        self.view.mcp[key.name] = server
        endpoint(self.view, key.name, self._reach)

    def _take_agent(self, key: Key, written: Json) -> None:
        grants, vocabulary, prefix = self._grants, self._vocabulary, f"{key}."
        parent, lineage = self._parent(key, written.pop("extends", None))
        root = grants.agents[lineage.root] if lineage.root else None
        grants.check_settings(prefix, written, extends=parent is not None)
        grants.check_engine(prefix, written)
        whole = _extended(parent.written, written) if parent else written
        agent = read_agent(whole, self.view.folder, prefix, vocabulary.engines, vocabulary.addons)
        self._check_addresses(key, written)
        if root:
            grants.check_safeguards(prefix, agent, root)
        for setting, model in agent.model_references.items():
            self._require(prefix + setting, Key("models", model), grants.models(root))
        servers = [entry[4:] for entry in agent.tools if entry.startswith("mcp:")]
        for entry in agent.tools:
            self._require_tool(f"{prefix}tools", entry, grants.tools(root))
        self.view.agents[key.name] = agent
        check_agent_references(self.view, key.name, self.view.speech_models)
        check_agent(self.view, key.name, vocabulary.tools)
        for name in sorted(self.view.models_of(agent) & self.view.models.keys()):
            check_chat_price(name, self.view.models[name])
        if objection := objection_to_limits(self.view, self._limits, [key.name]):
            raise ConfigError(f"{key}: {objection}")
        models = (link for name in agent.model_references.values() for link in self.view.chain_of(name))
        used = (
            *lineage.parts,
            *(Key("models", name) for name in models),
            *(Key("mcp", name) for name in servers),
        )
        parts = (key, *dict.fromkeys(part for part in used if part in self._versions))
        self._lineages[key.name] = Lineage(lineage.root, parts)

    def _parent(self, key: Key, name: object) -> tuple[AgentSettings | None, Lineage]:
        if name is None:
            return None, Lineage(None, ())
        if not isinstance(name, str):
            raise ConfigError(f"{key}.extends: must be an agent's name")
        self._require(f"{key}.extends", Key("agents", name), self._grants.agents)
        lineage = self._lineages.get(name) or Lineage(name, ())
        return self.view.agents[name], replace(
            lineage, parts=tuple(p for p in lineage.parts if p.kind == "agents")
        )

    def _take_table(self, key: Key, written: Json) -> None:
        """Of a leaf's section, whose tables name their tenant and an agent."""
        if not (section := next((one for one in self._vocabulary.sections if one.name == key.kind), None)):
            raise ConfigError(f"{key}: this gateway has no {key.kind}")
        if written.setdefault("tenant", self._keyring.tenant) != self._keyring.tenant:
            raise NotGiven(f"{key}.tenant: it can only be this tenant's")
        table = section.read({key.name: written}, self.view.folder)[key.name]
        self._check_addresses(key, written | table.implied_addresses())
        if (agent := written.get("agent", "default")) != "default":
            self._require(f"{key}.agent", Key("agents", agent), self._grants.agents)
        view = self.view.with_table(section.table, key.name, table)
        own = [
            table,
            *(one for name, one in self._tables(key.kind).items() if Key(key.kind, name) in self._versions),
        ]
        section.check(view.with_tables(own.__contains__))
        self.view = view

    def _tables(self, kind: str) -> Mapping[str, object]:
        section = next((one for one in self._vocabulary.sections if one.name == kind), None)
        return self.view.tables(section.table) if section else getattr(self.view, kind, {})

    def _check_addresses(self, key: Key, written: Json) -> None:
        for path, url in addresses_in(written).items():
            if objection := self._reach.objection_to(url):
                raise NotGiven(f"{key}.{path}: {objection}")

    def _require_tool(self, setting: str, entry: str, given: Collection[str]) -> None:
        if entry in given:
            return
        if entry.startswith("mcp:"):
            self._require(setting, Key("mcp", entry[4:]), ())
        else:
            offered = ", ".join(sorted(given)) or "none"
            raise NotGiven(f"{setting}: the operator has not given it the tool {entry!r}. Given: {offered}")

    def _require(self, setting: str, needed: Key, given: Collection[str]) -> None:
        """It must be the tenant's own, or among those given."""
        if needed in self._definitions:
            if len(self._path) >= MAX_DEPTH:
                raise ConfigError(f"{setting}: at most {MAX_DEPTH} definitions can build on each other")
            return self.resolve(needed)
        if needed.name in given:
            return None
        if self._grants.withholds(needed):
            hint = ", except to an agent that extends one which has it" if needed in self._operators else ""
            raise NotGiven(f"{setting}: the operator has not given this tenant {needed}{hint}")
        known = [*given, *(key.name for key in self._definitions if key.kind == needed.kind)]
        raise ConfigError(f"{setting}: there is no {needed}{did_you_mean(needed.name, sorted(known))}")


def _check_headers(key: Key, headers: object) -> None:
    """With these a request could reach another site behind a listed host, or behind the operator's proxy."""
    for name in headers if isinstance(headers, dict) else ():
        if name.lower() in _CONNECTION_HEADERS:
            raise NotGiven(f"{key}.headers.{name}: only the operator can set this header")


def _extended(parent: Json, child: Json) -> Json:
    """`model` and `routing` answer one question, so either replaces both."""
    replaced = ("model", "routing") if child.keys() & {"model", "routing"} else ()
    return {key: value for key, value in parent.items() if key not in replaced} | child
