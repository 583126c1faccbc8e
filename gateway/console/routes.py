"""Serves the console's files, and signs a browser in."""

import functools
from pathlib import Path

from msgspec import Struct

from gateway.console.sign_in import SignIn
from gateway.http.call import Call
from gateway.http.errors import ApiError, not_found
from gateway.http.routes import Routes

_TYPES = {"html": "text/html", "js": "text/javascript", "css": "text/css", "svg": "image/svg+xml"}
_HEADERS = {
    "content-security-policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self';"
        " base-uri 'none'; form-action 'none'; frame-ancestors 'none';"
        " require-trusted-types-for 'script'; trusted-types 'none'"
    ),
    "x-content-type-options": "nosniff",
    "referrer-policy": "no-referrer",
    "cache-control": "no-cache",
}

routes = Routes(documented=False)


class Code(Struct):
    code: str


class SignedIn(Struct):
    key: str


@routes.add("GET", "/", callers="public", on_unknown="warn")
async def get_console(call: Call) -> None:
    """The web console."""
    await _serve(call, "index.html")


@routes.add("GET", "/console/{file:path}", callers="public", on_unknown="warn")
async def get_console_file(call: Call) -> None:
    """One of the console's files."""
    await _serve(call, call.path["file"])


@routes.add("POST", "/console/sign-in", callers="public", on_unknown="warn")
async def sign_in(call: Call, body: Code, link: SignIn) -> SignedIn:
    """Swaps the code in the link that `serve` printed for the admin key, once."""
    if not (key := link.redeem(body.code)):
        raise ApiError(401, "unauthorized", "this link has been used, or the daemon has restarted since")
    return SignedIn(key)


async def _serve(call: Call, name: str) -> None:
    if name not in _files():
        raise not_found("file")
    content_type = f"{_TYPES[name.rpartition('.')[2]]}; charset=utf-8"
    await call.respond(200, _files()[name], {"content-type": content_type, **_HEADERS})


@functools.cache
def _files() -> dict[str, str]:
    folder = Path(__file__).with_name("static")
    found = (file for file in folder.rglob("*") if file.suffix[1:] in _TYPES)
    return {file.relative_to(folder).as_posix(): file.read_text("utf-8") for file in found}
