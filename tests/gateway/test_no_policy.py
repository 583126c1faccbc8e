import sys
from pathlib import Path

import trio

from actors.session.core.events import TurnEnded
from actors.session.follower import follow
from gateway.assembly import Gateway
from gateway.config.models import ModelSettings
from gateway.config.schema import AgentSettings, Config
from gateway.plugins import on_request
from gateway.submission import Submission
from persistence.address import Address

POLICY_CODE = (
    "policy_runner.py",
    "interception.py",
    "scoring.py",
    "posture.py",
    "routing.py",
    "signals.py",
    "intercept.py",
)


@on_request
def idle(request):
    pass


async def test_without_a_policy_none_runs_and_an_idle_one_changes_no_byte(store, model, tmp_path):
    model.autopilot = lambda call: call.answer() if call.texts("tool") else call.use("read_file", path="x")
    plain = {"model": "main", "tools": ("files",), "workspace": tmp_path}
    agents = {
        "plain": AgentSettings(**plain),
        "watched": AgentSettings(**plain, hooks=(f"{__name__}:idle",), completion_gate=True),
    }
    gateway = Gateway(
        "a",
        Config(models={"main": ModelSettings(base_url=model.url, model="m")}, agents=agents),
        store,
        "key",
    )

    async def policy_files_run_by(agent):
        files = set()
        async with follow(store, address := Address("default", agent)) as follower:
            sys.setprofile(lambda frame, *_: files.add(Path(frame.f_code.co_filename)))
            await gateway.ingress.post(address, Submission(content=("go",), agent=agent))
            while not any(isinstance(event, TurnEnded) for event in await follower.receive()):
                pass
            sys.setprofile(None)
        ours = {file for file in files if "actors" in file.parts}
        return {file.name for file in ours if file.name in POLICY_CODE or file.parent.name == "completion"}

    async with trio.open_nursery() as nursery:
        await nursery.start(gateway.run)
        assert await policy_files_run_by("plain") == set()
        assert {"gate.py", "interception.py"} <= await policy_files_run_by("watched")
        nursery.cancel_scope.cancel()
    assert [call.raw for call in model.calls[:2]] == [call.raw for call in model.calls[2:]]
