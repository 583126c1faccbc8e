"""How a command is launched: its environment, and the bubblewrap sandbox if the agent has one."""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

_SYSTEM_FOLDERS = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64")
# Not all of /etc, which is where the daemon's own configuration and keys tend to live.
_SYSTEM_SETTINGS = (
    "alternatives ca-certificates fonts group hosts ld.so.cache localtime nsswitch.conf os-release passwd"
    " pki/ca-trust pki/tls/certs protocols resolv.conf services ssl/certs ssl/openssl.cnf"
).split()
_SYSTEM_PATH = "/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin"


@dataclass(frozen=True)
class Launcher:
    sandboxed: bool = False
    network: bool = False
    env: Mapping[str, str] = field(default_factory=dict, repr=False)
    mounts: Sequence[Path] = ()
    """What the sandbox may read besides the system's folders."""

    def environment(self, workspace: Path) -> dict[str, str]:
        path = _SYSTEM_PATH if self.sandboxed else os.environ.get("PATH", _SYSTEM_PATH)
        return {"PATH": path, "HOME": str(workspace), "LANG": "C.UTF-8", "TERM": "dumb", **self.env}

    def command_line(self, script: str, workspace: Path) -> list[str]:
        shell = [shutil.which("bash", path=_SYSTEM_PATH) or "/bin/sh", "-c", script]
        if not self.sandboxed:
            return shell
        line = [shutil.which("bwrap") or "bwrap", "--unshare-all", "--cap-drop", "ALL"]
        line += ["--share-net"] if self.network else []
        for path in (*_SYSTEM_FOLDERS, *(f"/etc/{name}" for name in _SYSTEM_SETTINGS)):
            line += ["--ro-bind-try", path, path]
        # /proc is read-only because a daemon that runs as root could otherwise write to /proc/sys.
        line += ["--proc", "/proc", "--remount-ro", "/proc", "--dev", "/dev", "--tmpfs", "/tmp"]
        for mount in map(str, self.mounts):
            line += ["--ro-bind-try", mount, mount]
        line += ["--bind", str(workspace), str(workspace), "--remount-ro", "/", "--chdir", str(workspace)]
        return [*line, "--", *shell]


def sandbox_problem() -> str | None:
    """Why the sandbox does not work on this machine, found by trying it."""
    if not shutil.which("bwrap"):
        return "bwrap is not installed. It is in the package 'bubblewrap'"
    with tempfile.TemporaryDirectory() as folder:
        line = Launcher(sandboxed=True).command_line("true", Path(folder))
        trial = subprocess.run(line, capture_output=True, text=True, stdin=subprocess.DEVNULL)
    return f"bwrap does not work here: {trial.stderr.strip()}" if trial.returncode else None
