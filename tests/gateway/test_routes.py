"""What routes declare: who may call them, what they need, and what becomes of input they do not know."""

import json
import re
from collections import Counter

import httpx2
import msgspec
import pytest
from openapi_spec_validator import validate

from gateway.assembly import Gateway
from gateway.config.schema import Config
from gateway.http.app import Api
from gateway.http.openapi import describe
from gateway.http.routes import Routes

ROUTES = Gateway("a", Config(), store=None, admin_key="key").routes()
PUBLIC = {"/", "/console/{file}", "/console/sign-in", "/healthz", "/readyz", "/openapi.json"}
HOOK = "/hooks/{tenant}/{job}"
ADMINS = ("/v1/tenants", "/v1/health/tenants", "/v1/nodes", "/metrics")


async def handler(call, clock: object) -> None: ...


def test_a_route_must_say_who_may_call_it():
    with pytest.raises(TypeError, match="callers"):
        Routes().add("GET", "/v1/new")
    with pytest.raises(ValueError, match="callers"):
        Routes().add("GET", "/v1/new", callers="tennant")


def test_a_route_is_not_served_without_what_it_needs():
    (routes := Routes()).add("GET", "/v1/new", callers="tenant")(handler)
    with pytest.raises(TypeError, match="GET /v1/new was not given clock"):
        Api(None, routes)
    Api(None, routes.given(clock=object()))


def test_only_the_routes_of_the_first_release_take_input_that_they_do_not_know():
    (new := Routes()).add("GET", "/v1/new", callers="tenant")(handler)
    assert new[0].on_unknown == "refuse"
    assert Counter(route.on_unknown for route in ROUTES if route.documented)["warn"] == 44


def test_the_openapi_document_is_valid_and_its_arrays_have_items():
    def check(schema):
        assert schema.get("type") != "array" or "items" in schema
        return schema

    validate(json.loads(json.dumps(describe(ROUTES)), object_hook=check))


def test_the_openapi_document_does_not_describe_one_type_as_another_of_its_name():
    routes = Routes()
    for field in ("a", "b"):

        async def get(call): ...

        get.__annotations__["return"] = msgspec.defstruct("Thing", [(field, int)])
        routes.add("GET", f"/{field}", callers="tenant")(get)
    with pytest.raises(TypeError, match="Thing"):
        describe(routes)


def test_every_route_with_no_key_and_with_a_tenants(start):
    daemon = start({"tenants.acme.keys": ["acmes-key"]})
    tenant = daemon.client("acmes-key")
    with httpx2.Client(base_url=daemon.url, trust_env=False) as stranger:

        def statuses(method, path):
            return tuple(client.request(method, path).status_code for client in (stranger, tenant))

        assert statuses("POST", HOOK) == (401, 401)
        for route in (route for route in ROUTES if route.path != HOOK):
            without_key, with_key = statuses(route.method, re.sub(r"{\w+}", "x", route.path))
            assert (without_key == 401) == (route.path not in PUBLIC), route.path
            assert (with_key == 403) == route.path.startswith(ADMINS), route.path
            assert with_key not in (401, 405, 500), route.path

        assert statuses("GET", "/v1/nothing") == statuses("GET", "/v1") == (401, 404)
        assert statuses("PATCH", "/v1/sessions") == (401, 405)
        assert statuses("GET", "/v1/tenants/x/nothing") == statuses("POST", "/metrics") == (401, 403)
        assert statuses("GET", "/nothing") == statuses("GET", "/console/a/b") == (404, 404)
        assert statuses("POST", "/healthz") == (405, 405)
