"""The files through which a daemon and the commands on its machine find each other."""

import os
import secrets
import tempfile
from pathlib import Path

import platformdirs

KEY_FILE = "admin.key"
SECRET_KEY_FILE = "secret.key"
URL_FILE = "daemon.url"


def default_state_dir() -> Path:
    return platformdirs.user_state_path("turnkeeper")


def read(state_dir: Path, name: str) -> str | None:
    try:
        return (state_dir / name).read_text().strip() or None
    except FileNotFoundError:
        return None


def write(state_dir: Path, name: str, text: str) -> None:
    """Replaces the file in one step. Only its owner can read it."""
    state_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile("w", dir=state_dir, delete=False) as file:
        file.write(text + "\n")
        file.flush()
        os.fsync(file.fileno())
    Path(file.name).replace(state_dir / name)


def generated_admin_key(state_dir: Path) -> str:
    if not (key := read(state_dir, KEY_FILE)):
        write(state_dir, KEY_FILE, key := "tk_" + secrets.token_urlsafe(32))
    return key
