"""How the commands talk to a daemon."""

import json
import os
import ssl
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, BinaryIO, Self
from urllib.parse import quote

import click
import httpx2

from gateway.config import state_folder
from gateway.config.convert import NAME
from gateway.config.schema import Config
from gateway.config.table import BadSetting, require_http_url

Json = dict[str, Any]
RECONNECT_INTERVAL_S = 0.5


class Unreachable(click.ClickException):
    pass


class Refused(click.ClickException):
    def __init__(self, response: httpx2.Response) -> None:
        self.status = response.status_code
        try:
            super().__init__(response.json()["error"]["message"])
        except (ValueError, LookupError, TypeError):
            super().__init__(f"{response.url} answered {response.status_code}. Is that a Turnkeeper daemon?")


class Client:
    def __init__(self, url: str, key: str, tenant: str | None) -> None:
        self.url = url
        local = httpx2.URL(url).host in ("127.0.0.1", "localhost", "::1")
        headers = {"authorization": f"Bearer {key}"} | ({"x-tenant": tenant} if tenant else {})
        # Loading the authorities' certificates is slow. A context without them trusts nobody.
        is_https = httpx2.URL(url).scheme == "https"
        tls = httpx2.create_ssl_context() if is_https else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        self._http = httpx2.Client(base_url=url, headers=headers, timeout=60, trust_env=not local, verify=tls)

    @classmethod
    def find(cls, config_path: Path | None) -> Self:
        """From `TURNKEEPER_URL` and `TURNKEEPER_KEY`, else from the daemon's state folder."""
        context = click.get_current_context()
        load_config: Callable[[Path], Config] = context.obj  # From `cli/main.py`, which knows the leaves.
        url, key = (os.environ.get(f"TURNKEEPER_{name}", "").strip() or None for name in ("URL", "KEY"))
        # The file may need secrets that this shell does not have.
        server = load_config(config_path).server if config_path and not (url and key) else None
        state_dir = server.state_dir if server else state_folder.default_state_dir()
        url = url or state_folder.read(state_dir, state_folder.URL_FILE)
        if not url:
            raise Unreachable(
                f"no daemon has run from {state_dir}. Start one with 'turnkeeper serve',"
                " or point to yours with --config or TURNKEEPER_URL."
            )
        key = key or (server.admin_key if server else None)
        if not (key := key or state_folder.read(state_dir, state_folder.KEY_FILE)):
            raise click.ClickException(
                f"there is no key in {state_dir}. Set TURNKEEPER_KEY, or pass --config."
            )
        try:
            require_http_url("TURNKEEPER_URL", url)
        except BadSetting as error:
            raise click.ClickException(str(error)) from None
        if not (key.isascii() and key.isprintable()):
            raise click.ClickException("TURNKEEPER_KEY: must be printable ASCII")
        tenant = context.meta.get("tenant")
        if tenant and not NAME.fullmatch(tenant):
            raise click.ClickException(f"--tenant: {tenant!r} is not a tenant's name")
        return cls(url, key, tenant)

    def request(self, method: str, path: str, body: Json | None = None, **query: str | int) -> Json:
        return self._ask(method, path, content=None if body is None else json.dumps(body), params=query)

    def upload(self, path: str, file: tuple[str, BinaryIO]) -> Json:
        return self._ask("POST", path, files={"file": file})

    def download(self, path: str) -> Iterator[bytes]:
        try:
            with self._http.stream("GET", path) as response:
                if not response.is_success:
                    response.read()
                    raise Refused(response)
                yield from response.iter_bytes()
        except httpx2.TransportError as error:
            raise self._unreachable(error) from None

    def _ask(self, method: str, path: str, **request: Any) -> Json:
        try:
            response = self._http.request(method, path, **request)
        except httpx2.TransportError as error:
            raise self._unreachable(error) from None
        if not response.is_success or "json" not in response.headers.get("content-type", ""):
            raise Refused(response)
        answer: Json = response.json()
        return answer

    def pages(self, path: str, key: str, **query: Any) -> Iterator[Json]:
        page = self.request("GET", path, limit=1000, **query)
        yield from page[key]
        while page["next"]:
            page = self.request("GET", path, limit=1000, after=page["next"], **query)
            yield from page[key]

    def stream(self, path: str, after: int) -> Iterator[Json]:
        try:
            with self._http.sse(path, params={"after": after}, max_event_size=None) as events:
                if not events.response.is_success:
                    events.response.read()
                    raise Refused(events.response)
                yield {"type": "connected"}
                yield from (json.loads(event.data) for event in events)
        except httpx2.TransportError as error:
            raise self._unreachable(error) from None

    def session(self, name: str) -> "RemoteSession":
        return RemoteSession(self, name)

    def _unreachable(self, error: Exception) -> Unreachable:
        return Unreachable(
            f"cannot reach the daemon at {self.url} ({error}). Is 'turnkeeper serve' running?"
            " TURNKEEPER_URL names another node."
        )


class RemoteSession:
    def __init__(self, client: Client, name: str) -> None:
        self.client = client
        self.name = name
        self._path = "/v1/sessions/" + path_step(name)

    def request(self, method: str, path: str = "", body: Json | None = None, **query: str | int) -> Json:
        return self.client.request(method, self._path + path, body, **query)

    def send(self, text: str, **fields: object) -> str:
        body = {"text": text, **{key: value for key, value in fields.items() if value}}
        return str(self.request("POST", "/messages", body)["id"])

    def state(self) -> Json:
        try:
            return self.request("GET")
        except Refused as refusal:
            if refusal.status == 404:
                return {"last_seq": 0, "turn": None}
            raise

    def events(self, after: int, until: int) -> list[Json]:
        found: list[Json] = []
        while (position := after + len(found)) < until:
            found += self.request("GET", "/events", after=position, limit=until - position)["events"]
        return found

    def turn_events(self, turn: str | None) -> list[Json]:
        """Reads back from the turn's end, or else the log's, to where it started."""
        record = self.request("GET", "/turns/" + path_step(turn)) if turn else {}
        position = record.get("seq") or self.request("GET")["last_seq"]
        events: list[Json] = []
        while position:
            earlier = max(0, position - 200)
            events[:0], position = self.events(earlier, position), earlier
            starts = [index for index, event in enumerate(events[:200]) if event["type"] == "turn.started"]
            if starts:
                ends = [
                    index
                    for index, event in enumerate(events)
                    if event["type"] == "turn.ended" and index > starts[-1]
                ]
                return events[starts[-1] : ends[0] + 1 if ends else None]
        raise click.ClickException(f"the session {self.name} has had no turn yet")

    def follow(self, after: int, keep_trying: Callable[[float], bool]) -> Iterator[Json]:
        """Live events, across restarts of the daemon. `keep_trying` is told how long it has been away."""
        lost_at = None
        while True:
            try:
                for event in self.client.stream(self._path + "/events", after):
                    after, lost_at = event.get("seq", after), None
                    yield event
            except (Unreachable, Refused) as error:
                if lost_at is None:
                    lost_at = time.monotonic()
                    yield {"type": "disconnected"}
                passing = isinstance(error, Unreachable) or error.status >= 500
                if not (passing and keep_trying(time.monotonic() - lost_at)):
                    raise
            time.sleep(RECONNECT_INTERVAL_S)


def path_step(name: str) -> str:
    # Dots are escaped so that the names "." and ".." are not read as steps of their own.
    return quote(name, safe="", errors="replace").replace(".", "%2E")
