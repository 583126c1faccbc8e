import pytest

from tests.support.platforms.telegram import Telegram

FOR_AGES = "30000d"


@pytest.fixture
def telegram():
    with Telegram() as stand_in:
        yield stand_in


@pytest.fixture
def settings(webhook, telegram):
    """Those of the daemons that wrote the samples. Nothing in a sample may expire."""
    return (
        {f"channels.chat.{key}": value for key, value in telegram.settings.items()}
        | webhook
        | {
            "sessions.scratch_retention": FOR_AGES,
            "server.drain": 0,
            "agents.default.tools": ["files", "shell", "delegate"],
            "agents.default.sandbox": "none",
            "agents.default.completion_gate": True,
            "agents.default.approval_timeout": FOR_AGES,
        }
    )
