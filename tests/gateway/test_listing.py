"""What one request of a search may cost."""

from types import SimpleNamespace

from gateway.api.listing import SELECTS_FOR_A_SEARCH, SessionsQuery, list_sessions
from persistence.address import Address
from persistence.sqlite.store import open_sqlite


async def test_a_search_stops_short_and_goes_on_from_its_cursor(tmp_path, monkeypatch):
    monkeypatch.setattr("persistence.sqlite.catalog.CARDS_AT_ONCE", 1)
    with open_sqlite(tmp_path / "store.db") as store:
        for name in ["a-needle", *(f"hay{number:02}" for number in range(SELECTS_FOR_A_SEARCH))]:
            await store.configure(Address("acme", name), "default", b"", None)
        call = SimpleNamespace(store=store, tenant="acme", user=None)
        first = await list_sessions(call, SessionsQuery(search="Needle"))
        rest = await list_sessions(call, SessionsQuery(search="Needle", after=first.next))
    assert first.sessions == [] and [one.id for one in rest.sessions] == ["a-needle"] and rest.next is None
