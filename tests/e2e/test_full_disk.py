"""The daemon's state is on a small tmpfs, which really fills."""

import os
import signal
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from tests.support.daemon import KEY, wait_until
from tests.support.programs import require_program

TEXT = "word " * 10_000


class SmallDisk:
    """Mounts it for the daemon alone. A shell keeps it mounted from one start to the next."""

    def __init__(self, daemon):
        self.daemon, self._folder, self._gate = daemon, daemon.folder / "state", daemon.folder / "gate"
        self._folder.mkdir()
        os.mkfifo(self._gate)
        sandbox = ["bwrap", "--dev-bind", "/", "/", "--unshare-pid", "--proc", "/proc", "--die-with-parent"]
        mount = ["--size", str(3 * 2**20), "--tmpfs", self._folder]
        daemon.start(*sandbox, *mount, "sh", "-c", '"$@"; read -r _ < "$0"; "$@"; exit', self._gate)
        _, self._shell, _ = psutil.Process(daemon.process.pid).children(recursive=True)

    @property
    def node(self):
        return self._shell.children()[0]

    def fill(self):
        """As another program would."""
        filler = Path(f"/proc/{self._shell.pid}/root{self._folder}/filler")
        with filler.open("ab", buffering=0) as file, suppress(OSError):
            while True:
                file.write(bytes(4096))

    def fill_between_two_starts(self):
        self.node.terminate()
        with self._gate.open("w"):
            self.fill()
        [ready] = wait_until(lambda: self.daemon.log("daemon.ready")[1:])
        self.daemon.url = ready["url"]
        self.daemon.http = self.daemon.client(KEY)


@pytest.fixture
def disk(daemons):
    require_program("bwrap", "bubblewrap")
    return SmallDisk(daemons())


def test_erasing_makes_room_on_a_disk_that_the_store_has_filled(disk, model):
    busy = disk.daemon.session("busy")
    busy.send("first")
    model.next()
    accepted = 0
    while (response := busy.request("POST", "/messages", text=TEXT, mode="queue")).status_code == 202:
        accepted += 1
    assert response.status_code == 503 and "disk" in response.json()["error"]["message"]
    assert busy.get()["pending"] == accepted > 10
    disk.fill()
    assert disk.daemon.http.get("/readyz").status_code == 503

    assert busy.request("DELETE").status_code == 200
    assert disk.daemon.http.get("/readyz").status_code == 200
    model.always_answer()
    assert disk.daemon.session().ask(TEXT * 3)["status"] == "completed"


def test_a_daemon_starts_on_a_full_disk_and_its_retention_makes_room(disk, model):
    model.always_answer()
    for name in "abc":
        disk.daemon.session(name).ask(TEXT)
    disk.fill_between_two_starts()
    disk.fill()
    assert disk.daemon.session().request("POST", "/messages", text=TEXT).status_code == 503
    disk.daemon.configure({"sessions.retention": 1})
    disk.node.send_signal(signal.SIGHUP)
    wait_until(lambda: disk.daemon.log("session.expired")[2:])
    assert disk.daemon.session().send(TEXT) and wait_until(lambda: model.calls[3:])
