import fcntl
import hashlib
import shutil
import subprocess
import sys
from pathlib import Path

from tests.support.programs import require_program


def node_modules(manifest):
    """What a `package.json` pins. It is installed once, inside the virtual environment."""
    require_program("npm", "npm")
    folder = Path(sys.prefix, "npm", hashlib.sha256(manifest.read_bytes()).hexdigest()[:12])
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "installed").exists():
            shutil.copy(manifest, folder)
            options = ["--no-audit", "--no-fund", "--no-package-lock", "--ignore-scripts", "--loglevel=error"]
            subprocess.run(["npm", "install", *options], cwd=folder, check=True)
            (folder / "installed").touch()
    return folder / "node_modules"
