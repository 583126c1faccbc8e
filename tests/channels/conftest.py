import pytest

from tests.support.daemon import wait_until
from tests.support.platforms.discord import Discord
from tests.support.platforms.slack import Slack
from tests.support.platforms.telegram import Telegram


@pytest.fixture(params=[Telegram, Slack, Discord], ids=lambda kind: kind.__name__.lower())
def platform(request):
    with request.param() as stand_in:
        yield stand_in
    assert stand_in.violations == []


@pytest.fixture
def bot(platform, start):
    """Starts a daemon on which Alice and Bob may talk to the channel `chat`."""

    def start_bot(settings=None, name="a"):
        channel = platform.settings | {"allow": [platform.alice.id, platform.bob.id]}
        daemon = start(
            {f"channels.chat.{key}": value for key, value in channel.items()} | (settings or {}), name
        )
        wait_until(lambda: platform.connected)
        return daemon

    return start_bot


@pytest.fixture
def dm(platform):
    return platform.direct(platform.alice)


@pytest.fixture
def say(platform, dm):
    return lambda text, **options: platform.say(dm, platform.alice, text, **options)


@pytest.fixture
def sees(platform, dm):
    """Waits for the latest message that has these words."""

    def wait(words, chat=dm):
        return wait_until(lambda: [message for message in platform.shown(chat) if words in message.text])[-1]

    return wait


@pytest.fixture
def slack():
    with Slack() as stand_in:
        yield stand_in
    assert stand_in.violations == []
