"""Export and erasure of a person who talks through chats."""

import json
import re

from tests.channels.marks import only
from tests.channels.sides import Side, with_slack
from tests.support.daemon import wait_until
from tests.support.platforms.telegram import Telegram
from tests.support.traces import export, of_type, traces


def erase(daemon, sender):
    daemon.http.delete(path := f"/v1/senders/{sender}").raise_for_status()
    return wait_until(lambda: (report := daemon.http.get(f"{path}/erasure").json())["erased"] and report)


def sessions(daemon):
    return [session["id"] for session in daemon.http.get("/v1/sessions").json()["sessions"]]


@only(Telegram)
def test_a_group_stays_though_the_person_began_it(bot, platform, model, dm, say, sees):
    daemon, group = bot({"agents.default.tools": ["schedule"]}), platform.group()
    alice, bob = platform.alice, platform.bob
    platform.say(group, alice, "Remind us.", mention=True, file=("hers.txt", "text/plain", b"Hers."))
    model.next().use("schedule", prompt="Alice's reminder.", after="9d")
    model.next().answer("First.")
    sees("First.", group)
    his = platform.say(group, bob, "Bob's words.", mention=True, file=("his.txt", "text/plain", b"His."))
    model.next().use("schedule", prompt="Bob's reminder.", after="9d")
    model.next().answer("Second.")
    sees("Second.", group)
    model.always_answer("Third.")
    platform.say(group, alice, "I agree.", mention=True, reply_to=his)
    say("Between us.")
    sees("Third.", group), sees("Third.")
    daemon.session(f"chat:{dm.id}").request("POST", "/fork", to="a-fork").raise_for_status()

    assert len(export(daemon.http, sender=alice.id)) == 2, "a sender in the API is someone else"
    lines = export(daemon.http, sender=f"chat:{alice.id}")
    in_group = [line["event"]["text"] for line in of_type(lines, "event") if group.id in line["session"]]
    assert in_group == ["Remind us.", "I agree."] and "Bob" not in json.dumps(lines)
    assert [line["name"] for line in of_type(lines, "file")] == ["hers.txt"]
    assert [line["prompt"] for line in of_type(lines, "job")] == ["Alice's reminder."]

    assert erase(daemon, f"chat:{alice.id}") == {"erased": True, "sessions": 2, "left": [f"chat:{group.id}"]}
    rest = export(daemon.http)
    assert sessions(daemon) == [f"chat:{group.id}"]
    assert [line["prompt"] for line in of_type(rest, "job")] == ["Bob's reminder."]
    assert {line["name"] for line in of_type(rest, "file")} == {"his.txt"}
    assert {line["to"] for line in of_type(rest, "delivery")} == {group.id}


@only(Telegram)
def test_linked_chats_are_one_person_whose_pairing_and_codes_go_too(
    bot, platform, slack, model, store_url, tmp_path
):
    model.always_answer("Noted.")
    daemon = with_slack(bot, slack, {"store.url": store_url, "channels.chat.allow": []})
    home, guest = Side(platform, platform.alice), Side(slack, slack.alice)
    home.say("Let me in.")
    pairing = re.search(r"approve (\w+)", home.sees("approve").text)[1]
    waiting = export(daemon.http, sender=f"chat:{home.person.id}")
    assert of_type(waiting, "pairing") and pairing not in json.dumps([waiting, export(daemon.http)])
    daemon.http.post("/v1/channels/chat/senders", json={"code": pairing}).raise_for_status()
    slack.slash(guest.chat, guest.person, "/turnkeeper", f"link {home.code()}")
    guest.sees("Linked")
    guest.say("A walrus, from the guest.")
    guest.sees("Noted.")
    home.say("/link")
    wait_until(lambda: len(home.has("LINK-")) == 2)

    lines = export(daemon.http, sender=(sender := f"work:{guest.person.id}"))
    assert "A walrus" in json.dumps(lines) and "LINK-" not in json.dumps(lines)
    assert [line["guest"]["sender"] for line in of_type(lines, "link")] == [sender]
    assert erase(daemon, sender) == {"erased": True, "sessions": 1, "left": []}
    assert {line["type"] for line in export(daemon.http)} == {"export", "usage", "agent_usage", "end"}
    for marker in ("walrus", home.person.name, guest.person.id, f"chat:{home.person.id}", "link_code"):
        assert traces(marker, tmp_path, store_url) == [], marker


@only(Telegram)
def test_what_a_former_guest_wrote_is_found_in_its_home(bot, platform, slack, model):
    model.always_answer("Noted.")
    daemon = with_slack(bot, slack)
    home, guest = Side(platform, platform.alice), Side(slack, slack.alice)
    home.say("From home.")
    home.sees("Noted.")
    slack.slash(guest.chat, guest.person, "/turnkeeper", f"link {home.code()}")
    guest.sees("Linked")
    guest.say("From the guest.")
    guest.sees("Noted.")
    home.say("/unlink")
    guest.sees("Unlinked")
    home.sees("Unlinked")
    lines = export(daemon.http, sender=(sender := f"work:{guest.person.id}"))
    assert [line["event"]["text"] for line in of_type(lines, "event")] == ["From the guest."]
    assert erase(daemon, sender)["left"] == sessions(daemon) == [f"chat:{home.chat.id}"]
