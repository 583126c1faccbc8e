"""Encrypts tenants' secrets, with AES-GCM.

A secret is sealed with a data key of its tenant's. The store holds that key wrapped with each of
`server.secret_key`. So a rotation rewrites one document for a tenant, and never touches a secret.
"""

import base64
import functools
import hashlib
import secrets
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

import msgspec
import structlog
import trio
from msgspec import Struct

from gateway.config import state_folder
from gateway.config.schema import Config
from persistence.address import SYSTEM_TENANT
from persistence.documents import DocumentKey, Documents, change_document, read_value
from persistence.errors import Outdated
from persistence.retry import retry_store

_COLLECTION = "data_keys"
_ROTATING = DocumentKey(SYSTEM_TENANT, _COLLECTION, "rotating")
"""It exists while data keys may be wrapped with a key that is to be retired."""
_NONCE_BYTES = 12

log = structlog.get_logger()


class NoSecretKey(Exception):
    def __init__(self) -> None:
        super().__init__("no secret can be stored until the operator sets server.secret_key on every node")


class WrongSecretKey(Exception):
    def __init__(self) -> None:
        super().__init__(
            "it was encrypted with a server.secret_key that this node does not have."
            " The operator can put that key back, or you can give the secret again"
        )


@dataclass(frozen=True)
class _Cipher:
    key: bytes = field(repr=False)

    def encrypt(self, plain: bytes, tenant: str) -> bytes:
        from cryptography.hazmat.primitives.ciphers.aead import AESGCM

        nonce = secrets.token_bytes(_NONCE_BYTES)
        return nonce + AESGCM(self.key).encrypt(nonce, plain, tenant.encode())

    def decrypt(self, sealed: bytes, tenant: str) -> bytes:
        from cryptography.exceptions import InvalidTag
        from cryptography.hazmat.primitives.ciphers.aead import AESGCM

        try:
            return AESGCM(self.key).decrypt(sealed[:_NONCE_BYTES], sealed[_NONCE_BYTES:], tenant.encode())
        except InvalidTag:
            raise WrongSecretKey from None


_SecretKeys = Mapping[str, _Cipher]
"""By fingerprint, newest first."""


class _DataKey(Struct):
    made_under: str
    """It seals only while this is the newest secret key, so a leaked old one opens no later secret."""
    wrapped: dict[str, bytes]


_decode = msgspec.json.Decoder(dict[str, _DataKey]).decode


@dataclass(frozen=True)
class Keyring:
    """Those of a tenant's data keys that this node can unwrap."""

    tenant: str
    keys: Mapping[str, _Cipher]
    newest: str | None = None

    def seal(self, secret: str) -> str:
        assert self.newest, "ask for a keyring to seal with"
        sealed = self.keys[self.newest].encrypt(secret.encode(), self.tenant)
        return f"{self.newest}:{base64.b64encode(sealed).decode()}"

    def is_newest(self, sealed: str) -> bool:
        return sealed.partition(":")[0] == self.newest

    def open(self, sealed: str) -> str:
        name, _, encoded = sealed.partition(":")
        if name not in self.keys:
            raise WrongSecretKey
        return self.keys[name].decrypt(base64.b64decode(encoded), self.tenant).decode()


