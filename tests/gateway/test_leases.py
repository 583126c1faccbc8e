import pytest
import trio

from gateway.runtime.leases import LeaseTable
from persistence.actors import Lease
from persistence.address import Address
from persistence.errors import StoreUnavailable

LEASE = Lease(Address("acme", "s"), 1)
TTL_S = 5


class Renewals:
    """A store that is away for a while, and otherwise renews."""

    def __init__(self, away_from=0, away_until=0, position=0):
        self.away, self.position, self.expires_at = (away_from, away_until), position, None

    async def renew(self, leases, ttl_s):
        if self.away[0] <= trio.current_time() < self.away[1]:
            raise StoreUnavailable
        self.expires_at = trio.current_time() + ttl_s
        return [self.position for _ in leases]


class Holder:
    mail_seen = 0
    hints = ()

    def hint(self, hint):
        self.hints += (hint,)


@pytest.fixture
def hold(nursery):
    async def hold(store, seconds):
        table, holder = LeaseTable(store, TTL_S), Holder()
        nursery.start_soon(table.run)
        async with table.hold(LEASE, holder, trio.current_time()):
            assert await table.holder_of(LEASE.address) is holder
            await trio.sleep(seconds)
        assert await table.holders() == []
        return holder

    return hold


@pytest.mark.parametrize("start", [10, 10.01, 10.49])
async def test_an_outage_shorter_than_the_ttl_interrupts_nothing(autojump_clock, hold, start):
    await hold(Renewals(start, start + TTL_S - 0.1), 100)
    assert trio.current_time() == 100


async def test_a_holder_that_cannot_renew_stops_before_the_store_lets_go(autojump_clock, hold):
    store = Renewals(10, 1000)
    await hold(store, 100)
    assert 10 + TTL_S <= trio.current_time() < store.expires_at <= 10 + TTL_S + 1


@pytest.mark.parametrize(("position", "told"), [(0, False), (1, True), (None, True)])
async def test_renewal_is_the_poll_behind_lost_hints(autojump_clock, hold, position, told):
    assert bool((await hold(Renewals(position=position), 2)).hints) == told


async def test_many_new_holders_do_not_delay_the_renewal_of_an_old_one(mock_clock, nursery):
    table = LeaseTable(Renewals(), TTL_S)

    async def hold(name):
        async with table.hold(Lease(Address("acme", name), 1), Holder(), trio.current_time()):
            await trio.sleep_forever()

    nursery.start_soon(table.run)
    for number in range(200):
        nursery.start_soon(hold, f"s{number}")
    for _ in range(100):  # Rounds of a busy event loop.
        mock_clock.jump(0.1)
        await trio.lowlevel.checkpoint()
    assert len(await table.holders()) == 200
