"""Tells a file's name from other words with dots, and matches it with the paths that calls touched."""

import posixpath
import re
from collections.abc import Iterable

_EXTENSIONS = frozenset(
    "py pyi ipynb js jsx mjs cjs ts tsx vue svelte html htm css scss less json jsonl yaml yml toml ini cfg"
    " conf env xml csv tsv txt md mdx rst tex pdf log lock sh bash zsh ps1 bat c h cc cpp hpp cs go mod rs"
    " java kt kts scala swift rb php pl lua r jl ex exs erl hs ml clj dart zig sql db sqlite proto graphql tf"
    " gradle properties mk cmake svg png jpg jpeg gif docx xlsx pptx zip tar gz patch diff out dat bin bak"
    " tmp snap sass astro service example".split()
)
_BARE_NAMES = frozenset(
    "Dockerfile Makefile Gemfile Rakefile Procfile Jenkinsfile Justfile README LICENSE CHANGELOG".split()
)
_DOT_FILE = re.compile(r"\.(?:env|git[a-z]+|[a-z]+(?:rc|ignore|config))")
_PRODUCT = re.compile(r"(?:node|vue|next|nuxt|react|express|three|d3|chart|angular|ember|nest)\.js", re.I)
_HOST = re.compile(r"[\w.-]+\.(?:com|org|net|io|dev)/")


def is_file_name(word: str) -> bool:
    if word.startswith("//") or _HOST.match(word) or _PRODUCT.fullmatch(word):
        return False
    folder, name = posixpath.split(word)
    stem, _, extension = name.rpartition(".")
    if stem:
        return extension.lower() in _EXTENSIONS or (bool(folder) and extension.isalpha())
    return name in _BARE_NAMES or bool(_DOT_FILE.fullmatch(name))


def is_among(name: str, paths: Iterable[str]) -> bool:
    """People leave out a file's folder, or put the workspace's own path before it."""
    name = posixpath.normpath(name).lower()
    return any(_is_same(name, path.lower()) for path in paths)


def _is_same(name: str, path: str) -> bool:
    if name.startswith(("/", "~")) and name.endswith(f"/{path}"):
        return True
    if "." not in name:
        path = posixpath.splitext(path)[0]
    return f"/{path}".endswith(f"/{name}") or name == path
