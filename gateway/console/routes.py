"""Serves the console's files, and signs a browser in."""

import re
from pathlib import PurePosixPath

from msgspec import Struct

from gateway.console.files import TYPES, read_files
from gateway.console.sign_in import SignIn
from gateway.http.call import Call
from gateway.http.errors import ApiError, not_found
from gateway.http.routes import Routes

_HEADERS = {
    "content-security-policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self';"
        " base-uri 'none'; form-action 'none'; frame-ancestors 'none';"
        " require-trusted-types-for 'script'; trusted-types 'none'"
    ),
    "x-content-type-options": "nosniff",
    "referrer-policy": "no-referrer",
}

routes = Routes(documented=False)


class Code(Struct):
    code: str


class SignedIn(Struct):
    key: str


@routes.add("GET", "/", callers="public", on_unknown="warn")
async def get_console(call: Call) -> None:
    """The web console."""
    await _serve(call, "index.html", read_files().page, "no-cache")


@routes.add("GET", "/console/{file:path}", callers="public", on_unknown="warn")
async def get_console_file(call: Call) -> None:
    """One of the console's files."""
    files, name = read_files(), re.sub(r"^@\w+/", "", call.path["file"])
    if name not in files.texts:
        raise not_found("file")
    # During an upgrade, the page may have come from a node with other files.
    is_lasting = call.path["file"] == f"@{files.version}/{name}"
    await _serve(call, name, files.texts[name], "max-age=31536000, immutable" if is_lasting else "no-cache")


@routes.add("POST", "/console/sign-in", callers="public", on_unknown="warn")
async def sign_in(call: Call, body: Code, link: SignIn) -> SignedIn:
    """Swaps the code in the link that `serve` printed for the admin key, once."""
    if not (key := link.redeem(body.code)):
        raise ApiError(401, "unauthorized", "this link has been used, or the daemon has restarted since")
    return SignedIn(key)


async def _serve(call: Call, name: str, text: str, caching: str) -> None:
    content_type = f"{TYPES[PurePosixPath(name).suffix]}; charset=utf-8"
    await call.respond(200, text, {"content-type": content_type, "cache-control": caching, **_HEADERS})
