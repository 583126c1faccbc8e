"""A rival ending arrives after the hook has spoken, but before its verdict is committed."""

import pytest
import trio

from actors.session.core.endings import Error, Failure, Interrupt
from actors.session.core.events import TurnEnded
from actors.session.core.mail import Stop
from actors.session.follower import follow
from actors.session.running_turn import RunningTurn
from gateway.assembly import Gateway
from gateway.config.models import ModelSettings
from gateway.config.schema import AgentSettings, Config
from gateway.plugins import Terminate, on_response
from gateway.submission import Submission
from persistence.address import Address
from persistence.errors import StoreUnavailable

ADDRESS = Address("default", "s")


@on_response
def guard(response):
    return Terminate("final")


@pytest.mark.parametrize("rival", ["error", "timeout", "stop", "interrupt", "drain", "lost reply"])
async def test_the_termination_stands(store, model, monkeypatch, rival):
    model.always_answer()
    agent = AgentSettings(model="main", hooks=(f"{__name__}:guard",))
    config = Config(models={"main": ModelSettings(base_url=model.url, model="m")}, agents={"default": agent})
    gateway, real_report, real_commit = Gateway("a", config, store, "key"), RunningTurn.report, store.commit

    async def let_the_rival_in_first(turn, report):
        if turn.termination:
            match rival:
                case "error":
                    await real_report(turn, Failure("provider_error", Error("late")))
                case "timeout":
                    await real_report(turn, Interrupt("turn_liveness_watchdog"))
                case "stop":
                    await gateway.ingress.stop(ADDRESS, Stop())
                case "interrupt":
                    await gateway.ingress.post(ADDRESS, Submission(content=("x",), mode="interrupt"))
                case "drain":
                    await gateway.dispatcher.drain(trio.move_on_after(0))
                case "lost reply":
                    monkeypatch.setattr(store, "commit", commit_but_lose_the_reply)
                    await real_report(turn, report)
            await trio.sleep_forever()
        await real_report(turn, report)

    async def commit_but_lose_the_reply(lease, commit):
        monkeypatch.setattr(store, "commit", real_commit)
        await real_commit(lease, commit)
        raise StoreUnavailable

    monkeypatch.setattr(RunningTurn, "report", let_the_rival_in_first)
    async with trio.open_nursery() as nursery, follow(store, ADDRESS) as follower:
        await nursery.start(gateway.run)
        await gateway.ingress.post(ADDRESS, Submission(content=("go",)))
        while not (endings := [event for event in await follower.receive() if isinstance(event, TurnEnded)]):
            pass
        assert (endings[0].status, endings[0].exit_reason) == ("terminated", "final")
        nursery.cancel_scope.cancel()
