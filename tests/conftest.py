import gc
import math
import os
from contextlib import closing

import pytest

from gateway.config.build.store import open_store
from gateway.config.schema import StoreSettings
from persistence.redis import scripts
from tests.support.acp import Agents
from tests.support.daemon import Daemon
from tests.support.hosting import KINDS
from tests.support.model_server import WEBHOOK_SECRET, ModelServer
from tests.support.redis_servers import redis_server, refusing_undeclared_keys


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """What the test modules import lives to the end, so the garbage collector need never walk it."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.enable()


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    """Each worker begins with an equal share of the list. Long tests, those with a timeout, head a share."""
    workers, total = int(os.environ.get("PYTEST_XDIST_WORKER_COUNT", 1)), len(items)
    long = [item for item in items if item.get_closest_marker("timeout")]
    items[:] = [item for item in items if item not in long]
    for worker in range(workers):
        head = math.ceil(worker * total / workers)
        items[head:head] = long[worker::workers]


@pytest.fixture(autouse=True, scope="session")
def scripts_touch_only_declared_keys():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(scripts, "_source", refusing_undeclared_keys(scripts._source))
        yield


@pytest.fixture
def redis(tmp_path):
    with redis_server(tmp_path, "--appendonly", "yes", "--appendfsync", "always") as server:
        yield server


@pytest.fixture(params=["sqlite", "redis"])
def store_url(request, tmp_path):
    return (
        request.getfixturevalue("redis").url if request.param == "redis" else f"sqlite:///{tmp_path}/store.db"
    )


@pytest.fixture
async def store(store_url, tmp_path):
    async with open_store(StoreSettings(url=store_url, objects=(tmp_path / "objects").as_uri())) as opened:
        yield opened


@pytest.fixture
def model():
    with ModelServer() as server:
        yield server


@pytest.fixture
def acp():
    with closing(Agents()) as agents:
        yield agents


@pytest.fixture
def receiver():
    with ModelServer() as server:
        yield server


@pytest.fixture
def webhook(receiver):
    """The settings of a channel `hook` that posts to `receiver`."""
    channel = {"type": "webhook", "url": receiver.url, "secret": WEBHOOK_SECRET}
    return {f"channels.hook.{key}": value for key, value in channel.items()}


@pytest.fixture
def own():
    """A tenant's own server."""
    with ModelServer() as server:
        server.always_answer("own")
        yield server


@pytest.fixture
def hosting(own, model):
    """The settings of two tenants that may define anything, and reach `own`."""
    model.always_answer("operator's")
    settings = {}
    for name in ("acme", "bolt"):
        settings[f"tenants.{name}.keys"] = [f"{name}-key"]
        settings[f"tenants.{name}.may_define"] = KINDS
        settings[f"tenants.{name}.hosts"] = [own.url.split("/")[2], "*.acme.invalid"]
    return settings


@pytest.fixture
def daemons(tmp_path, model):
    """Makes daemons from dotted settings, and kills them afterwards."""
    made = []

    def make(settings=None, name="a"):
        made.append(Daemon(tmp_path, name, model.url, settings or {}))
        return made[-1]

    yield make
    for daemon in made:
        daemon.kill()
    for daemon in made:
        assert not [line for line in daemon.log() if line["event"].endswith(".crashed")]


@pytest.fixture
def start(daemons):
    return lambda settings=None, name="a": daemons(settings, name).start()


@pytest.fixture
def daemon(start):
    return start()
