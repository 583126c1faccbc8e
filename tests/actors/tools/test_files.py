import os

import pytest

from actors.output import Output
from actors.tools import workspace as workspace_module
from actors.tools.files import EditArguments, EditFile, ReadArguments, ReadFile, WriteArguments, WriteFile
from actors.tools.tool import MAX_OUTPUT_BYTES, ToolError
from actors.tools.workspace import remove_folder, session_folder


@pytest.fixture
def home(tmp_path):
    (tmp_path / "outside").mkdir()
    (tmp_path / "outside" / "secret").write_text("theirs")
    (home := tmp_path / "home").mkdir()
    return home


def read(home, path):
    return ReadFile().work(ReadArguments(path), home)


def write(home, path, content):
    return WriteFile().work(WriteArguments(path, content), home)


def test_writing_makes_folders_keeps_the_mode_and_follows_links_that_stay_inside(home):
    write(home, "a/b/run.sh", "one")
    (home / "a/b/run.sh").chmod(0o755)
    (home / "link").symlink_to("a/b/run.sh")
    write(home, "link", "twö")
    assert read(home, str(home / "a/b/run.sh")) == "twö"
    assert (home / "a/b/run.sh").stat().st_mode & 0o777 == 0o755 and len(list(home.glob("a/b/*"))) == 1


def test_a_failed_write_leaves_the_old_file_whole(home, monkeypatch):
    write(home, "a", "old")
    monkeypatch.setattr(os, "fsync", lambda _: os.close(-1))
    with pytest.raises(ToolError):
        write(home, "a", "new")
    assert (read(home, "a"), list(home.iterdir())) == ("old", [home / "a"])


@pytest.mark.parametrize(
    "path", ["../outside/secret", "door/secret", "door/new/x", "shortcut", "dangling", ".", "a\0"]
)
def test_nothing_leads_out(home, path):
    (home / "door").symlink_to("../outside")
    (home / "shortcut").symlink_to("../outside/secret")
    (home / "dangling").symlink_to("../outside/new")
    for attempt in (lambda: read(home, path), lambda: write(home, path, "ours")):
        with pytest.raises(ToolError):
            attempt()
    assert {file.name: file.read_text() for file in (home.parent / "outside").iterdir()} == {
        "secret": "theirs"
    }


def test_a_folder_swapped_for_a_link_after_the_check_leads_nowhere(home, monkeypatch):
    (home / "door").mkdir()
    real_open = os.open

    def swap_then_open(path, *arguments, **keywords):
        if path == "door":
            (home / "door").rmdir()
            (home / "door").symlink_to("../outside")
        return real_open(path, *arguments, **keywords)

    monkeypatch.setattr(workspace_module.os, "open", swap_then_open)
    with pytest.raises(ToolError):
        read(home, "door/secret")


def test_odd_files_give_a_clear_result(home):
    os.mkfifo(home / "pipe")
    (home / "binary").write_bytes(bytes(range(256)) * 1000)
    with (home / "huge").open("wb") as huge:
        huge.write(b"start" * 10_000)
        huge.seek(2**36)
        huge.write(b"end" * 20_000)
    with pytest.raises(ToolError, match="not a regular file"):
        read(home, "pipe")
    assert read(home, "binary").startswith("[256000 bytes of binary data")
    assert (text := read(home, "huge")).startswith("start") and text.endswith("end") and "left out" in text


def test_an_edit_needs_exactly_one_match_and_keeps_all_else(home):
    (home / "a").write_bytes(b"\xef\xbb\xbfcaf\xe9\r\none\r\ntwo\r\n")
    for old, count in (("o", 2), ("three", 0)):
        with pytest.raises(ToolError, match=f"{count} times"):
            EditFile().work(EditArguments("a", old, ""), home)
    EditFile().work(EditArguments("a", "one\ntwo", "1\n2"), home)
    assert (home / "a").read_bytes() == b"\xef\xbb\xbfcaf\xe9\r\n1\r\n2\r\n"


def test_no_session_name_is_another_folder(tmp_path):
    folders = {session_folder(tmp_path, "t", name).resolve() for name in (".", "..", "a", ".a")}
    assert len(folders) == 4 and {folder.parent for folder in folders} == {tmp_path / "_sessions/t"}


def test_output_keeps_both_ends_within_the_limit():
    output = Output()
    for data in (b"first", *[b"\xff" * 50_000] * 10, b"last"):
        output.add(data)
    text = output.text()
    assert text.startswith("first") and text.endswith("last") and len(text.encode()) < MAX_OUTPUT_BYTES


def test_a_very_deep_folder_can_be_removed(home):
    write(home, "a/" * 1200 + "f", "x")
    remove_folder(home)
    assert not home.exists()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("filler", ["", "a row\r\n" * 20_000], ids=["short", "long"])
def test_a_file_reads_as_windows_saved_it(home, encoding, filler):
    (home / "a.csv").write_bytes(f"town;sum\r\n{filler}Tromsø;1,20 €".encode(encoding))
    assert (text := read(home, "a.csv")).startswith("town;sum") and text.endswith("Tromsø;1,20 €")
