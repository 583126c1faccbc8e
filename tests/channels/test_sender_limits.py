"""A chat's people have usage and limits of their own."""

from tests.channels.marks import only
from tests.support.platforms.telegram import Telegram


@only(Telegram)
def test_one_member_of_a_group_is_limited_by_their_id_and_the_next_is_not(bot, platform, model, sees):
    daemon, group = bot({"tenants.default.sender_messages_per_minute": 1}), platform.group()
    platform.say(group, platform.alice, "One.", mention=True)
    model.next().answer("First.")
    sees("First.", group)
    platform.say(group, platform.alice, "Two.", mention=True)
    sees("too many messages", group)
    platform.say(group, platform.bob, "Three.", mention=True)
    model.next().answer("Second.")
    sees("Second.", group)
    rows = daemon.http.get("/v1/usage?by=sender").json()["usage"]
    assert {row["sender"] for row in rows} == {f"chat:{platform.alice.id}", f"chat:{platform.bob.id}"}
