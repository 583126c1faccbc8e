"""The console's files, at addresses that change when any of them does. So a browser can keep them."""

import functools
import hashlib
from dataclasses import dataclass
from pathlib import Path

TYPES = {".html": "text/html", ".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}


@dataclass(frozen=True)
class Files:
    texts: dict[str, str]
    version: str

    @functools.cached_property
    def page(self) -> str:
        """It names every module, or the browser would find them one level of imports at a time."""
        modules = (name for name in self.texts if name.endswith(".js"))
        preloads = "".join(f'  <link rel="modulepreload" href="console/{name}">\n  ' for name in modules)
        page = self.texts["index.html"].replace("</head>", f"{preloads}</head>")
        return page.replace('"console/', f'"console/@{self.version}/')


@functools.cache
def read_files() -> Files:
    folder = Path(__file__).with_name("static")
    found = sorted(file for file in folder.rglob("*") if file.suffix in TYPES)
    texts = {file.relative_to(folder).as_posix(): file.read_text("utf-8") for file in found}
    return Files(texts, hashlib.sha256(repr(texts).encode()).hexdigest()[:12])
