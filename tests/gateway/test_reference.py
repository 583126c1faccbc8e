"""The manual says what the code does."""

import re
import tomllib
from pathlib import Path
from typing import get_args

import msgspec
import pytest

from actors.session.core.endings import FailureReason, Source
from gateway import wiring
from gateway.channels.registry import TYPES
from gateway.config import schema
from gateway.config.convert import convert_value
from gateway.sessions.command_syntax import LEAF_COMMANDS
from gateway.sessions.commands import COMMANDS

ROOT = Path(__file__).parents[2]
REFERENCE = (ROOT / "docs/configuration.md").read_text()
SECTIONS = dict(re.findall(r"^## `\[(\S+)\]`\n(.*?)(?=^## |\Z)", REFERENCE, re.MULTILINE | re.DOTALL))


def tables_in(table, prefix=""):
    for field in msgspec.structs.fields(table):
        for kind in () if field.name.startswith("_") else (field.type, *get_args(field.type)):
            if isinstance(kind, type) and issubclass(kind, schema.Table):
                name = prefix + field.name + (".NAME" if str in get_args(field.type) else "")
                yield name, kind
                yield from tables_in(kind, f"{name}.")


TABLES = dict(tables_in(schema.Config))
for section in wiring.SECTIONS:
    heading = section.name if section.is_single else f"{section.name}.NAME"
    TABLES |= {heading: section.table, **dict(tables_in(section.table, f"{heading}."))}


def test_every_table_has_its_section():
    assert SECTIONS.keys() == TABLES.keys()


@pytest.mark.parametrize("name", TABLES)
def test_every_setting_is_there_with_its_default(name):
    kinds = TYPES.values() if name == "channels.NAME" else [TABLES[name]]
    kinds = [*kinds, *(wiring.ADDONS if name == "agents.NAME" else ())]
    check_settings(SECTIONS[name], [field for kind in kinds for field in msgspec.structs.fields(kind)])


@pytest.mark.parametrize("engine", wiring.ENGINES)
def test_every_setting_of_an_engine_is_there_with_its_default(engine):
    page, table = (ROOT / "docs/engines.md").read_text(), wiring.ENGINES[engine]
    section = page.partition(f'### `engine = "{engine}"`')[2].partition("\n#")[0]
    usual = schema.AgentSettings.__struct_fields__
    check_settings(section, [field for field in msgspec.structs.fields(table) if field.name not in usual])
    assert [key for key in table.refused_settings if f"`{key}`" not in page] == []


def check_settings(section, fields):
    rows = re.findall(r"^\| (`.*?`) \| (.*?) \|", section, re.MULTILINE)
    stated = {key: default for keys, default in rows for key in re.findall(r"`(\w+)`", keys)}
    fields = {field.name: field for field in fields if not field.name.startswith("_")}
    assert stated.keys() == fields.keys()
    for key, field in fields.items():
        default = field.default_factory() if callable(field.default_factory) else field.default
        if field.required:
            assert stated[key] == "required", key
        elif literal := re.fullmatch("`([^`a-z].*|true|false)`", stated[key]):
            assert convert_value(tomllib.loads(f"v = {literal[1]}")["v"], field.type, ROOT, key) == default, (
                key
            )
        else:
            assert default in (None, "") or isinstance(default, Path | schema.Table), key


def test_the_runbook_has_every_way_to_end_and_the_manual_every_command():
    runbook, channels = ((ROOT / f"docs/{page}.md").read_text() for page in ("runbook", "channels"))
    assert [word for word in get_args(Source) + get_args(FailureReason) if f"`{word}`" not in runbook] == []
    assert [name for name in (*COMMANDS, *LEAF_COMMANDS) if f"`/{name}" not in channels] == []


def test_the_readme_lists_every_page_once_with_its_purpose():
    contents = (ROOT / "README.md").read_text().partition("\n## Documentation\n")[2]
    assert re.findall(r"^### (.*)", contents, re.MULTILINE) == ["Tutorial", "Guides", "Reference", "Design"]
    linked = re.findall(r"\]\(docs/([^)#]+)", contents)
    assert sorted(linked) == sorted(page.name for page in ROOT.glob("docs/*.md"))
    assert re.findall(r"\]\(docs/([^)]+)\) \| \w[^|]+ \|$", contents, re.MULTILINE) == linked


@pytest.mark.parametrize(
    "page", sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]), ids=lambda page: page.name
)
def test_every_link_leads_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", one.lower()).replace(" ", "-") for one in headings], (
                anchor
            )
