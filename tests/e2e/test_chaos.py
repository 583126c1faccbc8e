import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.programs import require_program


@pytest.mark.timeout(300)
@pytest.mark.parametrize(
    ("options", "status"),
    [([], 0), (["--no-fencing", "--only", "freeze", "--faults", "3"], 1)],
    ids=["fenced", "unfenced"],
)
def test_a_short_chaos_run(options, status):
    require_program("redis-server", "redis-server")
    command = [
        sys.executable,
        "-m",
        "ops.chaos",
        "--sessions",
        "30",
        "--messages",
        "200",
        "--faults",
        "5",
        *options,
    ]
    run = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert (run.returncode, "messages lost" in run.stdout) == (status, True), run.stdout + run.stderr
