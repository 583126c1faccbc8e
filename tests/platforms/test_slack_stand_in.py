"""slack_sdk against the stand-in."""

import asyncio

import aiohttp
import pytest
from slack_sdk.errors import SlackApiError
from slack_sdk.socket_mode.aiohttp import SocketModeClient
from slack_sdk.socket_mode.response import SocketModeResponse
from slack_sdk.web.async_client import AsyncWebClient
from slack_sdk.webhook.async_client import AsyncWebhookClient

from tests.support.daemon import wait_until
from tests.support.platforms.slack import Slack

pytestmark = pytest.mark.filterwarnings("ignore:The top-level `text`")

BUTTON = {"type": "button", "action_id": "allow", "text": {"type": "plain_text", "text": "Allow"}}


@pytest.fixture
def slack(monkeypatch):
    for name in ("HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy"):
        monkeypatch.delenv(name, raising=False)
    with Slack() as platform:
        yield platform


async def until(condition):
    await asyncio.to_thread(wait_until, condition)


class App:
    def __init__(self, slack):
        self.web = AsyncWebClient(slack.token, base_url=slack.settings["api_url"] + "/")
        self.socket = SocketModeClient(slack.app_token, web_client=self.web, ping_interval=0.3)
        self.inbox = asyncio.Queue()
        self.socket.socket_mode_request_listeners.append(lambda _, request: self.inbox.put(request))

    async def next(self, acknowledge=True, payload=None):
        request = await self.inbox.get()
        if acknowledge:
            await self.socket.send_socket_mode_response(SocketModeResponse(request.envelope_id, payload))
        return request

    async def next_event(self):
        return (await self.next()).payload["event"]


def run(slack, scenario):
    async def main():
        app = App(slack)
        try:
            async with asyncio.timeout(15):
                await app.socket.connect()
                await until(lambda: slack.connected)
                await scenario(app)
        finally:
            await app.socket.close()

    asyncio.run(main())


def section(text, **options):
    return {"type": "section", "text": {"type": "mrkdwn", "text": text, **options}}


def test_messages_mentions_and_images_arrive(slack):
    async def scenario(app):
        me = (await app.web.auth_test())["user_id"]
        slack.say(slack.direct(slack.alice), slack.alice, "a < b")
        direct = await app.next_event()
        assert (direct["text"], direct["channel_type"]) == ("a &lt; b", "im")
        assert (await app.web.users_info(user=direct["user"]))["user"]["name"] == "alice"
        event = slack.say(group := slack.group(), slack.bob, "look", mention=True, image=b"png")
        message, mention = await app.next_event(), await app.next_event()
        assert (mention["type"], mention["text"]) == ("app_mention", f"<@{me}> look")
        await until(lambda: slack.acknowledged(event))
        async with aiohttp.ClientSession() as http:
            url = message["files"][0]["url_private"]
            assert (await http.get(url)).content_type == "text/html"
            bearer = {"Authorization": f"Bearer {slack.token}"}
            assert await (await http.get(url, headers=bearer)).read() == b"png"
        await app.web.reactions_add(channel=group.id, timestamp=message["ts"], name="eyes")
        await app.web.chat_postMessage(channel=group.id, thread_ts=message["ts"], text="a cat")
        thread = slack.thread(group, event)
        assert (slack.typing(thread), len(slack.shown(thread)), slack.shown(group)) == (1, 1, [])
        assert (await app.next_event())["user"] == me

    run(slack, scenario)


def test_a_post_is_pressed_edited_and_deleted(slack):
    async def scenario(app):
        chat, blocks = slack.group(), [section("May I?"), {"type": "actions", "elements": [BUTTON]}]
        ts = (await app.web.chat_postMessage(channel=chat.id, text="May I?", blocks=blocks))["ts"]
        await app.next()
        [shown] = slack.shown(chat)
        press = slack.press(shown, "Allow", slack.bob)
        payload = (await app.next()).payload
        await AsyncWebhookClient(payload["response_url"]).send(text="one", replace_original=False)
        await app.web.chat_postEphemeral(channel=chat.id, user=payload["user"]["id"], text="two")
        assert press.answered and press.notices == ["one", "two"]
        slash = slack.slash(chat, slack.bob, "/turnkeeper", "stop")
        assert (await app.next(payload={"text": "Stopped."})).type == "slash_commands"
        await until(lambda: slash.notices == ["Stopped."])
        await app.web.chat_update(channel=chat.id, ts=ts, text="done")
        assert (shown.versions, shown.buttons) == (["May I?", "done"], [])
        await app.web.chat_delete(channel=chat.id, ts=ts)
        assert slack.shown(chat) == slack.violations == []

    run(slack, scenario)


def test_markup_is_read(slack):
    async def scenario(app):
        async def post(**content):
            await app.web.chat_postMessage(channel=(chat := slack.group()).id, **content)
            return slack.shown(chat)[0]

        for shown in (
            await post(text="*hi* <https://a.test|x> <!here> &lt;!channel&gt;\n```\na &lt; b\n```"),
            await post(markdown_text="**hi** [x](https://a.test) <!here> &lt;!channel>\n```py\na < b\n```"),
        ):
            assert shown.text == "hi x <!here> <!channel>\na < b"
            assert (shown.bold, shown.code) == (["hi"], ["a < b"])
            assert (shown.links, shown.pings) == (["https://a.test"], ["@here"])
        assert (await post(blocks=[section("@here")])).pings == ["@here"]
        assert (await post(blocks=[section("@here", verbatim=True)])).pings == []
        code = {"type": "rich_text_preformatted", "elements": [{"type": "text", "text": "<!here>"}]}
        shown = await post(blocks=[{"type": "rich_text", "elements": [code]}])
        assert (shown.code, shown.pings) == (["<!here>"], [])

    run(slack, scenario)


def test_refusals_raise_the_librarys_error(slack):
    async def scenario(app):
        async def refused(code, **content):
            with pytest.raises(SlackApiError, match=code) as raised:
                await app.web.chat_postMessage(channel=slack.alice.id, **content)
            return raised.value.response

        await refused("msg_too_long", markdown_text="a" * 12001)
        await refused("invalid_blocks", text="a", blocks=[section("a" * 3001)])
        await refused("no_text", text=" ")
        slack.fail("throttle", retry_after=7)
        assert (await refused("ratelimited", text="a")).headers["Retry-After"] == "7"
        assert len(slack.violations) == 3
        slack.revoke()
        await refused("invalid_auth", text="a")

    run(slack, scenario)


@pytest.mark.parametrize("fault", ["ask_to_reconnect", "drop_socket"])
def test_an_unacknowledged_event_comes_again_on_the_next_socket(slack, fault):
    async def scenario(app):
        event = slack.say(slack.direct(slack.alice), slack.alice, "hello")
        first = await app.next(acknowledge=False)
        getattr(slack, fault)()
        second = await app.next()
        assert (second.payload, second.retry_attempt) == (first.payload, 1)
        await until(lambda: slack.acknowledged(event))
        slack.redeliver(event)
        assert (await app.next()).envelope_id not in (first.envelope_id, second.envelope_id)

    run(slack, scenario)


def test_a_silent_socket_answers_no_pings(slack):
    async def scenario(app):
        await until(lambda: app.socket.last_ping_pong_time)
        app.socket.auto_reconnect_enabled = False
        slack.go_silent()
        while not await app.socket.is_ping_pong_failing():
            await asyncio.sleep(0.05)
        assert not slack.connected
        slack.drop_socket()

    run(slack, scenario)
