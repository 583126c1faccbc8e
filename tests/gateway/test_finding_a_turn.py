"""Opens turn views on a real gateway and store."""

import pytest
import trio

from actors.session.view.parts import TextChunk
from actors.session.view.reader import UnknownTurn, view_message, view_turn
from gateway.assembly import Gateway
from gateway.config.models import ModelSettings
from gateway.config.schema import AgentSettings, Config
from gateway.submission import Submission
from persistence.address import Address

ADDRESS = Address("default", "s")


async def next_text(view):
    while not (chunks := [part.text for part in await view.receive() if isinstance(part, TextChunk)]):
        pass
    return "".join(chunks)


async def rest_of(view):
    parts = []
    while not view.ending:
        parts += await view.receive()
    return "".join(part.text for part in parts if isinstance(part, TextChunk)), view.ending


async def test_readers_that_join_in_mid_answer_or_afterwards_get_the_same(store, model):
    models = {"main": ModelSettings(base_url=model.url, model="m")}
    gateway = Gateway("a", Config(models=models, agents={"default": AgentSettings(model="main")}), store, "k")

    async def post():
        return await gateway.ingress.post(ADDRESS, Submission(content=("go",), id="m"))

    async with trio.open_nursery() as nursery:
        await nursery.start(gateway.run)
        async with view_message(store, ADDRESS, "m", post) as first:
            call = await trio.to_thread.run_sync(model.next)
            call.say("It is ")
            assert await next_text(first) == "It is "
            turn = (await gateway.ingress.receipt(ADDRESS, "m")).turn
            async with view_turn(store, ADDRESS, turn) as second:
                assert await next_text(second) == "It is "
                call.answer("sunny.")
                rest, ending = await rest_of(first)
                assert await rest_of(second) == (rest, ending) == ("sunny.", ending)
        for late in (view_message(store, ADDRESS, "m"), view_turn(store, ADDRESS, turn)):
            async with late as view:
                assert await rest_of(view) == ("It is sunny.", ending)
        with pytest.raises(UnknownTurn):
            async with view_turn(store, ADDRESS, "no such turn"):
                pass
        nursery.cancel_scope.cancel()
