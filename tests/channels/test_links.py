"""Two direct chats that share a session."""

import time

import pytest

from actors.session.core.mail import Destination
from gateway.channels import links as links_module
from gateway.channels.links import LinkRefused, Links, Member
from gateway.channels.open_channels import Channels
from gateway.channels.telegram.settings import SETTINGS
from persistence.concurrently import map_concurrently
from tests.channels.marks import only
from tests.channels.sides import Side, with_slack
from tests.support.daemon import wait_until
from tests.support.platforms.base import Chat, SharedFile
from tests.support.platforms.discord import Discord
from tests.support.platforms.slack import Slack
from tests.support.platforms.telegram import Telegram


@only(Discord)
def test_each_chat_gets_the_turns_that_it_has_a_part_in(bot, platform, slack, model):
    settings = {"agents.default.tools": ["files"], "agents.default.approval": "always"}
    daemon = with_slack(bot, slack, settings)
    home, guest = Side(platform, platform.alice), Side(slack, slack.alice)
    session, code = daemon.session(f"chat:{home.chat.id}"), home.code()
    home.say(f"My code is {code.lower()}.")
    first = model.next()
    slack.slash(guest.chat, guest.person, "/turnkeeper", f"link {code}")
    assert "on work" in home.sees("Linked").text and "on chat" in guest.sees("Linked").text

    guest.say("/queue Send it.")
    guest.sees("Queued")
    first.answer("For home.")
    call = model.next()
    assert "My code is [a link code]." in call.texts("user")[0]
    call.use("write_file", path="a.txt", content="41")
    slack.press(guest.sees("write_file"), "Approve", guest.person)
    model.next().use("send_file", path="a.txt")
    guest.sees("send_file")
    home.say("/approve")
    home.sees("shown in your other chat")
    model.next().answer("For the guest.")
    guest.sees("For the guest.")
    assert SharedFile(guest.chat, "a.txt", b"41") in slack.shown(guest.chat)

    guest.say("Plan a trip.")
    model.next()
    home.say("By train.")
    model.next().answer("For both.")
    assert home.sees("For both.") and guest.sees("For both.") and home.has("For home.")
    assert not (guest.has("For home.") or home.has("For the guest.") or home.has("write_file"))
    assert code not in f"{daemon.log()}{session.events()}{[call.raw for call in model.calls]}".upper()


@only(Telegram)
def test_after_unlink_nothing_reaches_the_guest_and_it_has_its_own_past_back(bot, platform, model):
    daemon = bot({"agents.default.tools": ["memory"]})
    home, guest = Side(platform, platform.alice), Side(platform, platform.bob)
    guest.say("A secret of my own.")
    model.next().answer("Kept.")
    guest.say(f"/link {home.code()}")
    asked = guest.say("What do you know?")
    model.next().use("memory", action="add", text="Likes tea.")
    call = model.next()
    assert "secret" not in str(call.body)
    assert "Likes tea." in daemon.http.get(f"/v1/memories?sender=chat:{home.person.id}").text

    home.say("/unlink")
    assert guest.sees("Unlinked by alice") and home.sees("Unlinked.")
    call.answer("All of it.")
    home.sees("All of it.")
    daemon.session(f"chat:{home.chat.id}").send("As a reminder would.")
    model.next().answer("Your pills.")
    home.sees("Your pills.")

    platform.redeliver(asked)
    guest.say("And now?")
    call = model.next()
    assert [text.partition("\n")[2] for text in call.texts("user")] == ["A secret of my own.", "And now?"]
    assert "Likes tea." not in str(call.body)
    call.answer("Alone.")
    assert guest.sees("Alone.") and not (guest.has("All of it.") or guest.has("pills"))


