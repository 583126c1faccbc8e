import json
from pathlib import Path

import pytest
from click.testing import CliRunner

from gateway.replay.command import replay as replay_command


@pytest.fixture
def replay(tmp_path):
    """Takes a path, a file's bytes or a JSON document."""

    def run(given, *options):
        path = given if isinstance(given, Path) else tmp_path / "run.json"
        if path is not given:
            path.write_bytes(given if isinstance(given, bytes) else json.dumps(given).encode())
        return CliRunner().invoke(replay_command, [str(path), *options], catch_exceptions=False)

    return run


@pytest.fixture
def report(replay):
    return lambda given, *options: json.loads(replay(given, "--json", *options).stdout)
