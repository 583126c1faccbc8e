"""`turnkeeper` with its fencing cut out, to show that the checker notices."""

import math

from gateway import leases
from gateway.cli.main import main
from persistence.redis import scripts

_FENCES = (
    "and actor.epoch == epoch and actor.holder == node\n"
    "    and tonumber(call('ZSCORE', schedule(id), id)) > now ",
    "or call('LLEN', key('log', id)) ~= after_seq ",
)
_fenced_source, _hold = scripts._source, leases.LeaseTable.hold


def _unfenced_source(script: str) -> str:
    source = _fenced_source(script)
    for fence in _FENCES:
        source = source.replace(fence, "")
    return source


assert all(fence in _fenced_source("commit") for fence in _FENCES)
scripts._source = _unfenced_source
leases.LeaseTable.hold = lambda table, lease, holder, _: _hold(table, lease, holder, math.inf)
main()
