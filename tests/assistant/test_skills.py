"""Reading a folder of skills, and using one."""

import re

import pytest

from actors.tools.tool import ToolError
from gateway.config.table import BadSetting
from gateway.skills.folder import read_skills
from gateway.skills.tool import SkillArguments, SkillTool

PLAIN = "---\nname: bills\ndescription: Chases payers.\n---\nCite clause 9.\n"


def write(folder, text=PLAIN, name="SKILL.md"):
    (folder / name).parent.mkdir(parents=True, exist_ok=True)
    (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())


@pytest.mark.parametrize(
    ("text", "description"),
    [
        ("\ufeff" + PLAIN.replace("\n", "\r\n"), "Chases payers."),
        (PLAIN.replace("Chases", ">-\n  Chases\n  late"), "Chases late payers."),
        (PLAIN.replace("Chases", "Use when: chasing"), "Use when: chasing payers."),
        (PLAIN.replace("Chases payers.", '"A: b"\nmetadata:\n  since: 2030-13-45\nother: [1]'), "A: b"),
        (PLAIN.replace("Chases payers.", r'"Pays \ud83d\udcb8"'), "Pays 💸"),
        (PLAIN.replace("name: bills\n", ""), "Chases payers."),
    ],
)
def test_what_is_published_loads(tmp_path, text, description):
    write(tmp_path / "office/bills", text)
    write(tmp_path, "No skill.", "README.md")
    [skill] = read_skills(tmp_path)
    assert (skill.name, skill.description, skill.instructions) == ("bills", description, "Cite clause 9.")


def test_every_broken_skill_is_named(tmp_path):
    broken = {
        "bare": ("Only text.", "must begin with front matter"),
        "bracket": (PLAIN.replace("Chases", "[Chases"), "not valid YAML"),
        "climber": (PLAIN.replace("bills", "../up"), "its name must be"),
        "empty": ("---\n---\n", "must have lines"),
        "latin": (PLAIN.encode() + b"\xe9", "UTF-8"),
        "linked": (PLAIN, "notes points outside"),
        "mute": ("---\nname: mute\n---\n", "needs a description"),
        "twin": (PLAIN, "has the name 'bills' too"),
    }
    write(tmp_path / "a")
    for name, (text, _) in broken.items():
        write(tmp_path / name, text)
    (tmp_path / "linked/notes").symlink_to(tmp_path / "a")
    with pytest.raises(BadSetting) as refusal:
        read_skills(tmp_path)
    for line, (name, (_, cause)) in zip(str(refusal.value).splitlines(), broken.items(), strict=True):
        assert f"/{name}: " in line and cause in line


def test_its_files_are_read_in_pages_and_no_others(tmp_path):
    write(folder := tmp_path / "bills")
    write(folder, text := "a" + "é" * 30_000, "references/long.md")
    write(folder, b"\x89PNG\0", "logo.png")
    write(tmp_path, "Not its own.", "beside.txt")
    (folder / "loop").symlink_to("loop")
    tool = SkillTool(read_skills(tmp_path))
    first, _, note = tool.read(SkillArguments("bills", "references/long.md")).partition("\n")
    offset = int(re.search(r"\d+", note)[0])
    assert first + tool.read(SkillArguments("bills", "references/long.md", offset)) == text
    for file, cause in {
        "../beside.txt": "not inside",
        "logo.png": "not text",
        "loop": "loop",
        "none": "No such file",
    }.items():
        with pytest.raises(ToolError, match=cause):
            tool.read(SkillArguments("bills", file))


def test_a_script_runs_in_the_sandbox_and_a_reload_brings_changes(start, model, tmp_path):
    write(folder := tmp_path / "skills/bills")
    write(folder, 'echo 42; touch "$0"', "scripts/total.sh")
    agent = {"skills": "skills", "tools": ["shell"], "sandbox": "bubblewrap", "approval": "never"}
    daemon = start({f"agents.default.{key}": value for key, value in agent.items()})
    (session := daemon.session()).send("Total?")
    call = model.next()
    assert b"Chases payers." in call.raw and b"clause 9" not in call.raw
    call.use("skill", name="bills")
    read = (call := model.next()).texts("tool")[0]
    assert "clause 9" in read and str(folder) in read and "scripts/total.sh" in read
    call.use("shell", command=f"sh {folder}/scripts/total.sh")
    call = model.next()
    assert re.search("42\n.*Read-only", call.texts("tool")[1])
    call.answer()
    session.ending()

    write(folder, "Broken.")
    assert f"agents.default.skills: {folder}: " in daemon.reload({}, "config.rejected")["cause"]
    write(folder, PLAIN.replace("Chases", "Thanks"))
    daemon.reload({})
    session.send("Again?")
    assert b"Thanks payers." in model.next().raw
