"""A route is a typed function. Its annotations validate the request and make the OpenAPI document."""

import re
from collections.abc import Awaitable, Callable, Iterator, Mapping
from copy import copy
from itertools import islice
from typing import Any, Literal, Self, TypeVar, get_args, get_type_hints
from urllib.parse import parse_qsl, quote

import msgspec
import structlog

from actors.session.core.mail import SESSION_NAME
from gateway.http import json_body
from gateway.http.call import Call
from gateway.http.errors import ApiError, Refused, bad_request
from gateway.http.multipart import Upload
from gateway.http.unknown_fields import OnUnknown, Shape

LARGE_BODY_BYTES = 64 * 2**10
MAX_NAMED = 10
MAX_NAME_LENGTH = 60
_COMPRESSIONS = ("gzip", "deflate", "br", "zstd")

Handler = TypeVar("Handler", bound=Callable[..., Awaitable[object]])
Admission = Callable[..., Awaitable[None]]
WordError = Callable[[ApiError], Refused]
"""Puts an error into the shape of someone else's protocol."""
Callers = Literal["public", "user", "tenant", "admin"]
"""Who may call a route: anyone, whoever has a token or a key, whoever has a key, or only the admin.

A token must own the route's `{session}`, unless the route `opens_session` and there is none yet.
"""


class _NoFields(msgspec.Struct):
    pass


class Route:
    """Its handler takes the call, and may take `body` and `query`. One that streams returns None.

    A body and a result are JSON, unless they are an `Upload`, and a `Download` or `JsonLines`.
    An empty query parameter counts as absent, unless the query's class sets `keeps_blanks`.

    Any other parameter is a need: a part of the daemon that `Routes.given` supplies under that name.
    """

    def __init__(
        self,
        method: str,
        path: str,
        status: int,
        callers: Callers,
        handler: Callable[..., Awaitable[object]],
        admit: Admission | None,
        on_unknown: OnUnknown,
        patterns: Mapping[str, re.Pattern[str]],
        documented: bool,
        word_error: WordError | None,
        opens_session: bool,
        body_is_new: bool,
    ) -> None:
        self._body_is_new = body_is_new
        self._opens_session = opens_session
        self.word_error = word_error
        self.callers = callers
        self.documented = documented
        self.method = method
        self.status = status
        self.handler = handler
        self.path = path.replace(":path}", "}")
        steps = re.sub(r"{(\w+):path}", r"(?P<\1>.*)", path.replace(".", r"\."))
        self.pattern = re.compile(re.sub(r"{(\w+)}", r"(?P<\1>[^/]+)", steps))
        self.path_parameters = {name: patterns.get(name) for name in self.pattern.groupindex}
        hints = get_type_hints(handler)
        self.takes_upload = hints.get("body") is Upload
        self.body_type: Any = None if self.takes_upload else hints.get("body")
        self.query_type: Any = hints.get("query")
        self.response_type: Any = hints["return"]
        self.on_unknown = on_unknown
        self.missing_needs = hints.keys() - {"call", "body", "query", "return"}
        self._needs: dict[str, object] = {}
        self._admit = admit
        self._body_shape = Shape(msgspec.inspect.type_info(self.body_type or _NoFields))
        self._query_names = (self.query_type or _NoFields).__struct_encode_fields__

    def given(self, parts: Mapping[str, object]) -> Self:
        route = copy(self)
        route._needs = {name: parts[name] for name in self.missing_needs}
        route.missing_needs = set()
        return route

    async def run(self, call: Call, query_string: str) -> object:
        if not self.takes_upload:
            await call.read_body()
        if call.user and "session" in call.path:
            await (call.require_own_or_new if self._opens_session else call.require_own)(call.session)
        if self._admit and len(call.body) > LARGE_BODY_BYTES:
            await self._admit(call, **self._needs)
        arguments = await call.decode(lambda: self._decode(call, query_string))
        if self.takes_upload:
            arguments["body"] = await Upload.begin(call)
        return await self.handler(call, **arguments, **self._needs)

    def _reads(self, body: bytes) -> bool:
        if self._body_is_new:
            return any(f'"{name}"'.encode() in body for name in self.body_type.__struct_encode_fields__)
        return bool(self.body_type)

    def _decode(self, call: Call, query_string: str) -> dict[str, object]:
        arguments = {}
        if self.body_type:
            try:
                arguments["body"] = json_body.decode(
                    call.body if self._reads(call.body) else b"", self.body_type
                )
            except ApiError:
                if call.headers.get("content-encoding", "").lower() in _COMPRESSIONS:
                    raise bad_request("Content-Encoding: send the body uncompressed") from None
                raise
        if self.query_type:
            try:
                query = dict(parse_qsl(query_string, getattr(self.query_type, "keeps_blanks", False)))
                arguments["query"] = msgspec.convert(query, self.query_type, strict=False)
            except msgspec.ValidationError as error:
                raise bad_request(str(error)) from None
        if self.on_unknown != "ignore":
            self._report_unknown(call, query_string)
        return arguments

    def _report_unknown(self, call: Call, query_string: str) -> None:
        if not (found := list(islice(self._unknown(call.body, query_string), MAX_NAMED))):
            return
        # The names are the caller's text, and go into a header.
        named = ", ".join(
            f"{what} {quote(name[:MAX_NAME_LENGTH], safe='[]')}".strip() for what, name in found
        )
        if self.on_unknown == "refuse":
            raise bad_request(f"this route does not take: {named}")
        call.response_headers["warning"] = f'299 turnkeeper "ignored: {named}"'
        structlog.get_logger().warning(
            "request.input_ignored", route=f"{self.method} {self.path}", tenant=call.tenant, ignored=named
        )

    def _unknown(self, body: bytes, query_string: str) -> Iterator[tuple[str, str]]:
        for name in dict(parse_qsl(query_string, keep_blank_values=True)):
            if name not in self._query_names:
                yield "query parameter", name
        if not body:
            return
        try:
            value = json_body.decode(body, Any if self._reads(body) else dict[str, Any] | None)
        except ApiError:
            yield "the rest of the body" if self._reads(body) else "the body", ""
        else:
            yield from (("field", name) for name in self._body_shape.unknown_fields(value))


