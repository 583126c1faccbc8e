"""Saves and removes definitions. A change is refused if it is wrong, or would break another."""

from contextlib import suppress
from datetime import UTC, datetime

import httpx2
import msgspec
import trio
from msgspec import Struct

from actors.conversation import Json
from actors.offload import offload
from gateway.config.convert import ConfigError
from gateway.config.ownership import Key
from gateway.definitions.errors import NameTaken, NotGiven
from gateway.definitions.overlay import StoredOverlay
from gateway.definitions.settings import HIDDEN, addresses_in, hidden, secrets_in, with_secrets
from gateway.definitions.stored import Definition, Definitions, document_of, read_definitions
from gateway.http.errors import ApiError, bad_request, forbidden, not_found
from gateway.leaf import Core
from gateway.tenants.vault import Keyring, WrongSecretKey
from persistence.errors import Outdated

MAX_COUNTS = {"agents": 100, "models": 50, "mcp": 20, "channels": 20}
MAX_TOTAL_BYTES = 2 * 2**20
MAX_MESSAGE_CHARACTERS = 1000


class Precondition(Struct, frozen=True):
    version: int
    """0 if there must be none yet."""
    status: int


class Editor:
    def __init__(self, core: Core, overlay: StoredOverlay) -> None:
        self._core = core
        self._overlay = overlay

    async def save(self, tenant: str, key: Key, written: Json, expected: Precondition | None) -> Definition:
        """Saving what is there already changes nothing, not even the version."""
        await self._require_permission(tenant, key)
        vault = self._core.vault
        has_secrets = any(secret != HIDDEN for secret in secrets_in(written).values())
        while True:
            keyring = await (vault.keyring_to_seal_with if has_secrets else vault.keyring)(tenant)
            before, document_version = await read_definitions(self._core.store, tenant)
            _require_version(key, old := before.by_key.get(key), expected)
            settings = await offload(_sealed, key, written, old.settings if old else {}, keyring)
            if old and old.settings == settings:
                await self._check(key, before, before, keyring)
                await self._announce(tenant, key)
                return old
            new = Definition(*key, settings, before.latest_version + 1, datetime.now(UTC))
            _require_room(key, after := before.including(new))
            await self._check(key, before, after, keyring)
            with suppress(Outdated):
                await self._write(tenant, key, after, document_version)
                return new

    async def remove(self, tenant: str, key: Key, expected: Precondition | None) -> None:
        """It needs no permission, so that a tenant can always take its secrets back."""
        while True:
            before, document_version = await read_definitions(self._core.store, tenant)
            if key not in before.by_key:
                raise not_found("definition")
            _require_version(key, before.by_key[key], expected)
            await self._check(
                key, before, after := before.without(key), await self._core.vault.keyring(tenant)
            )
            for service in self._core.services():
                if service.user_of_definition and (user := await service.user_of_definition(tenant, *key)):
                    raise ApiError(409, "in_use", f"{key} is in use by {user}")
            with suppress(Outdated):
                return await self._write(tenant, key, after, document_version)

    async def _require_permission(self, tenant: str, key: Key) -> None:
        await self._core.directory.refresh_tenant(tenant)  # Its hosts may have been set through another node.
        if key.kind not in self._overlay.limits(tenant).may_define:
            raise forbidden(f"the operator does not let this tenant define {key.kind}: see its may_define")

    async def _check(self, key: Key, before: Definitions, after: Definitions, keyring: Keyring) -> None:
        old, new = (
            self._overlay.resolver(self._core.configuration.current, one, keyring) for one in (before, after)
        )

        def check() -> None:
            if key in after.by_key:
                new.resolve(key)
            new.resolve_all()
            if new.errors:
                old.resolve_all()

        try:
            await trio.to_thread.run_sync(check, limiter=self._overlay.threads)
        except ConfigError as error:
            raise _refusal(error) from None
        if broken := [other for other in new.errors if other not in old.errors]:
            if key in after.by_key:
                raise ApiError(409, "in_use", f"this would break {broken[0]}: {new.errors[broken[0]]}")
            raise ApiError(409, "in_use", f"{key} is in use by {', '.join(map(str, broken[:10]))}")

    async def _write(self, tenant: str, key: Key, definitions: Definitions, if_version: int) -> None:
        await self._announce(tenant, key)
        await self._core.store.write_document(
            document_of(tenant), msgspec.json.encode(definitions), if_version
        )
        await self._core.configuration.refresh(tenant)
        await self._core.examiner.reconsider(tenant)
        await self._announce(tenant, key)

    async def _announce(self, tenant: str, key: Key) -> None:
        for service in self._core.services():
            if service.on_definition_change:
                await service.on_definition_change(tenant, *key)


def _require_version(key: Key, stored: Definition | None, expected: Precondition | None) -> None:
    if expected and expected.version != (stored.version if stored else 0):
        if not expected.version:
            raise ApiError(expected.status, "outdated", f"{key} exists already. Choose another name")
        now = f"is at version {stored.version}" if stored else "does not exist"
        raise ApiError(expected.status, "outdated", f"{key} {now}. Read it again, and redo your change")


def _require_room(key: Key, definitions: Definitions) -> None:
    if sum(one.kind == key.kind for one in definitions.entries) > MAX_COUNTS[key.kind]:
        problem = f"a tenant has at most {MAX_COUNTS[key.kind]} definitions of {key.kind}; remove one first"
        raise ApiError(409, "too_many_definitions", problem)
    if len(msgspec.json.encode(definitions)) > MAX_TOTAL_BYTES:
        raise ApiError(
            413, "too_large", f"a tenant's definitions take at most {MAX_TOTAL_BYTES // 2**20} MiB"
        )


def _sealed(key: Key, written: Json, old: Json, keyring: Keyring) -> Json:
    """A secret that is left out or hidden is kept, but it never follows a definition to another server."""
    kept = secrets_in(old) if _servers(written) == _servers(old) else {}

    def sealed(path: str, secret: str) -> str:
        if path in kept:
            with suppress(WrongSecretKey):
                if secret == HIDDEN or (keyring.is_newest(kept[path]) and secret == keyring.open(kept[path])):
                    return kept[path]
        if secret != HIDDEN:
            return keyring.seal(secret)
        cause = "the address has changed" if path in secrets_in(old) else "there is none to keep"
        raise bad_request(f"{key}.{path}: {cause}, so give the secret itself")

    return with_secrets(_completed(written, hidden(old) if kept else {}), sealed)


def _completed(written: Json, old: Json) -> Json:
    """With the secrets that it leaves out, and without its nulls. Headers are given or left out as one."""
    left_out = {*secrets_in(old), "headers"} - written.keys()
    whole = written | {name: value for name, value in old.items() if name in left_out}
    if isinstance(oauth := whole.get("oauth"), dict):
        whole["oauth"] = _completed(oauth, old.get("oauth") or {})
    return {name: value for name, value in whole.items() if value is not None}


def _servers(settings: Json) -> object:
    """Where its secrets go. A channel's type implies an address, and so does the agent that is extended."""
    try:
        urls = {path: httpx2.URL(url) for path, url in addresses_in(settings).items()}
    except (httpx2.InvalidURL, ValueError):
        return None
    origins = {path: (url.scheme, url.netloc) for path, url in urls.items()}
    return origins, settings.get("type"), settings.get("extends")


def _refusal(error: ConfigError) -> ApiError:
    message = str(error)[:MAX_MESSAGE_CHARACTERS]
    if isinstance(error, NameTaken):
        return ApiError(409, "name_taken", message)
    return forbidden(message) if isinstance(error, NotGiven) else bad_request(message)
