import re
import sys
from pathlib import Path

DOCS = Path(__file__).parents[2] / "docs"


def start_example(page, daemon, model, last_line="", fresh=False):
    """Saves the page's code blocks that begin with `# FILE`, and serves its `turnkeeper.toml`."""
    for content, name in re.findall(r"```\w+\n(# (\S+\.\w+)\n.*?)```", (DOCS / page).read_text(), re.DOTALL):
        (daemon.folder / name).write_text(content)
    server = "".join(
        line for line in daemon.config.read_text().splitlines(True) if line.startswith("server.")
    )
    daemon.config.write_text(server + (daemon.folder / "turnkeeper.toml").read_text() + last_line)
    daemon.env |= {"MODEL_URL": model.url, "PATH": f"{Path(sys.executable).parent}:{daemon.env['PATH']}"}
    return daemon.start(fresh=fresh)
