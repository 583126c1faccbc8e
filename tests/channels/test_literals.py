"""Which marks are markup, which text is a command, and which answer is silence."""

import pytest
from rich.console import Console

from gateway.channels.markup.reading import read_markdown
from gateway.channels.markup.spans import plain
from gateway.cli.chat_view import ChatView
from gateway.sessions.command_syntax import NAMES, parse_command
from gateway.sessions.commands import COMMANDS
from gateway.sessions.remarks import is_silence

LITERALS = [
    "2*3*4 = 24",
    "rm *.tmp and ls src/*.py",
    "delete *_old and a*",
    "add *-test.js src/x*",
    "ls *log and ls tmp*",
    "find . -name *test* -delete",
    "a * b * c, (a+b)*(c+d)*(e), 2**3**4 and x**2 + y**2",
    "def f(*args, **kwargs): return x*y + z**2",
    "SELECT COUNT(*), MAX(*) FROM a.* JOIN b.*",
    "src/**/*.py and lib/**/*.js, but not **/node_modules/**",
    "cp *.c build/* test*.py *_test.go",
    "rm *~ core* and \u03c0*\u03bb*\u03b8",
    "match .*foo.* or '*' or '*'",
    "__init__.py, __main__, obj.__dict__ and __pycache__/",
    "snake_case_name, docs/_build_/x and _old_.txt",
    "~/a and ~/b take ~5 or ~6 s",
    r"\\server\share\_x and C:\temp\*.tmp and C:\_a\#b",
    r"\d+\.\(a\|b\) \[x\] \$HOME, find -name \*.py",
    "make \\\nall",
    "* * * * * backup",
    "*/5 * * * * and */10 * * * *",
]


@pytest.mark.parametrize("text", LITERALS)
def test_sums_names_paths_and_globs_keep_every_character(text):
    assert plain(read_markdown(text)) == text


def test_the_terminal_keeps_them_too():
    written = []
    ChatView(Console(width=100), written.append).settle("2*3*4 in __init__.py is **24**")
    assert "".join(written).strip() == "2*3*4 in __init__.py is 24"


@pytest.mark.parametrize(
    ("text", "bold", "italic"),
    [
        ("*one*, _two_ and (*three*).", [], ["one", "two", "three"]),
        ("**Note:** it is *very* ***big***.", ["Note:", "big"], ["very", "big"]),
        ("**rm *.tmp** gives **2*3*4**", ["rm *.tmp", "2*3*4"], []),
        ("**Yes**/**No**, **.env**, **/stop**, **src/**.", ["Yes", "No", ".env", "/stop", "src/"], []),
        ("**A**pplication, __two words__", ["A", "two words"], []),
        ('*"Quoted."* 这是**重点**内容', ["重点"], ['"Quoted."']),
        (r"snake\_case\_name is \*not\* *this*", [], ["this"]),
    ],
)
def test_real_emphasis_is_rendered(text, bold, italic):
    spans = read_markdown(text)
    assert [span.text for span in spans if span.bold] == bold
    assert [span.text for span in spans if span.italic] == italic
    assert "\\" not in plain(spans)


@pytest.mark.parametrize(
    ("text", "command"),
    [
        ("/tmp is full, what can I delete?", None),
        ("/etc/hosts", None),
        ("/New plan", ("new", "plan")),
        ("/stpo", ("stpo", "")),
    ],
)
def test_a_command_is_a_known_name_or_a_lone_word(text, command):
    assert parse_command(text) == command


def test_the_syntax_knows_every_command():
    assert {*COMMANDS, "start"} == NAMES


SILENCES = ["[SILENT]", " [SILENT].\n", "**[SILENT]**", "`[silent]`", "[ Silent ]", '"[SILENT]"', "SILENT"]
SILENCES += ["```text\n[SILENT]\n```", r"\[SILENT\]", "[**SILENT**]", "<SILENT>", "_(silent)_", "[[SILENT]]"]


@pytest.mark.parametrize("text", SILENCES)
def test_silence_in_any_plain_spelling(text):
    assert is_silence(text)


@pytest.mark.parametrize(
    "text", ["", "Silent.", "[SILENT] 3 orders failed", "I answer [SILENT]", "[SILENT]?", "[NOT SILENT]"]
)
def test_an_answer_that_mentions_it_is_no_silence(text):
    assert not is_silence(text)