class Vault:
    def __init__(self, store: Documents, config: Config) -> None:
        self._store = store
        self._server = config.server
        self._is_only_node = bool(config.store_settings.sqlite_path)
        self._deriving = trio.CapacityLimiter(1)

    @property
    def can_seal(self) -> bool:
        return self._is_only_node or bool(self._server.secret_keys)

    async def keyring(self, tenant: str) -> Keyring:
        if not (stored := await read_value(self._store, _document_of(tenant))):
            return Keyring(tenant, {})
        return _keyring(tenant, _decode(stored), await self._secret_keys())

    async def keyring_to_seal_with(self, tenant: str) -> Keyring:
        """Raises `NoSecretKey`."""
        if not self.can_seal:
            raise NoSecretKey
        secret_keys = await self._secret_keys(generate=True)

        def add_key(stored: bytes | None) -> bytes:
            new = _DataKey(next(iter(secret_keys)), _wrapped(secrets.token_bytes(32), tenant, secret_keys))
            return msgspec.json.encode(_decode(stored or b"{}") | {secrets.token_hex(6): new})

        while not (keyring := await self.keyring(tenant)).newest:
            await change_document(self._store, _document_of(tenant), add_key)
        return keyring

    async def rotate(self, tenants: Iterable[str]) -> None:
        """Wraps all data keys with just this node's secret keys. One that it cannot unwrap stays as it is."""
        has_several = len(await trio.to_thread.run_sync(self._passphrases)) > 1
        if has_several:
            await retry_store(partial(self._store.write_document, _ROTATING, b"{}"))
        elif not await retry_store(partial(self._store.read_document, _ROTATING)):
            return
        secret_keys = await self._secret_keys()
        unreadable = [
            tenant for tenant in tenants if not await retry_store(partial(self._rewrap, tenant, secret_keys))
        ]
        if unreadable:
            log.error("secrets.unreadable", tenants=len(unreadable), first=unreadable[:10])
        elif not has_several:
            await retry_store(partial(self._store.delete_document, _ROTATING))
        log.info("secrets.rotated", keys=len(secret_keys))

    async def _rewrap(self, tenant: str, secret_keys: _SecretKeys) -> bool:
        """Whether it could unwrap them all."""
        while document := await self._store.read_document(_document_of(tenant)):
            data_keys = _decode(document.value)
            readable = _keyring(tenant, data_keys, secret_keys).keys
            stale = [name for name in readable if data_keys[name].wrapped.keys() != secret_keys.keys()]
            if not stale:
                return len(readable) == len(data_keys)
            for name in stale:
                data_keys[name].wrapped = _wrapped(readable[name].key, tenant, secret_keys)
            with suppress(Outdated):
                await self._store.write_document(
                    document.key, msgspec.json.encode(data_keys), document.version
                )
        return True

    async def _secret_keys(self, *, generate: bool = False) -> _SecretKeys:
        def derive() -> _SecretKeys:
            if generate and not self._passphrases():
                state_folder.write(
                    self._server.state_dir, state_folder.SECRET_KEY_FILE, secrets.token_urlsafe(32)
                )
            return dict(map(_derive, self._passphrases()))

        return await trio.to_thread.run_sync(derive, limiter=self._deriving)

    def _passphrases(self) -> list[str]:
        """A generated one counts as the oldest, so that setting one's own loses nothing."""
        generated = state_folder.read(self._server.state_dir, state_folder.SECRET_KEY_FILE)
        return list(dict.fromkeys(filter(None, (*map(str.strip, self._server.secret_keys), generated))))


@functools.cache
def _derive(passphrase: str) -> tuple[str, _Cipher]:
    """Slowly, since an operator may have thought it up. The salt is fixed, for all nodes must agree."""
    derived = hashlib.scrypt(passphrase.encode(), salt=b"turnkeeper secret_key", n=2**14, r=8, p=1, dklen=40)
    return derived[32:].hex(), _Cipher(derived[:32])


def _document_of(tenant: str) -> DocumentKey:
    return DocumentKey(tenant, _COLLECTION, "all")


def _wrapped(data_key: bytes, tenant: str, secret_keys: _SecretKeys) -> dict[str, bytes]:
    return {fingerprint: cipher.encrypt(data_key, tenant) for fingerprint, cipher in secret_keys.items()}


def _keyring(tenant: str, data_keys: Mapping[str, _DataKey], secret_keys: _SecretKeys) -> Keyring:
    keys = {}
    for name, data_key in data_keys.items():
        for fingerprint in data_key.wrapped.keys() & secret_keys.keys():
            with suppress(WrongSecretKey):
                keys[name] = _Cipher(secret_keys[fingerprint].decrypt(data_key.wrapped[fingerprint], tenant))
    fresh = (name for name in keys if data_keys[name].made_under == next(iter(secret_keys)))
    return Keyring(tenant, keys, next(fresh, None))
