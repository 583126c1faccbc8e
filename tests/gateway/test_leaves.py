"""A leaf, or a type of channel, can be deleted with its one line. These tests do that to a copy."""

import re
import shutil
from pathlib import Path

import pytest

from gateway.channels.registry import TYPES
from gateway.wiring import PACKAGES
from tests.support.daemon import run_command

GATEWAY = Path(__file__).parents[2] / "gateway"
LINES = {package: ("wiring.py", package) for package in PACKAGES} | {
    f"gateway.channels.{name}": ("channels/registry.py", name) for name in TYPES
}


def folder_of(package, gateway=GATEWAY):
    return gateway.joinpath(*package.split(".")[1:])


@pytest.fixture
def without(tmp_path):
    """Gives the environment in which commands run from a copy that lacks those packages."""

    def without(*packages):
        copy = shutil.copytree(GATEWAY, tmp_path / "copy/gateway")
        for package in packages:
            shutil.rmtree(folder_of(package, copy))
            file, entry = LINES[package]
            (copy / file).write_text((copy / file).read_text().replace(f'    "{entry}",\n', ""))
        return {"PYTHONPATH": str(copy.parent)}

    return without


@pytest.mark.parametrize("package", LINES)
def test_nothing_else_names_it(package):
    parent, _, name = package.rpartition(".")
    mention = re.compile(rf"\b{package}\b|from {parent} import .*\b{name}\b")
    others = [file for file in GATEWAY.rglob("*.py") if folder_of(package) not in file.parents]
    assert {file.name for file in others if mention.search(file.read_text())} <= {"wiring.py"}


def test_with_no_leaf_the_daemon_answers_and_the_commands_work(without, daemons, model):
    model.autopilot = lambda call: call.answer("Still here.")
    env, daemon = without(*PACKAGES), daemons()
    daemon.env |= env
    daemon.start()
    assert daemon.command("send", "s", "Hello?", env=env).stdout == "Still here.\n"
    for path in ("/", "/v1/jobs", "/v1/channels", "/v1/deliveries", "/v1/models"):
        assert daemon.http.get(path).status_code == 404
    for path in ("/metrics", "/openapi.json"):
        assert daemon.http.get(path).status_code == 200
    assert daemon.session().request("DELETE").status_code == 200
    assert "No such command" in run_command(daemon.folder, "cron", env=env).stderr


def test_without_one_type_of_channel_the_others_deliver(without, daemons, model, receiver, webhook):
    model.autopilot = lambda call: call.answer("Delivered.")
    env = without("gateway.channels.slack", "gateway.cron")
    daemon = daemons(webhook | {"channels.hook.turn_endings": True})
    daemon.env |= env
    daemon.start().session().ask("Hello?")
    assert b"Delivered." in receiver.next().raw
    daemon.configure({"channels.work.type": "slack"})
    assert "Choose from: discord, telegram, webhook" in daemon.command("check", env=env).stderr
