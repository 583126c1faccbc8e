from contextlib import ExitStack, contextmanager

from ops.rig.processes import free_port
from ops.rig.redis_server import RedisServer
from tests.support.daemon import wait_until
from tests.support.programs import require_program


def redis_server(folder, *options, **keywords):
    require_program("redis-server", "redis-server")
    return RedisServer(folder, *options, **keywords)


@contextmanager
def redis_cluster(folder):
    """Three primaries."""
    with ExitStack() as stack:
        buses = [free_port() for _ in range(3)]
        servers = [
            stack.enter_context(
                redis_server(folder, "--cluster-enabled", "yes", "--cluster-port", bus, "--save", "")
            )
            for bus in buses
        ]
        clients = [stack.enter_context(server.client()) for server in servers]
        for client, (first, last) in zip(clients, [(0, 5460), (5461, 10921), (10922, 16383)], strict=True):
            client.execute_command("CLUSTER", "ADDSLOTSRANGE", first, last)
            client.execute_command("CLUSTER", "MEET", "127.0.0.1", servers[0].port, buses[0])
        wait_until(lambda: all(b"cluster_state:ok" in c.execute_command("CLUSTER", "INFO") for c in clients))
        yield servers
