"""The admin's routes for tenants and their keys."""

import secrets
from bisect import bisect_right
from datetime import datetime
from typing import Annotated, Any

import msgspec
import trio
from msgspec import UNSET, Meta, Struct, UnsetType
from msgspec.structs import asdict, replace

from gateway.config.convert import NAME
from gateway.config.durations import Duration
from gateway.config.ownership import Kind
from gateway.config.reload import Configuration
from gateway.config.schema import Config
from gateway.config.spending import objection_to_limits
from gateway.config.table import BadSetting, Dollars, PositiveCount, Quota
from gateway.http.call import Call
from gateway.http.errors import ApiError, bad_request, not_found
from gateway.http.routes import Routes
from gateway.http.shapes import MAX_PAGE, Done, LabelOrEmpty, NamesQuery
from gateway.tenants.directory import Tenant, new_key
from gateway.tenants.removal import begin_removal

MAX_KEYS = 20
MAX_TENANTS = 10_000
ERASURE_WAIT_S = 10

routes = Routes(patterns={"tenant": NAME})


class TenantChanges(Struct, forbid_unknown_fields=True, kw_only=True):
    """What is left out stays as it is, and null lifts a limit."""

    agents: Annotated[tuple[str, ...], Meta(max_length=1000)] | UnsetType = UNSET
    max_running_turns: PositiveCount | UnsetType | None = UNSET
    messages_per_minute: PositiveCount | UnsetType | None = UNSET
    tokens_per_day: Quota | UnsetType | None = UNSET
    spend_per_day: Dollars | UnsetType | None = UNSET
    spend_per_month: Dollars | UnsetType | None = UNSET
    sender_spend_per_day: Dollars | UnsetType | None = UNSET
    sender_messages_per_minute: PositiveCount | UnsetType | None = UNSET
    retention: float | str | UnsetType | None = UNSET
    may_define: tuple[Kind, ...] | UnsetType = UNSET
    hosts: Annotated[tuple[str, ...], Meta(max_length=1000)] | UnsetType = UNSET


class NewTenant(TenantChanges, kw_only=True):
    id: str


class KeyView(Struct):
    id: str
    created_at: datetime | None


class KeyList(Struct):
    keys: list[KeyView]


class NewKey(Struct):
    id: str
    key: str


class TenantView(Struct):
    id: str
    agents: tuple[str, ...]
    max_running_turns: int | None
    messages_per_minute: int | None
    tokens_per_day: int | None
    spend_per_day: float | None
    spend_per_month: float | None
    sender_spend_per_day: float | None
    sender_messages_per_minute: int | None
    retention: float | None
    may_define: tuple[str, ...]
    hosts: tuple[str, ...]
    keys: list[KeyView]
    configured: bool
    erasing: bool


class TenantQuery(NamesQuery):
    search: LabelOrEmpty = ""


class TenantPage(Struct):
    tenants: list[TenantView]
    next: str | None
    total: int


class Erasure(Struct):
    erased: bool


class Viewer(Struct):
    tenant: str
    admin: bool
    agents: tuple[str, ...]
    may_define: tuple[str, ...]
    hosts: tuple[str, ...]


@routes.add("GET", "/v1/me", callers="tenant")
async def get_viewer(call: Call) -> Viewer:
    """Whom the key acts for, the agents that it may use, and what it may define."""
    limits = call.directory.tenants.get(call.tenant, Tenant()).limits
    agents = call.ingress.agents(call.tenant)
    return Viewer(call.tenant, call.caller.is_admin, agents, limits.may_define, limits.hosts)


@routes.add("GET", "/v1/tenants", callers="admin", on_unknown="warn")
async def list_tenants(call: Call, query: TenantQuery) -> TenantPage:
    """Tenants whose name holds `search`, in order of name. Pass `next` as `after` for the following page."""
    await call.directory.refresh()
    names = call.directory.names()
    if sought := query.search.lower():
        names = [name for name in names if sought in name.lower()]
    start = bisect_right(names, query.after)
    end = start + min(query.limit, MAX_PAGE)
    views = [_view(call, name, call.directory.tenants[name]) for name in names[start:end]]
    return TenantPage(views, names[end - 1] if end < len(names) else None, len(names))


@routes.add("POST", "/v1/tenants", 201, callers="admin", on_unknown="warn")
async def create_tenant(call: Call, body: NewTenant) -> TenantView:
    """Makes a tenant. It has no key yet."""
    return await _save(call, body.id, body, call.directory.config, must_be_new=True)


@routes.add("PUT", "/v1/tenants/{tenant}", callers="admin", on_unknown="warn")
async def put_tenant(call: Call, body: TenantChanges, configuration: Configuration) -> TenantView:
    """Makes or changes a tenant."""
    name = _changeable(call, call.path["tenant"])
    if name in call.directory.tenants:
        await configuration.refresh(name)
    return await _save(call, name, body, configuration.of(name), must_be_new=False)


