from types import SimpleNamespace

from gateway.config.reload import Configuration
from gateway.tenants.directory import Directory, Tenant
from gateway.tenants.removal import begin_removal, remove_tenant
from gateway.wiring import load_config


async def test_a_removal_that_outlives_its_tenant_spares_a_new_one_of_that_name(store, daemons):
    config = daemons().config
    directory = Directory(store, Configuration(load_config(config), open_setup=None), "key")
    await directory.change("acme", lambda _: Tenant(incarnation="old"))
    await begin_removal(store, directory, "acme")
    assert directory.tenants["acme"].erasing
    [removal] = await store.claim(0, 60, {})

    new = await directory.change("acme", lambda _: Tenant(incarnation="new"))
    await remove_tenant(store, directory, None, SimpleNamespace(address=removal.lease.address))
    await directory.refresh()
    assert directory.tenants["acme"] == new and await store.kinds("_system") == []
