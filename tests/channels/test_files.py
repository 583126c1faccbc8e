"""Files to and from a chat."""

from tests.channels.marks import only
from tests.support.daemon import wait_until
from tests.support.platforms.base import SharedFile
from tests.support.platforms.discord import Discord
from tests.support.platforms.slack import Slack
from tests.support.platforms.telegram import Telegram

FILES = {"agents.default.tools": ["files"]}


def test_a_file_comes_in_and_another_goes_out_in_order(bot, platform, model, sees):
    daemon, chat = bot(FILES), platform.thread(platform.group())
    sales = "town;sum\r\nTromsø;41\r\n".encode("cp1252")
    platform.say(chat, platform.alice, "", mention=True, file=("sales.csv", "text/csv", sales))
    call = model.next()
    assert "Tromsø;41" in call.texts("user")[0]
    assert [path.read_bytes() for path in daemon.folder.rglob("sales.csv")] == [sales]
    write = "write_file", {"path": "out/sum å.txt", "content": "41"}
    call.say("Here it comes.").use(write, ("send_file", {"path": "out/sum å.txt"}))
    model.next().answer("Done.")
    wait_until(lambda: sees("Done.", chat).text == "Done.")
    remark, file, answer = platform.shown(chat)
    assert (remark.text, file, answer.text) == (
        "Here it comes.",
        SharedFile(chat, "sum å.txt", b"41"),
        "Done.",
    )


@only(Telegram)
def test_what_the_platform_does_not_hand_over_is_owned_up_to(bot, model, say, sees):
    bot()
    say("Read these.", file=("big.csv", "text/csv", bytes(21 * 2**20)), fields={"poll": {}})
    for told in (model.next().texts("user")[0], sees("big.csv").text):
        assert "file is too big" in told and "poll (only text and files" in told


@only(Slack)
def test_a_sign_in_page_is_not_taken_for_the_file(bot, platform, model, say, sees):
    bot()
    platform.may_read_files = False
    say("Sum this.", file=("sales.csv", "text/csv", b"1,2"))
    assert "Sign in" not in model.next().texts("user")[0] and "a web page" in sees("sales.csv").text


@only(Discord)
def test_a_file_that_the_platform_refuses_is_owned_up_to_and_a_repeat_comes_once(
    bot, platform, model, say, sees, dm
):
    daemon = bot(FILES)
    say("", file=("message.txt", "text/plain", b"a long paste"))
    call = model.next()
    [pasted] = daemon.folder.rglob("message.txt")
    (pasted.parents[2] / "big").write_bytes(bytes(21 * 2**20))
    platform.fail("lost_reply")
    call.use(("send_file", {"path": str(pasted)}), ("send_file", {"path": "big"}))
    model.next().answer()
    assert "Request entity too large" in sees("A file could not be delivered").text
    assert [file.data for file in platform.shown(dm) if isinstance(file, SharedFile)] == [b"a long paste"]
