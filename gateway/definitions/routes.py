"""The routes by which a tenant keeps its own definitions."""

import re
from collections.abc import AsyncIterator, Sequence
from typing import Annotated, get_args

from msgspec import Meta, Struct

from actors.conversation import Json, is_too_deep
from actors.offload import TimeSlice
from gateway.config.convert import NAME
from gateway.config.ownership import Key, Kind
from gateway.definitions.choices import Choices, choices_of
from gateway.definitions.editor import Editor, Precondition
from gateway.definitions.failures import PROBLEM_KINDS
from gateway.definitions.overlay import StoredOverlay
from gateway.definitions.settings import hidden
from gateway.definitions.stored import Definition, read_definitions
from gateway.http.call import Call
from gateway.http.errors import ApiError, bad_request, not_found
from gateway.http.routes import Routes
from gateway.http.shapes import Done
from gateway.sessions.holdings import ExportLine
from gateway.tenants.health import Examiner
from gateway.tenants.problems import Problem
from persistence.documents import Documents

MAX_BYTES = 256 * 2**10
MAX_DEPTH = 32
MAX_VALUES = 5000
MAX_NAME_LENGTH = 200
_READ_ONLY = ("name", "version", "updated_at", "problem", "failure")
"""They are passed over in a body, so that what was read can be saved."""

routes = Routes(patterns={"kind": re.compile("|".join(get_args(Kind))), "name": NAME})


class Removal(Struct):
    version: Annotated[int, Meta(ge=1)] | None = None


@routes.add("GET", "/v1/grants", callers="tenant")
async def get_grants(call: Call, overlay: StoredOverlay) -> Choices:
    """What the operator has given the tenant, for its own definitions to name."""
    grants = overlay.grants(call.directory.config, call.tenant)
    return choices_of(grants, overlay.limits(call.tenant), call.config.own.lineages)


@routes.add("GET", "/v1/config/{kind}", callers="tenant")
async def list_definitions(call: Call, examiner: Examiner) -> Json:
    """The tenant's own of one kind, in order of name, in a field that is named after the kind."""
    kind, (definitions, _) = _kind(call), await read_definitions(call.store, call.tenant)
    problems, by_key = await examiner.leaves_problems(call.tenant), definitions.by_key
    views, time_slice = [], TimeSlice()
    for key in sorted(key for key in by_key if key.kind == kind):
        await time_slice.checkpoint()
        views.append(_view(call, by_key[key], problems))
    return {kind: views}


@routes.add("GET", "/v1/config/{kind}/{name}", callers="tenant")
async def get_definition(call: Call, examiner: Examiner) -> Json:
    """Its settings with the secrets hidden, and its `version`.

    `problem` says why it is not in force, and `failure` why its server or its bot does not work.
    """
    key, (definitions, _) = _key(call), await read_definitions(call.store, call.tenant)
    if not (definition := definitions.by_key.get(key)):
        raise not_found("definition")
    return await _answer(call, definition, examiner)


@routes.add("PUT", "/v1/config/{kind}/{name}", callers="tenant")
async def put_definition(call: Call, body: Json, editor: Editor, examiner: Examiner) -> Json:
    """Makes or replaces it, with the file's settings. With `version`, only if that is still its version."""
    key = _key(call)
    if len(call.body) > MAX_BYTES:
        raise ApiError(413, "too_large", f"a definition takes at most {MAX_BYTES // 2**10} KiB")
    _require_modest_shape(body)
    if body.get("name", key.name) != key.name:
        raise bad_request("name: it must be the one in the path, or be left out")
    written = {setting: value for setting, value in body.items() if setting not in _READ_ONLY}
    saved = await editor.save(call.tenant, key, written, _precondition(call, body.get("version")))
    return await _answer(call, saved, examiner)


@routes.add("DELETE", "/v1/config/{kind}/{name}", callers="tenant")
async def remove_definition(call: Call, query: Removal, editor: Editor) -> Done:
    """Removes it, unless another definition or a job uses it."""
    await editor.remove(call.tenant, _key(call), _precondition(call, query.version))
    return Done()


async def export(store: Documents, tenant: str) -> AsyncIterator[ExportLine]:
    for one in (await read_definitions(store, tenant))[0].entries:
        yield ExportLine("definition", {"kind": one.kind, **_header(one), "settings": hidden(one.settings)})


def _kind(call: Call) -> str:
    if call.path["kind"] not in get_args(Kind):
        raise not_found(f"kind of definition. Kinds: {', '.join(sorted(get_args(Kind)))}")
    return call.path["kind"]


def _key(call: Call) -> Key:
    if not NAME.fullmatch(call.path["name"]):
        raise bad_request("name: it is 1 to 64 letters, digits, '.', '_' and '-', a letter or digit first")
    return Key(_kind(call), call.path["name"])


def _precondition(call: Call, version: object) -> Precondition | None:
    if call.headers.get("if-none-match") == "*":
        return Precondition(0, 412)
    if tag := call.headers.get("if-match"):
        if not (found := re.fullmatch(r'(?:W/)?"?(\d{1,18})"?', tag)):
            raise bad_request("If-Match: must be the definition's ETag")
        return Precondition(int(found[1]), 412)
    if version is not None and (type(version) is not int or version < 0):
        raise bad_request("version: must be the number that was read, or 0 for a new definition")
    return None if version is None else Precondition(version, 409)


def _require_modest_shape(body: Json) -> None:
    """Each value is later looked at with its whole path."""
    values: list[object] = [body]
    for value in values:
        if isinstance(value, dict) and any(len(name) > MAX_NAME_LENGTH for name in value):
            raise bad_request(f"a name in a definition has at most {MAX_NAME_LENGTH} characters")
        values += value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
        if len(values) > MAX_VALUES:
            raise bad_request(f"a definition holds at most {MAX_VALUES:,} values")
    if is_too_deep(body, MAX_DEPTH):
        raise bad_request(f"a definition is nested at most {MAX_DEPTH} deep")


async def _answer(call: Call, definition: Definition, examiner: Examiner) -> Json:
    call.response_headers["etag"] = f'"{definition.version}"'
    return _view(call, definition, await examiner.leaves_problems(call.tenant))


def _view(call: Call, definition: Definition, problems: Sequence[Problem]) -> Json:
    key, own = Key(definition.kind, definition.name), call.config.own
    problem = (
        own.problems.get(key) if own.reach else f"the operator does not let this tenant define {key.kind}"
    )
    sought = "failing", PROBLEM_KINDS[key.kind], key.name
    causes = (one.cause for one in problems if (one.severity, one.kind, one.name) == sought)
    state = {"problem": problem, "failure": None if problem else next(causes, None)}
    return {**_header(definition), **hidden(definition.settings), **state}


def _header(definition: Definition) -> Json:
    return {"name": definition.name, "version": definition.version, "updated_at": definition.updated_at}
