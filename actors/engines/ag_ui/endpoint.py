"""The HTTP side of AG-UI: a run is one POST, answered with a stream of events."""

from collections.abc import Awaitable, Callable, Mapping
from contextlib import AbstractAsyncContextManager, suppress
from http.client import responses

import httpx2
import trio

from actors.engines.ag_ui.events import Event, EventDecoder, RunFinished
from actors.engines.external.errors import RunFailed, broke_protocol
from actors.http.client import Connections, NotConnected
from actors.http.reach import OutOfReach, Reach
from actors.http.reader import HttpError, HttpHead, Reader
from actors.models.errors import ModelError, retry_after_s
from actors.models.event_stream import EventStream, frame_limit
from actors.offload import offload
from actors.session.watchdog_clocks import WatchdogClocks

_WAIT_FOR_CLOSE_S = 0.05
_PROBE_TIMEOUT_S = 15
_MAX_QUICK_CHARACTERS = 2**16

Listener = Callable[[Event], Awaitable[None]]


class NotStarted(RunFailed):
    """It is certain that the agent did not act on the request."""


class AgentEndpoint:
    def __init__(self, url: str, headers: Mapping[str, str], reach: Reach | None = None) -> None:
        self._url = httpx2.URL(url)
        self._server = self._url.netloc.decode()
        self._connections = Connections(self._url, reach)
        self._max_frame_bytes = frame_limit(reach)
        self._headers = {"content-type": "application/json", "accept": "text/event-stream"}
        self._headers |= {name.lower(): value for name, value in headers.items()}

    def close(self) -> None:
        self._connections.close()

    async def run(self, request: bytes, listener: Listener, clocks: WatchdogClocks) -> RunFinished:
        try:
            async with self._post(request) as (head, reader):
                if head.status >= 300:
                    raise await _refusal(head, reader)
                if "text/event-stream" not in (kind := head.headers.get("content-type", "")):
                    raise broke_protocol(f"it answered with {kind!r}, not with an event stream")
                finished = await _read_events(reader, EventStream(self._max_frame_bytes), listener, clocks)
                await _read_to_end(reader)
                return finished
        except OutOfReach as error:
            raise NotStarted(str(error), retryable=False) from None
        except NotConnected as error:
            raise NotStarted(f"cannot connect to {self._server}: {error}", retryable=True) from None
        except HttpError as error:
            raise RunFailed(f"the connection to {self._server} broke: {error}", retryable=True) from None
        except ModelError:
            raise broke_protocol(
                f"it sent an event of more than {self._max_frame_bytes // 2**20} MiB"
            ) from None

    async def probe(self) -> str:
        """AG-UI has no request but a run. An invalid one starts none, and is refused in a known way."""
        try:
            with trio.fail_after(_PROBE_TIMEOUT_S):
                async with self._post(b"{}") as (head, reader):
                    if head.status not in (200, 400, 422):
                        raise await _refusal(head, reader)
        except (HttpError, OutOfReach, trio.TooSlowError) as error:
            raise RunFailed(f"cannot reach {self._server}: {str(error) or 'timed out'}") from None
        return f"{self._server} answers. No run was started"

    def _post(self, body: bytes) -> AbstractAsyncContextManager[tuple[HttpHead, Reader]]:
        return self._connections.send("POST", self._url.raw_path, self._headers, body)


async def _read_events(
    reader: Reader, stream: EventStream, listener: Listener, clocks: WatchdogClocks
) -> RunFinished:
    decoder = EventDecoder()
    while reader.in_body:
        chunk = await reader.body()
        clocks.alive()
        for _, data in stream.feed(chunk if reader.in_body else chunk + b"\n\n"):
            if not data:
                continue
            clocks.progressed()
            is_long = len(data) > _MAX_QUICK_CHARACTERS
            if event := await offload(decoder.decode, data) if is_long else decoder.decode(data):
                await listener(event)
            if isinstance(event, RunFinished):
                return event
    raise RunFailed("its stream ended before RUN_FINISHED", retryable=True)


async def _read_to_end(reader: Reader) -> None:
    """So that the connection can be used again."""
    with trio.move_on_after(_WAIT_FOR_CLOSE_S), suppress(HttpError):
        while reader.in_body:
            await reader.body()


async def _refusal(head: HttpHead, reader: Reader) -> RunFailed:
    said = (await reader.body() if reader.in_body else b"").decode(errors="replace").strip()
    # With any other 5xx, such as a proxy's timeout, the agent may be at work.
    failure = NotStarted if head.status < 500 or head.status == 503 else RunFailed
    return failure(
        said or responses.get(head.status, "no reason given"),
        status=head.status,
        retryable=head.status in (408, 429) or head.status >= 500,
        retry_after_s=retry_after_s(head.headers),
    )
