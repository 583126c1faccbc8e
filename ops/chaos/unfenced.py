"""`turnkeeper` with its fencing cut out, to show that the checker notices."""

import math

from gateway.cli.main import main
from gateway.runtime import leases
from persistence.formats import FORMAT_VERSION
from persistence.redis import scripts
from persistence.store import Store

_FENCES = (
    "and actor.epoch == epoch and actor.holder == node\n"
    "    and tonumber(call('ZSCORE', schedule(id), id)) > now ",
    "or log_length(actor) ~= after_seq ",
)
_fenced_source, _init = scripts._source, leases.LeaseTable.__init__


def _unfenced_source(script: str, version: int) -> str:
    source = _fenced_source(script, version)
    for fence in _FENCES:
        source = source.replace(fence, "")
    return source


def _never_give_up(table: leases.LeaseTable, store: Store, ttl_s: float) -> None:
    _init(table, store, ttl_s)
    table._validity_s = math.inf


assert all(fence in _fenced_source("commit", FORMAT_VERSION) for fence in _FENCES)
scripts._source = _unfenced_source
leases.LeaseTable.__init__ = _never_give_up
main()
