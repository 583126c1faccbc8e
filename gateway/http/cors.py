"""Lets pages on the origins in `server.origins` call the API. No cookie counts, so none is allowed."""

from collections.abc import Collection, Mapping

from gateway.http.errors import forbidden

PREFLIGHT_LIFETIME_S = 7200


def is_preflight(method: str, headers: Mapping[str, str]) -> bool:
    return method == "OPTIONS" and "origin" in headers and "access-control-request-method" in headers


def response_headers(origins: Collection[str], request: Mapping[str, str]) -> dict[str, str]:
    if not origins:
        return {}
    if (origin := request.get("origin")) not in origins and not (origin and "*" in origins):
        return {"vary": "origin"}
    return {
        "vary": "origin",
        "access-control-allow-origin": request["origin"],
        "access-control-expose-headers": "*",
    }


def preflight_headers(origins: Collection[str], request: Mapping[str, str]) -> dict[str, str]:
    if "access-control-allow-origin" not in response_headers(origins, request):
        raise forbidden("Origin: it is not in server.origins")
    return {
        "access-control-allow-methods": "GET, POST, PUT, DELETE",
        "access-control-allow-headers": request.get("access-control-request-headers")
        or "authorization, content-type",
        "access-control-max-age": str(PREFLIGHT_LIFETIME_S),
    }
