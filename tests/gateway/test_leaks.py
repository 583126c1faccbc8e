"""Runs a gateway inside the test, where its tasks can be counted."""

import psutil
import pytest
import trio
import trio.testing
from msgspec.structs import replace

from actors.session.core.events import TurnEnded
from actors.session.core.mail import Stop
from actors.session.follower import follow
from gateway.assembly import Gateway
from gateway.config.models import ModelSettings
from gateway.config.schema import AgentSettings, Config
from gateway.submission import Submission
from persistence.address import Address


def count_tasks(task):
    return 1 + sum(count_tasks(child) for nursery in task.child_nurseries for child in nursery.child_tasks)


def processes_in(folder):
    return [
        process
        for process in psutil.process_iter(["cwd"])
        if (process.info["cwd"] or "").startswith(str(folder))
    ]


@pytest.mark.timeout(300)
@pytest.mark.parametrize("store_url", ["sqlite"], indirect=True)
async def test_500_stopped_commands_leave_nothing_behind(store, model, tmp_path):
    command = "sleep 100 & touch begun; wait"
    model.autopilot = lambda call: call.use("shell", command=command) or call.connection.shutdown(2)
    agent = AgentSettings(model="main", tools=("shell",), approval="never", workspace=tmp_path / "work")
    config = Config(models={"main": ModelSettings(base_url=model.url, model="m")}, agents={"default": agent})
    config = replace(config, store=replace(config.store, lease_ttl=60))

    async def start_and_stop(name, turns):
        address, begun = Address("default", name), tmp_path / "work/_sessions/default" / name / "begun"
        async with follow(store, address) as follower:
            for _ in range(turns):
                await gateway.ingress.post(address, Submission(content=("go",)))
                while not begun.exists():
                    await trio.sleep(0.02)
                begun.unlink()
                await gateway.ingress.stop(address, Stop())
                while not any(isinstance(event, TurnEnded) for event in await follower.receive()):
                    pass

    def in_use():
        sockets = len(psutil.Process().net_connections())
        return count_tasks(trio.lowlevel.current_root_task()), psutil.Process().num_fds() - sockets

    def has_grown():
        """What a start sets off may have ended since."""
        return any(now > then for now, then in zip(in_use(), before, strict=True))

    async with trio.open_nursery() as nursery:
        gateway = Gateway("a", config, store, "key")
        await nursery.start(gateway.run)
        await store.heads("default", "session", "", 1)
        await trio.testing.wait_all_tasks_blocked()
        before = in_use()
        async with trio.open_nursery() as sessions:
            for number in range(10):
                sessions.start_soon(start_and_stop, f"s{number}", 50)
        with trio.move_on_after(20):
            while has_grown() or processes_in(tmp_path):
                await trio.sleep(0.05)
        assert not has_grown() and not processes_in(tmp_path), (before, in_use())
        assert len(psutil.Process().net_connections()) <= 1 + 10
        nursery.cancel_scope.cancel()
