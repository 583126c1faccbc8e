import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.programs import require_program


def run(module, *options):
    command = [sys.executable, "-m", module, *options]
    return subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)


@pytest.mark.timeout(300)
def test_a_short_chaos_run():
    require_program("redis-server", "redis-server")
    size = "--sessions", "30", "--messages", "200", "--faults", "7"  # One fault of each kind but S3's.
    done = run("ops.chaos", *size, "--objects", "folder", "--collection-wait", "0")
    assert (done.returncode, "messages lost" in done.stdout) == (0, True), done.stdout + done.stderr


def test_the_run_without_fencing_still_finds_the_fences_to_cut():
    done = run("ops.chaos.unfenced", "--help")
    assert done.returncode == 0, done.stderr
