import base64

import pytest

from tests.support.model_server import ModelServer
from tests.support.platforms.telegram import Telegram

FOR_AGES = "30000d"


@pytest.fixture
def receiver():
    with ModelServer() as server:
        yield server


@pytest.fixture
def telegram():
    with Telegram() as stand_in:
        yield stand_in


@pytest.fixture
def settings(receiver, telegram):
    """Those of the daemons that wrote the samples. Nothing in a sample may expire."""
    return {f"channels.chat.{key}": value for key, value in telegram.settings.items()} | {
        "channels.hook.type": "webhook",
        "channels.hook.url": receiver.url,
        "channels.hook.secret": "whsec_" + base64.b64encode(b"a key of twenty-four bytes").decode(),
        "sessions.scratch_retention": FOR_AGES,
        "server.drain": 0,
        "agents.default.tools": ["files", "shell", "delegate"],
        "agents.default.sandbox": "none",
        "agents.default.completion_gate": True,
        "agents.default.approval_timeout": FOR_AGES,
    }
