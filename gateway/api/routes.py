"""A route is a typed function. Its annotations validate the request and make the OpenAPI document."""

import codecs
import re
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar, get_type_hints
from urllib.parse import parse_qsl

import msgspec

from gateway.api.call import Call
from gateway.api.errors import bad_request

Handler = TypeVar("Handler", bound=Callable[..., Awaitable[object]])


class Route:
    """Its handler takes the call, and may take `body` and `query`. One that streams returns None."""

    def __init__(
        self, method: str, path: str, handler: Callable[..., Awaitable[object]], status: int
    ) -> None:
        self.method = method
        self.status = status
        self.handler = handler
        self.path = path.replace(":path}", "}")
        steps = re.sub(r"{(\w+):path}", r"(?P<\1>.*)", path.replace(".", r"\."))
        self.pattern = re.compile(re.sub(r"{(\w+)}", r"(?P<\1>[^/]+)", steps))
        self.path_parameters = list(self.pattern.groupindex)
        hints = get_type_hints(handler)
        self.body_type: Any = hints.get("body")
        self.query_type: Any = hints.get("query")
        self.response_type: Any = hints["return"]

    async def run(self, call: Call, query_string: str) -> object:
        arguments = {}
        body = await call.read_body()
        try:
            if self.body_type:
                json = body.removeprefix(codecs.BOM_UTF8).strip() or b"{}"
                arguments["body"] = msgspec.json.decode(json, type=self.body_type)
            if self.query_type:
                query = dict(parse_qsl(query_string))
                arguments["query"] = msgspec.convert(query, self.query_type, strict=False)
        except msgspec.DecodeError as error:
            raise bad_request(str(error)) from None
        except UnicodeDecodeError:
            raise bad_request("the request is not UTF-8") from None
        except RecursionError:
            raise bad_request("the body is nested too deeply") from None
        return await self.handler(call, **arguments)


class Routes(list[Route]):
    def add(self, method: str, path: str, status: int = 200) -> Callable[[Handler], Handler]:
        def register(handler: Handler) -> Handler:
            self.append(Route(method, path, handler, status))
            return handler

        return register


def needs_key(path: str) -> bool:
    return path.startswith(("/v1", "/metrics"))


def needs_admin(path: str) -> bool:
    return path.startswith(("/v1/tenants", "/v1/nodes", "/metrics"))
