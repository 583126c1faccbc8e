import shutil
import subprocess
from functools import partial
from pathlib import Path

import pytest

from tests.support.daemon import clean_environment
from tests.support.npm import node_modules
from tests.support.pages import HttpAgent, UseChat

HERE = Path(__file__).parent


@pytest.fixture(scope="session")
def node(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pages")
    (folder / "node_modules").symlink_to(node_modules(HERE / "package.json"))
    command, pipes = ["node", shutil.copy(HERE / "pages.mjs", folder)], subprocess.PIPE
    with subprocess.Popen(
        command, stdin=pipes, stdout=pipes, text=True, env=clean_environment(folder)
    ) as process:
        yield process
        process.kill()


@pytest.fixture(params=[UseChat, HttpAgent])
def open_page(request, node):
    return partial(request.param, node)
