import math
from contextlib import ExitStack, contextmanager
from functools import cache

from redis.crc import REDIS_CLUSTER_HASH_SLOTS as SLOTS
from redis.crc import key_slot

from ops.rig.processes import free_port
from ops.rig.redis_server import RedisServer
from tests.support.daemon import wait_until
from tests.support.programs import require_program

_KEY_GUARD = """
local redis = {error_reply = redis.error_reply, unguarded = redis.call, declared = {}}
for _, name in ipairs(KEYS) do redis.declared[name] = true end
function redis.call(...)
  for _, word in ipairs({...}) do
    if type(word) == 'string' and word:find('^turnkeeper:{') and not redis.declared[word] then
      error('undeclared key ' .. word)
    end
  end
  return redis.unguarded(...)
end
"""


def refusing_undeclared_keys(source_of):
    """Redis itself does not check that a script keeps to its KEYS, though some of its kin do."""
    return cache(lambda *script: _KEY_GUARD + source_of(*script))


def redis_server(folder, *options, **keywords):
    require_program("redis-server", "redis-server")
    return RedisServer(folder, *options, **keywords)


@contextmanager
def redis_cluster(folder, *options, primaries=3, replicas=0):
    """Gives the primaries, and then the replicas of the first."""
    with ExitStack() as stack:
        buses = [free_port() for _ in range(primaries + replicas)]
        options = ("--cluster-enabled", "yes", "--save", "", *options)
        servers = [
            stack.enter_context(redis_server(folder, "--cluster-port", bus, *options)) for bus in buses
        ]
        clients = [stack.enter_context(server.client()) for server in servers]
        for number, client in enumerate(clients[:primaries]):
            first, end = (math.ceil(SLOTS * edge / primaries) for edge in (number, number + 1))
            client.execute_command("CLUSTER", "ADDSLOTSRANGE", first, end - 1)
        for client in clients[1:]:
            client.execute_command("CLUSTER", "MEET", "127.0.0.1", servers[0].port, buses[0])
        wait_until(lambda: all(b"cluster_state:ok" in c.execute_command("CLUSTER", "INFO") for c in clients))
        for client in clients[primaries:]:
            client.execute_command("CLUSTER", "REPLICATE", clients[0].execute_command("CLUSTER", "MYID"))
        if replicas:
            # A replica is listed once it has had a write.
            wait_until(
                lambda: (
                    clients[0].set("{b}", "")
                    and len(clients[0].execute_command("CLUSTER", "SLOTS")[0]) == 3 + replicas
                )
            )
        yield servers


def server_of(primaries, tenant):
    return primaries[key_slot(tenant.encode()) * len(primaries) // SLOTS]
