import pytest

from persistence.sqlite.store import open_sqlite
from tests.support.daemon import Daemon
from tests.support.model_server import ModelServer


@pytest.fixture
async def store(tmp_path):
    with open_sqlite(tmp_path / "store.db") as opened:
        yield opened


@pytest.fixture
def model():
    with ModelServer() as server:
        yield server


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