class Routes(list[Route]):
    def __init__(
        self,
        *,
        patterns: Mapping[str, re.Pattern[str]] = {},
        documented: bool = True,
        word_error: WordError | None = None,
    ) -> None:
        """The first two are for the OpenAPI document: path parameters' forms, and whether these are in it."""
        self._patterns = {"session": SESSION_NAME, **patterns}
        self._documented = documented
        self._word_error = word_error

    def add(
        self,
        method: str,
        path: str,
        status: int = 200,
        *,
        callers: Callers,
        on_unknown: OnUnknown = "refuse",
        admit: Admission | None = None,
        opens_session: bool = False,
        body_is_new: bool = False,
    ) -> Callable[[Handler], Handler]:
        """`admit` may refuse a large body before it is decoded. It gets the call and the handler's needs.

        `body_is_new` is for a route that was released without one: a body that names none of its fields
        is still passed over, whatever it is.
        """
        if callers not in get_args(Callers):
            raise ValueError(f"{method} {path}: callers must be one of {get_args(Callers)}")

        def register(handler: Handler) -> Handler:
            route = Route(
                method,
                path,
                status,
                callers,
                handler,
                admit,
                on_unknown,
                self._patterns,
                self._documented,
                self._word_error,
                opens_session,
                body_is_new,
            )
            self.append(route)
            return handler

        return register

    def given(self, **parts: object) -> list[Route]:
        """The routes, each with those of `parts` that its handler names."""
        return [route.given(parts) for route in self]