@only(Discord)
def test_a_link_gets_round_no_rule_of_a_channel(bot, platform, slack, model):
    job = {"schedule.every": "1h", "prompt": "News?", "deliver.channel": "work"}
    job["deliver.to"] = slack.direct(slack.alice).id
    daemon = with_slack(bot, slack, {f"jobs.news.{key}": value for key, value in job.items()})
    home, guest, stranger = Side(platform, platform.alice), Side(slack, slack.alice), Side(slack, slack.bob)
    code = home.code()
    stranger.say(f"/link {code}")
    stranger.sees("may not talk")
    slack.say(group := slack.group(), guest.person, f"/link {code}")
    assert "Only direct chats" in wait_until(lambda: slack.shown(group))[0].text
    guest.say(f"/link {code}")
    guest.sees("wrong, used or expired")
    between_people = slack.slash(Chat("D0OTHERS"), guest.person, "/turnkeeper", "link")
    assert "Only direct chats" in str(
        wait_until(lambda: between_people.notices or slack.shown(between_people.chat))
    )

    home.say("/link")
    wait_until(lambda: len(home.has("LINK-")) == 2)
    guest.say(home.has("LINK-")[1].code[0])
    home.sees("now shares this conversation")
    daemon.http.post("/v1/jobs/news/runs").raise_for_status()
    model.next().answer("It rains.")
    assert "It rains." in str(wait_until(lambda: guest.has("It rains.") and _events(daemon, home)))

    daemon.reload({"channels.chat.allow": [platform.bob.id]})
    guest.say("Still there?")
    assert "It rains." not in str(model.next().body) and guest.sees("may no longer talk")
    guest.say("/unlink")
    assert home.sees("Unlinked by") and guest.sees("Unlinked.")


@only(Slack)
def test_notes_stay_out_of_a_chat_between_two_people_and_their_own_can_erase_them(bot, platform, model):
    daemon = bot({"agents.default.tools": ["memory"]})
    own = Side(platform, platform.alice)
    platform.slash(own.chat, own.person, "/turnkeeper", "Note it.")
    model.next().use("memory", action="add", text="Likes tea.")
    model.next().answer()
    platform.slash(Chat("D0OTHERS"), own.person, "/turnkeeper", "What do you know?")
    assert b"Likes tea." not in model.next().raw
    own.say("And here?")
    assert "Likes tea." in model.next().texts("system")[0]

    daemon.session(f"chat:{own.chat.id}").send("I am stepping in.", sender="operator")
    assert "Likes tea." not in model.next().texts("system")[0]
    own.say("/forget")
    assert own.sees("Notes erased").text.startswith("Notes erased: 1. The agent")


def _events(daemon, side):
    return daemon.session(f"chat:{side.chat.id}").request("GET", "/events").json().get("events")


def member(chat, channel="a"):
    return Member(Destination(channel, chat), chat, "", f"{time.monotonic()}")


@pytest.fixture
def links(store):
    def settings(**fields):
        return SETTINGS(type="telegram", token="t", api_url="http://127.0.0.1:1", allow=("*",), **fields)

    (channels := Channels()).configure(
        {"a": settings(), "b": settings(agent="other"), "c": settings(tenant="acme")}
    )
    return lambda tenant="default": Links(store, channels, tenant)


async def test_a_code_is_good_once_for_a_while_and_for_few_tries(links, monkeypatch):
    async def refusal(code, guest, tenant="default"):
        try:
            await links(tenant).redeem(code, guest)
        except LinkRefused as error:
            return str(error)
        return ""

    replaced, code = await links().offer(member("1")), await links().offer(member("1"))
    assert "wrong" in await refusal(replaced, member("2"))
    assert "wrong" in await refusal(code, member("2", "c"), "acme")
    assert "different agents" in await refusal(code, member("2", "b"))
    assert "another chat" in await refusal(code, member("1"))
    for _ in range(4):
        assert "wrong" in await refusal("guess", member("2"))
    assert "has tried 5" in await refusal(code, member("2"))

    racers = [member(chat) for chat in "345"]
    refusals = await map_concurrently(lambda guest: refusal(code, guest), racers)
    winner = racers[refusals.index("")]
    assert [link.guest for link in await links().hosted_by(member("1").chat)] == [winner]
    assert not await refusal(code, winner)

    code = await links().offer(member("6"))
    assert "linked already" in await refusal(code, member(winner.sender))
    assert "have joined this one" in await refusal(code, member("1"))
    monkeypatch.setattr(links_module, "CODE_MINUTES", 0)
    assert "expired" in await refusal(await links().offer(member("6")), member("7"))
