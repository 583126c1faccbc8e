"""What a node holds of one server for each tenant, bounded in count and in time."""

from collections import OrderedDict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import trio

from actors.tools.mcp.connection import IDLE_S, McpConnection
from actors.tools.mcp.endpoint import Endpoint
from actors.tools.tool import Offer

MAX_REMEMBERED_TENANTS = 1024
_SWEEP_INTERVAL_S = 60


@dataclass(eq=False)
class Tenancy:
    tenant: str
    incarnation: str
    connection: McpConnection | None = None
    offer: Offer | None = None
    """It outlasts the connection, so that a step which calls no tool starts no process."""
    users: int = 0
    used_at: float = 0


class ConnectionPool:
    def __init__(self, endpoint: Endpoint, nursery: trio.Nursery) -> None:
        self._endpoint = endpoint
        self._nursery = nursery
        self._places = trio.CapacityLimiter(endpoint.max_connections)
        self._tenancies = OrderedDict[tuple[str, str], Tenancy]()
        """Least recently used first."""
        self._is_sweeping = False

    def __len__(self) -> int:
        return len(self._tenancies)

    @contextmanager
    def using(self, tenant: str, incarnation: str) -> Iterator[Tenancy]:
        """Meanwhile its connection is not closed to make room."""
        key = tenant, incarnation
        tenancy = self._tenancies.get(key) or self._admit(Tenancy(tenant, incarnation))
        tenancy.users += 1
        try:
            yield tenancy
        finally:
            tenancy.users -= 1
            tenancy.used_at = trio.current_time()
            self._tenancies.move_to_end(key)
            if not self._places.available_tokens:
                self._make_room()

    def reconnect(self, tenancy: Tenancy) -> None:
        endpoint = self._endpoint.for_tenant(tenancy.tenant, tenancy.incarnation)
        previous, tenancy.connection = tenancy.connection, McpConnection(endpoint, tenancy.tenant)
        # Two processes at once could spoil each other's files.
        self._nursery.start_soon(tenancy.connection.run, self._places, previous if endpoint.data else None)
        self._make_room()

    def _admit(self, new: Tenancy) -> Tenancy:
        too_many = len(self._tenancies) + 1 - MAX_REMEMBERED_TENANTS
        for older, tenancy in enumerate(self._unused()):
            if older < too_many or tenancy.tenant == new.tenant:
                self._forget(tenancy)
        self._tenancies[new.tenant, new.incarnation] = new
        if not self._is_sweeping:
            self._is_sweeping = True
            self._nursery.start_soon(self._sweep)
        return new

    def _make_room(self) -> None:
        """Those that wait for a place count as open."""
        held = [(one, one.connection) for one in self._tenancies.values() if one.connection]
        is_idle = {connection: not one.users for one, connection in held if connection.is_open()}
        too_many = max(0, len(is_idle) - self._endpoint.max_connections)
        for connection in [connection for connection, idle in is_idle.items() if idle][:too_many]:
            connection.close()

    async def _sweep(self) -> None:
        while self._tenancies:
            await trio.sleep(_SWEEP_INTERVAL_S)
            for tenancy in self._unused():
                if trio.current_time() - tenancy.used_at > IDLE_S:
                    self._forget(tenancy)
        self._is_sweeping = False

    def _unused(self) -> list[Tenancy]:
        return [tenancy for tenancy in self._tenancies.values() if not tenancy.users]

    def _forget(self, tenancy: Tenancy) -> None:
        del self._tenancies[tenancy.tenant, tenancy.incarnation]
        if tenancy.connection:
            tenancy.connection.close()
