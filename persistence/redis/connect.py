"""From a URL to its servers: one, the one that Sentinel names, or those of a Cluster. All of it blocks."""

from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

import redis
from redis.backoff import NoBackoff
from redis.connection import AbstractConnection, parse_url
from redis.retry import Retry

from persistence.redis.primaries import Primaries

TIMEOUT_S = 3
_SENTINEL_PORT = 26379


def _options() -> dict[str, Any]:
    # Repeating a call is for its caller to decide. A connection that has closed while idle is
    # noticed, and replaced, before anything is sent on it.
    timeouts = {"socket_timeout": TIMEOUT_S, "socket_connect_timeout": TIMEOUT_S}
    return {**timeouts, "retry": Retry(NoBackoff(), 0), "protocol": 2, "socket_keepalive": True}


def connect(url: str) -> Primaries:
    if "+sentinel://" in url:
        return Primaries(_through_sentinels(url))
    options = _options() | parse_url(url)  # type: ignore[no-untyped-call]

    def client(**address: object) -> redis.Redis:
        return redis.Redis.from_pool(redis.ConnectionPool(**options | address))

    return Primaries(client(), lambda host, port: client(host=host, port=port))


def _through_sentinels(url: str) -> redis.Redis:
    """redis[s]+sentinel://[USER:PASSWORD@]HOST:PORT[,HOST:PORT...]/SERVICE[/DB]"""
    parts = urlsplit(url)
    credentials, at, hosts = parts.netloc.rpartition("@")
    service, _, database = parts.path.strip("/").partition("/")
    options = _options() | parse_url(f"redis://{credentials}{at}/{database}?{parts.query}")  # type: ignore[no-untyped-call]
    if parts.scheme.startswith("rediss"):
        options["ssl"] = True
    own = {name: options.pop(f"sentinel_{name}", None) for name in ("username", "password")}
    addresses = [urlsplit(f"//{host}") for host in hosts.split(",")]
    sentinel = redis.Sentinel(
        [(address.hostname or "", address.port or _SENTINEL_PORT) for address in addresses],
        sentinel_kwargs={**options, **own, "db": 0},
        **options,
    )
    primary: redis.Redis = sentinel.master_for(service)
    return primary


def channel_prefix(primaries: Primaries) -> str:
    """Channels are shared by all of a server's databases."""
    return f"turnkeeper:{primaries.all[0].connection_pool.connection_kwargs.get('db', 0)}:"


def own_connection(primaries: Primaries, attempt: int) -> AbstractConnection:
    """One outside of the pool. In a Cluster any server will do, so each attempt tries another."""
    pool = (known := primaries.all)[attempt % len(known)].connection_pool
    connection: AbstractConnection = pool.connection_class(**pool.connection_kwargs)
    return connection


def risks(primaries: Primaries) -> list[str]:
    found = []
    for server in primaries.all:
        try:
            info = server.info()
        except redis.ResponseError:
            server.ping()  # Raises if the fault is not about INFO.
            return ["INFO is disabled or forbidden, so persistence and eviction were not checked"]
        if not info.get("aof_enabled"):
            found.append("appendonly is off: a restart of Redis loses acknowledged messages")
        else:
            with suppress(redis.ResponseError):  # Hosted services often disable CONFIG.
                if server.config_get("appendfsync").get("appendfsync") != "always":
                    found.append("appendfsync is not always: a power cut can lose acknowledged messages")
        if (policy := info.get("maxmemory_policy", "noeviction")) != "noeviction":
            found.append(f"maxmemory-policy is {policy}: Redis may evict sessions. Use noeviction")
    return list(dict.fromkeys(found))
