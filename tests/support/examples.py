import re
import sys
from pathlib import Path

DOCS = Path(__file__).parents[2] / "docs"
PROGRAMS = Path(sys.executable).parent


def save_files(page, folder):
    """Saves the page's code blocks that begin with `# FILE`."""
    for content, name in re.findall(r"```\w+\n(# (\S+\.\w+)\n.*?)```", (DOCS / page).read_text(), re.DOTALL):
        (folder / name).write_text(content)


def commands_in(page):
    """Each `$ command` of the page's `console` blocks, with the output that the page states."""
    blocks = "".join(re.findall(r"```console\n(.*?)```", (DOCS / page).read_text(), re.DOTALL))
    return re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", blocks, re.MULTILINE)


def start_example(page, daemon, model, last_line="", fresh=False, replacing=None):
    """Saves the page's files, and serves its `turnkeeper.toml`."""
    save_files(page, daemon.folder)
    return serve_example(daemon, model, last_line, fresh, replacing)


def serve_example(daemon, model, last_line="", fresh=False, replacing=None):
    server = "".join(
        line for line in daemon.config.read_text().splitlines(True) if line.startswith("server.")
    )
    example = (daemon.folder / "turnkeeper.toml").read_text()
    for written, used in (replacing or {}).items():
        example = example.replace(written, used)
    daemon.config.write_text(f"{server}\n{example}{last_line}")
    daemon.env |= {"MODEL_URL": model.url, "PATH": f"{PROGRAMS}:{daemon.env['PATH']}"}
    return daemon.start(fresh=fresh)
