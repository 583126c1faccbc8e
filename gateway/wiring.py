"""The one list of leaves. Nothing else outside a leaf's own package names it."""

from importlib import import_module
from pathlib import Path

from gateway.config.load import read_config
from gateway.config.schema import Config
from gateway.leaf import Leaf, Vocabulary
from gateway.sessions.command_syntax import LEAF_COMMANDS

PACKAGES = (
    "gateway.channels",
    "gateway.clock",
    "gateway.connect",
    "gateway.console",
    "gateway.cron",
    "gateway.definitions",
    "gateway.engines.acp",
    "gateway.engines.ag_ui",
    "gateway.memory",
    "gateway.privacy",
    "gateway.protocols.ag_ui",
    "gateway.protocols.ai_sdk",
    "gateway.protocols.chat_completions",
    "gateway.protocols.messages",
    "gateway.protocols.responses",
    "gateway.replay",
    "gateway.skills",
    "gateway.tracing",
    "gateway.voice",
)

LEAVES: list[Leaf] = [import_module(f"{package}.leaf").LEAF for package in PACKAGES]
SECTIONS = [section for leaf in LEAVES for section in leaf.sections]
ENGINES = {name: settings for leaf in LEAVES for name, settings in leaf.engines.items()}
TOOLS = {name: make for leaf in LEAVES for name, make in leaf.tools.items()}
ADDONS = [leaf.addon for leaf in LEAVES if leaf.addon]
LEAF_COMMANDS.update(entry for leaf in LEAVES for entry in leaf.chat_commands.items())
VOCABULARY = Vocabulary(SECTIONS, ENGINES, ADDONS, TOOLS)


def load_config(path: Path | None, text: str | None = None) -> Config:
    return read_config(path, SECTIONS, ENGINES, ADDONS, text)
