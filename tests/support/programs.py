import os
import shutil

import pytest


def require_program(program, package):
    if not shutil.which(program):
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{program} is missing: install '{package}'")
