"""The worst names of files and time zones, and the most that a tenant can define."""

import base64
from collections.abc import Callable

from ops.bench.holds.bed import Case, WatchedBed

SIZE = 4_000_000
DEFINITION_BYTES = 250_000
MODEL = {"base_url": "http://127.0.0.1:1/v1", "model": "never-called"}
SETTINGS = {
    "server.secret_key": "the-secret-key-of-the-bench",
    "tenants.acme.may_define": ["agents", "models"],
    "tenants.acme.hosts": ["127.0.0.1:*"],
    "agents.default.tools": ["files", "delegate", "schedule"],
}


def _requests(make: Callable[[], list[tuple[str, str, object]]]) -> Case:
    async def case(bed: WatchedBed) -> set[int]:
        statuses, tenant = set(), {"x-tenant": "acme"}
        async with bed.node(SETTINGS) as client:
            for method, path, body in make():
                async with client.http.request(method, path, json=body, headers=tenant) as response:
                    await response.read()
                    statuses.add(response.status)
        return statuses

    return case


def _file_named(make: Callable[[], str]) -> Case:
    def request() -> list[tuple[str, str, object]]:
        url = "data:text/plain;base64," + base64.b64encode(b"text").decode()
        part = {"type": "file", "mediaType": "text/plain", "filename": make(), "url": url}
        message = {"id": "m", "role": "user", "parts": [part]}
        return [("POST", "/v1/ai-sdk/default", {"id": "one", "messages": [message]})]

    return _requests(request)


def _definitions(make: Callable[[], object], kind: str, count: int = 1) -> Case:
    return _requests(lambda: [("PUT", f"/v1/config/{kind}/own{number}", make()) for number in range(count)])


def _many(value: object, each_bytes: int) -> dict[str, object]:
    return {f"k{number}": value for number in range(DEFINITION_BYTES // each_bytes)}


CASES: dict[str, Case] = {
    "name-of-marks": _file_named(lambda: "a" + "\u0301\u0316" * (SIZE // 200)),
    "name-of-slashes": _file_named(lambda: "/" * SIZE),
    "name-of-controls": _file_named(lambda: "\x7f" * (SIZE // 4)),
    "unknown-zone": _requests(lambda: [("PUT", "/v1/sessions/one", {"timezone": "America/Argentina/Nor"})]),
    "unknown-setting": _definitions(lambda: {"abcdefgh" * (DEFINITION_BYTES // 8): 1}, "agents"),
    "long-host": _definitions(lambda: MODEL | {"base_url": "http://" + "a." * 30_000}, "models"),
    "all-agents": _definitions(lambda: {"extends": "default", "system": "word " * 4000}, "agents", 100),
    "all-models": _definitions(lambda: MODEL, "models", 50),
    "many-options": _definitions(lambda: MODEL | {"options": _many(0, 14)}, "models", 8),
    "many-effects": _definitions(lambda: {"extends": "default", "effects": _many("x", 16)}, "agents", 8),
    "many-verifiers": _definitions(lambda: {"extends": "default", "verify": ["a"] * 50_000}, "agents", 8),
}