@routes.add("GET", "/v1/tenants/{tenant}", callers="admin", on_unknown="warn")
async def get_tenant(call: Call) -> TenantView:
    """A tenant's limits, and the ids of its keys."""
    await call.directory.refresh_tenant(call.path["tenant"])
    if not (tenant := call.directory.tenants.get(call.path["tenant"])):
        raise not_found("tenant")
    return _view(call, call.path["tenant"], tenant)


@routes.add("DELETE", "/v1/tenants/{tenant}", callers="admin", on_unknown="warn")
async def erase_tenant(call: Call) -> Erasure:
    """Revokes its keys and erases all that is its own. If that takes long, it goes on after the answer."""
    name = _changeable(call, (await get_tenant(call)).id)
    await begin_removal(call.store, call.directory, name)
    with trio.move_on_after(ERASURE_WAIT_S):
        while name in call.directory.tenants:  # noqa: ASYNC110 - another node may be doing it
            await trio.sleep(0.1)
    return Erasure(name not in call.directory.tenants)


@routes.add("GET", "/v1/tenants/{tenant}/keys", callers="admin", on_unknown="warn")
async def list_keys(call: Call) -> KeyList:
    """The keys' ids. A key itself is shown only when it is made."""
    return KeyList((await get_tenant(call)).keys)


# It refuses unknown input, since a key wider than was asked for is a wrong result.
@routes.add("POST", "/v1/tenants/{tenant}/keys", 201, callers="admin")
async def add_key(call: Call) -> NewKey:
    """Makes a key, beside those that the tenant has. Only its hash is stored."""
    secret, key = new_key()

    def add(tenant: Tenant | None) -> Tenant:
        if len((tenant := _existing(tenant)).keys) >= MAX_KEYS:
            raise ApiError(409, "too_many_keys", f"a tenant has at most {MAX_KEYS} keys; revoke one first")
        return replace(tenant, keys=(*tenant.keys, key))

    await call.directory.change(_changeable(call, call.path["tenant"]), add)
    return NewKey(key.id, secret)


@routes.add("DELETE", "/v1/tenants/{tenant}/keys/{key}", callers="admin", on_unknown="warn")
async def revoke_key(call: Call) -> Done:
    """Revokes a key by its id. Within 5 s it works on no node, and its open streams are closed."""

    def revoke(tenant: Tenant | None) -> Tenant:
        tenant = _existing(tenant)
        kept = tuple(key for key in tenant.keys if key.id != call.path["key"])
        if kept == tenant.keys:
            raise not_found("key")
        return replace(tenant, keys=kept)

    await call.directory.change(_changeable(call, call.path["tenant"]), revoke)
    return Done()


async def _save(call: Call, name: str, body: TenantChanges, view: Config, *, must_be_new: bool) -> TenantView:
    """`view` is the configuration with the tenant's own definitions."""
    changes: dict[str, Any] = {
        key: value for key, value in asdict(body).items() if value is not UNSET and key != "id"
    }

    def edit(tenant: Tenant | None) -> Tenant:
        if tenant and must_be_new:
            raise ApiError(409, "exists", f"the tenant {name!r} exists already")
        if not tenant and len(call.directory.tenants) >= MAX_TENANTS:
            raise ApiError(409, "too_many_tenants", f"there are {MAX_TENANTS} tenants already")
        tenant = _existing(tenant or Tenant(incarnation=secrets.token_hex(8)))
        try:
            if changes.get("retention") is not None:
                changes["retention"] = Duration.parse(str(changes["retention"]))
            limits = msgspec.structs.replace(tenant.limits, **changes)
        except BadSetting as error:
            raise bad_request(str(error)) from None
        except ValueError as error:
            raise bad_request(f"retention: {error}") from None
        for agent in limits.agents:
            if objection := call.directory.config.objection_to(name, agent):
                raise bad_request(f"agents: {objection}")
        if objection := objection_to_limits(call.directory.config, limits, limits.agents):
            raise bad_request(objection)
        if objection := objection_to_limits(view, limits, view.own.lineages):
            raise bad_request(objection)
        return replace(tenant, limits=limits)

    return _view(call, name, await call.directory.change(_changeable(call, name), edit))


def _changeable(call: Call, name: str) -> str:
    if not NAME.fullmatch(name):
        raise bad_request(
            "tenant: a name is 1 to 64 letters, digits, '.', '_' and '-', a letter or digit first"
        )
    if call.directory.is_configured(name):
        raise ApiError(
            409, "configured", f"the tenant {name!r} is defined in the configuration; change it there"
        )
    return name


def _existing(tenant: Tenant | None) -> Tenant:
    if not tenant:
        raise not_found("tenant")
    if tenant.erasing:
        raise ApiError(409, "erasing", "the tenant is being erased")
    return tenant


def _view(call: Call, name: str, tenant: Tenant) -> TenantView:
    limits: dict[str, Any] = msgspec.to_builtins(tenant.limits, enc_hook=float)
    return TenantView(
        **limits,
        id=name,
        keys=[KeyView(key.id, key.created_at) for key in tenant.keys],
        configured=call.directory.is_configured(name),
        erasing=tenant.erasing,
    )
