from contextlib import ExitStack, contextmanager
from functools import cache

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
