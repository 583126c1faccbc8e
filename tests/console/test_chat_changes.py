"""Drafts, files, edits, forks and the buttons that end things."""

from playwright.sync_api import expect

from tests.support.console import accessibility_faults, click_twice
from tests.support.console_chat import button, composer, message, send

HAND_OVER = """(target, [kind, name, size, count]) => {
    const data = new DataTransfer();
    for (let made = 0; made < count; made++) data.items.add(new File([new Uint8Array(size).fill(97)], name));
    const options = { bubbles: true, cancelable: true, dataTransfer: data, clipboardData: data };
    target.dispatchEvent(new (kind === "drop" ? DragEvent : ClipboardEvent)(kind, options));
}"""


def downloaded(page, name):
    with page.expect_download() as download:
        button(page, f"Download {name}").click()
    return download.value.suggested_filename, download.value.path().read_bytes()


def test_a_draft_with_files_outlives_a_reload_and_files_come_back(page, visit, start, model):
    visit(start({"agents.default.tools": ["files"]}))
    with page.expect_file_chooser() as chooser:
        button(page, "Attach").click()
    chooser.value.set_files({"name": "sales.csv", "mimeType": "text/csv", "buffer": b"41"})
    composer(page).evaluate(HAND_OVER, ["paste", "pasted.txt", 2048, 1])
    page.locator(".rows").evaluate(HAND_OVER, ["drop", "film.mov", 50 * 2**20 + 1, 1])
    attached = page.get_by_label("Attachments").get_by_role("listitem")
    expected = ["sales.csv2 BRemove", "pasted.txt2 KiBRemove"]
    expected += ["film.mov50.0 MiBNot attached: a file has at most 50 MiBRemove"]
    expect(attached).to_have_text(expected)
    composer(page).fill("/sum these")
    page.reload()
    expect(composer(page)).to_have_value("/sum these")
    expect(attached).to_have_text(expected)
    composer(page).press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("remove what could not be attached")
    assert not accessibility_faults(page)
    button(page, "Remove film.mov").click()
    button(page, "Send").dblclick()
    call = model.next()
    assert "41" in call.raw.decode() and "pasted.txt" in call.raw.decode()
    call.use("write_file", path="sum.txt", content="forty-one")
    model.next().use("send_file", path="sum.txt")
    model.next().answer()
    assert downloaded(page, "sum.txt") == ("sum.txt", b"forty-one")
    assert downloaded(page, "sales.csv") == ("sales.csv", b"41")
    page.reload()
    expect(page.locator(".message")).to_have_count(1)
    expect(composer(page)).to_be_empty()
    expect(attached).to_have_count(0)
    page.locator(".rows").evaluate(HAND_OVER, ["drop", "more.txt", 1, 11])
    expect(attached.last).to_contain_text("Not attached: a message has at most 10 files")


def test_a_message_is_edited_and_its_session_forked_renamed_and_deleted(page, visit, daemon, model):
    session = daemon.session()
    model.always_answer("Booked.")
    session.ask("Hello.")
    session.ask("Book Paris.", files=[daemon.upload("dates.txt", b"May")])
    model.autopilot = None
    visit(daemon)
    click_twice(page, button(page, "Regenerate"), lambda: (model.next().answer("Again."), session.ending(3)))
    expect(page.locator(".answer.is-hidden")).to_have_text("Booked.Hidden: replaced")

    session.send("Busy.")
    call = model.next()
    button(page.locator(".message:not(.is-hidden)", has_text="Paris"), "Edit").click()
    page.get_by_label("Edited message").fill("Book Rome.")
    button(page, "Save and send").click()
    expect(page.locator(".revision").get_by_role("alert")).to_contain_text("open turn")
    assert not accessibility_faults(page)
    call.answer()
    session.ending(4)
    button(page, "Save and send").click()
    call = model.next()
    assert "Paris" not in call.raw.decode() and "May" in call.raw.decode()
    call.answer()
    expect(page.locator(".message:not(.is-hidden) .bubble")).to_have_text(["Hello.", "Book Rome."])
    session.ending(5)

    button(message(page, "Rome"), "Fork").click()
    (name := page.get_by_label("Name of the new session")).fill("s")
    button(page.locator(".revision"), "Fork").click()
    expect(name).to_have_attribute("aria-invalid", "true")
    name.fill("plan-b")
    button(page.locator(".revision"), "Fork").click()
    expect(page.locator(".session h1")).to_have_text("plan-b")
    expect(page.locator(".bubble")).to_have_text(["Hello."])

    button(page, "Rename, fork or delete").click()
    button(page, "Rename").click()
    expect(title := page.get_by_label("Title", exact=True)).to_be_focused()
    title.fill("Plan B")
    button(page.get_by_role("form", name="Rename"), "Rename").click()
    expect(page.locator(".names p")).to_have_text("Plan B")
    button(page, "Rename, fork or delete").click()
    button(page, "Delete").click()
    expect(page.get_by_role("dialog")).to_contain_text("plan-b")
    assert daemon.session("plan-b").get()["title"] == "Plan B"
    button(page.get_by_role("dialog"), "Delete").click()
    expect(page.locator(".session")).to_have_count(0)
    assert daemon.session("plan-b").request("GET").status_code == 404


def test_what_is_hidden_is_what_the_transcript_lacks(page, visit, daemon, model):
    session = daemon.session()
    session.send("Rolled back.")
    model.next()
    model.always_answer()
    session.ask("Kept.", mode="rollback")
    session.ask("Undone.")
    session.request("POST", "/undo").raise_for_status()
    session.ask("Kept too.")
    visit(daemon)
    receipts = ["Hidden: rolled back", "Began the turn", "Hidden: undone", "Began the turn"]
    expect(page.locator(".message .badge")).to_have_text(receipts)
    shown = page.locator(".rows > :not(.is-hidden) > :is(.bubble, .prose)")
    expect(shown).to_have_text([said["content"] for said in session.get("/transcript")["messages"]])
    send(page, "/new")
    expect(shown).to_have_count(1)
    expect(button(page, "Edit")).to_have_count(0)


def test_one_press_ends_one_thing_and_stop_waits_for_no_other_button(page, visit, daemon, model):
    session = daemon.session()
    visit(daemon)
    send(page, "first")
    model.next()
    for text in "m1", "m2", "m3", "m4":
        send(page, text, "queue")
    expect(page.get_by_text("Pending: queue")).to_have_count(4)
    composer(page).fill("half written")
    withdrawn = page.get_by_text("Dropped: it was withdrawn")
    click_twice(page, button(message(page, "m2"), "Withdraw"), withdrawn.wait_for)

    # From here the page's time stands still, so every press comes right after the last.
    expect(button(message(page, "m4"), "Withdraw")).to_be_enabled()
    page.evaluate("const stoppedAt = performance.now(); performance.now = () => stoppedAt")
    button(message(page, "m4"), "Withdraw").press("Enter")
    expect(composer(page)).to_be_focused()
    page.keyboard.press("Enter")
    button(page, "Stop turn only").click()
    call = model.next()
    expect(message(page, "m1")).to_contain_text("Began the turn")
    button(page, "Stop and drop 1").click(force=True)
    expect(composer(page)).to_have_value("half written")
    send(page, "typed at once", "queue")
    model.always_answer()
    call.answer()
    session.ending(4)
    statuses = [ended["status"] for ended in session.events("turn.ended")]
    assert statuses == ["interrupted", "completed", "completed", "completed"]
    expect(withdrawn).to_have_count(2)
