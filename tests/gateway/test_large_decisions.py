import threading

import trio

from actors.conversation import AssistantMessage, UserMessage
from actors.session import actor
from actors.session.core.events import HistoryImported, TurnEnded
from actors.session.follower import Notice, follow
from gateway.assembly import Gateway
from gateway.config.models import ModelSettings
from gateway.config.schema import AgentSettings, Config
from gateway.submission import Submission
from persistence.address import Address

ADDRESS = Address("default", "s")


async def test_a_long_import_is_decided_in_a_thread_and_read_from_the_log(store, model, monkeypatch):
    model.always_answer()
    main = ModelSettings(base_url=model.url, model="m", context_tokens=10**6)
    gateway = Gateway(
        "a", Config(models={"main": main}, agents={"default": AgentSettings(model="main")}), store, "key"
    )
    prelude = tuple(
        item for n in range(600) for item in (UserMessage((f"{n:200}",)), AssistantMessage(f"a{n}"))
    )
    decided, published, real_decide = [], [], actor.decide

    def decide(*arguments):
        decision = real_decide(*arguments)
        decided.append((len(decision.events), threading.current_thread() is threading.main_thread()))
        return decision

    def notice(incarnation, after, events, deltas):
        published.extend(events)
        return Notice(incarnation, after, events, deltas)

    monkeypatch.setattr(actor, "decide", decide)
    monkeypatch.setattr(actor, "Notice", notice)
    seen = []
    async with trio.open_nursery() as nursery, follow(store, ADDRESS) as follower:
        await nursery.start(gateway.run)
        await follower.receive()
        await gateway.ingress.post(ADDRESS, Submission(content=("Go on.",), prelude=prelude))
        while not any(isinstance(item, TurnEnded) for item in seen):
            seen += await follower.receive()
        nursery.cancel_scope.cancel()

    assert {is_on_loop for count, is_on_loop in decided if count > len(prelude)} == {False}
    assert not any(isinstance(event, HistoryImported) for event in published)
    assert tuple(item.item for item in seen if isinstance(item, HistoryImported)) == prelude
    [call] = model.calls
    assert len(call.body["messages"]) == len(prelude) + 1
