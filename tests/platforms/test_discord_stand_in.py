"""discord.py against the stand-in."""

import asyncio

import discord
import pytest
from yarl import URL

from tests.support.daemon import wait_until
from tests.support.platforms.discord import Discord


@pytest.fixture
def platform(monkeypatch):
    with Discord() as platform:
        monkeypatch.setattr(discord.http.Route, "BASE", platform.settings["api_url"])
        monkeypatch.setattr(discord.gateway.DiscordWebSocket, "DEFAULT_GATEWAY", URL(platform.socket_url))
        yield platform


async def until(condition):
    await asyncio.to_thread(wait_until, condition)


class Bot(discord.Client):
    def __init__(self, content):
        intents = discord.Intents(guilds=True, messages=True, message_content=content)
        super().__init__(intents=intents, guild_ready_timeout=0.01)
        self.inbox, self.echoes = asyncio.Queue(), asyncio.Queue()

    async def on_message(self, message):
        await (self.echoes if message.author == self.user else self.inbox).put(message)

    async def on_interaction(self, interaction):
        await self.inbox.put(interaction)

    async def before_identify_hook(self, shard_id, *, initial=False):
        """Spares the five seconds between identifies."""


def run(platform, scenario, content=True):
    async def main():
        async with asyncio.timeout(15), Bot(content) as bot:
            await bot.login(platform.token)
            connection = asyncio.create_task(bot.connect())
            await bot.wait_until_ready()
            await scenario(bot)
        await connection

    asyncio.run(main())


def test_messages_mentions_and_images_arrive(platform):
    async def scenario(bot):
        platform.say(platform.direct(platform.alice), platform.alice, "hello")
        direct = await bot.inbox.get()
        assert (direct.content, direct.author.name, direct.guild) == ("hello", "alice", None)
        thread = platform.thread(group := platform.group())
        platform.say(group, platform.bob, "not for the bot")
        assert (await bot.inbox.get()).content == ""
        event = platform.say(thread, platform.bob, "look", mention=True, image=b"png")
        mention = await bot.inbox.get()
        assert bot.user.mentioned_in(mention) and str(mention.channel.parent_id) == group.id
        assert await mention.attachments[0].read() == b"png"
        await mention.channel.typing()
        await mention.reply("a cat")
        assert (await bot.echoes.get()).content == "a cat"
        assert (platform.typing(thread), platform.shown(thread)[0].pings) == (1, [platform.bob.id])
        await until(lambda: platform.acknowledged(event))

    run(platform, scenario, content=False)


def test_a_post_is_parsed_pressed_edited_and_deleted(platform):
    async def scenario(bot):
        channel = bot.get_partial_messageable(int((chat := platform.group()).id))
        view = discord.ui.View().add_item(discord.ui.Button(label="Allow", custom_id="yes"))
        source = "**hi** \\*a_b_c\\* *i* [x](https://a.test) @everyone\n```py\n**a**\n```"
        sent = await channel.send(source, view=view, allowed_mentions=discord.AllowedMentions.none())
        [shown] = platform.shown(chat)
        assert shown.text == "hi *a_b_c* i x @everyone\n**a**"
        assert (shown.bold, shown.code, shown.links, shown.pings) == (
            ["hi"],
            ["**a**"],
            ["https://a.test"],
            [],
        )
        press = platform.press(shown, "Allow", platform.bob)
        interaction = await bot.inbox.get()
        await interaction.response.send_message(interaction.data["custom_id"], ephemeral=True)
        await interaction.followup.send(interaction.user.name, ephemeral=True)
        assert press.answered and press.notices == ["yes", "bob"]
        platform.press(shown, "Allow", platform.bob)
        await (await bot.inbox.get()).response.edit_message(view=None)
        await sent.edit(content="@here")
        assert (shown.versions[1:], shown.buttons, shown.pings) == (["@here"], [], ["@here"])
        await sent.delete()
        assert platform.shown(chat) == platform.violations == []

    run(platform, scenario)


def test_limits_and_nonces(platform, monkeypatch):
    monkeypatch.setattr("tests.support.platforms.discord.WINDOW_S", 1)

    async def scenario(bot):
        channel = bot.get_partial_messageable(int((chat := platform.group()).id))
        platform.fail("throttle", retry_after=0.2)
        for number in range(6):
            await channel.send("again", nonce=f"n{number // 2}")
        assert (len(platform.shown(chat)), platform.violations) == (3, [])
        with pytest.raises(discord.HTTPException, match="50035"):
            await channel.send("a" * 2001)
        assert len(platform.violations) == 1
        platform.fail("forbidden")
        with pytest.raises(discord.Forbidden):
            await channel.send("a")
        bot.http.max_ratelimit_timeout = 30
        platform.fail("throttle", retry_after=60)
        with pytest.raises(discord.RateLimited):
            await channel.send("a")

    run(platform, scenario)


@pytest.mark.parametrize("fault", ["ask_to_reconnect", "drop_socket"])
def test_a_resumed_session_gets_what_it_missed(platform, fault):
    async def scenario(bot):
        getattr(platform, fault)()
        platform.say(platform.direct(platform.alice), platform.alice, "missed")
        await bot.wait_for("resumed")
        assert (await bot.inbox.get()).content == "missed" and platform.logins == 1

    run(platform, scenario)


def test_a_forgotten_session_makes_the_client_identify_again(platform):
    async def scenario(bot):
        platform.forget_session()
        platform.drop_socket()
        await bot.wait_for("ready")
        assert platform.logins == 2

    run(platform, scenario)


def test_a_bad_token_and_denied_intents_are_fatal(platform):
    async def main():
        async with Bot(content=True) as bot:
            with pytest.raises(discord.LoginFailure):
                await bot.login("wrong")
        platform.deny_privileged_intents()
        async with Bot(content=True) as bot:
            with pytest.raises(discord.PrivilegedIntentsRequired):
                await bot.start(platform.token)
        async with Bot(content=False) as bot:
            await bot.login(platform.token)
            platform.revoke()
            with pytest.raises(discord.ConnectionClosed, match="4004"):
                await bot.connect()

    asyncio.run(main())
