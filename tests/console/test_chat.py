"""A session's chat and timeline, in Chromium."""

from playwright.sync_api import expect

from tests.support.console_chat import button, composer, message, send

SHELL = {"agents.default.tools": ["shell"]}
MARKUP = '<img src="x" onerror="window.ran = 1"><script>window.ran = 1</script><a href="//x.invalid">go</a>'


def tab_to(page, target):
    expect(target).to_be_visible()
    for _ in range(40):
        if target.evaluate("element => element === document.activeElement"):
            return
        page.keyboard.press("Tab")
    raise AssertionError("the keyboard does not reach it")


def test_a_running_turn_is_redirected(page, visit, daemon, model):
    visit(daemon)
    send(page, "Describe Paris.")
    first = model.next().say("Paris is")
    expect(page.locator(".answer")).to_have_text("Paris is")
    send(page, "No, Rome.", "redirect")
    first.wait_until_abandoned()
    second = model.next()
    assert second.texts("user")[-1].endswith("No, Rome.")
    second.answer("Rome is old.")
    expect(page.locator(".answer .prose")).to_have_text(["Paris is", "Rome is old."])
    expect(message(page, "No, Rome.")).to_contain_text("Redirected the turn")
    expect(page.locator(".steps .title")).to_contain_text(["cut off", "Redirected the turn", "Completed"])


def test_messages_steer_wait_and_are_withdrawn_or_stopped(page, visit, daemon, model):
    visit(daemon)
    send(page, "first")
    call = model.next()
    for text, mode in (("gently", "steer"), ("later", "queue"), ("mistake", "queue")):
        send(page, text, mode)
        expect(message(page, text)).to_contain_text(f"Pending: {mode}")
    button(message(page, "mistake"), "Withdraw").click()
    expect(message(page, "mistake")).to_contain_text("Dropped: it was withdrawn")
    send(page, "now or never", "reject")
    expect(message(page, "now or never")).to_contain_text("Not sent: the session has an open turn")
    button(message(page, "now or never"), "Edit").click()
    expect(composer(page)).to_have_value("now or never")
    call.use("missing")
    model.next()
    expect(message(page, "gently")).to_contain_text("Steered the turn")
    button(page, "Stop and drop 1").click()
    expect(message(page, "later")).to_contain_text("Dropped: the user stopped the session")
    expect(page.locator(".verdict")).to_contain_text("user_stop")


def test_a_call_is_shown_in_full_and_approved(page, visit, start, model):
    visit(start(SHELL | {"agents.default.approval": "always"}))
    send(page, "Run it.")
    command = f"true {'long ' * 200}\necho approved"
    model.next().use("shell", command=f"{command} # \u202e")
    expect(page.locator(".approval pre")).to_have_text(command + r" # \u{202e}")
    button(page, "Approve").click()
    call = model.next()
    assert call.texts("tool")[0].strip() == "approved"
    expect(page.locator(".tool summary")).to_contain_text("Succeeded")
    call.use("shell", command="echo again")
    button(page.locator(".approval", has_text="echo again"), "Deny").click()
    expect(page.locator(".tool summary").last).to_contain_text("Denied")


def test_a_reload_in_mid_answer_loses_and_repeats_nothing(page, visit, daemon, model):
    visit(daemon)
    send(page, "Count.")
    call = model.next().say("🙂 one,")
    expect(page.locator(".answer")).to_have_text("🙂 one,")
    page.reload()
    expect(page.locator(".answer")).to_have_text("🙂 one,")
    call.say(" 🙂 two,")
    expect(page.locator(".answer")).to_have_text("🙂 one, 🙂 two,")
    call.answer(" three.")
    expect(page.locator(".verdict")).to_contain_text("Completed")
    expect(page.locator(".answer")).to_have_text(["🙂 one, 🙂 two, three."])


def test_a_hidden_tab_gives_up_its_stream_and_catches_up(page, visit, daemon, model):
    set_hidden = """value => {
        Object.defineProperty(document, "hidden", {value, configurable: true});
        document.dispatchEvent(new Event("visibilitychange"));
    }"""
    visit(daemon)
    send(page, "Count.")
    call = model.next().say("🙂 one,")
    expect(page.locator(".answer")).to_have_text("🙂 one,")
    with page.expect_event("requestfailed", lambda request: "/s/events" in request.url):
        page.evaluate(set_hidden, True)
    call.say(" two.")
    page.evaluate(set_hidden, False)
    expect(page.locator(".answer")).to_have_text("🙂 one, two.")


def test_markup_stays_text(page, visit, start, model):
    daemon = start(SHELL)
    visit(daemon)
    send(page, MARKUP)
    model.next().use("shell", command=f"echo '{MARKUP}'")
    model.next().answer(f"{MARKUP}\n```html\n{MARKUP}\n```")
    daemon.session().ending()
    daemon.session().send("again", sender=MARKUP, id=MARKUP)
    model.next().refuse(400, {"message": MARKUP})
    for place in (".bubble", ".answer p", ".answer pre", ".output", ".message header", ".id", ".verdict"):
        expect(page.locator(place, has_text=MARKUP)).to_have_count(1)
    assert page.locator("main :is(img, script, a[href*='//x'])").count() == 0
    assert page.evaluate("window.ran") is None


def test_it_reconnects_after_a_kill_and_sends_once(page, visit, daemon, model):
    visit(daemon)
    send(page, "first")
    model.next().say("Lost words")
    expect(page.locator(".answer")).to_have_text("Lost words")
    daemon.kill()
    expect(page.get_by_text("Reconnecting…")).to_be_visible()
    send(page, "second", "queue")
    expect(message(page, "second")).to_contain_text("Will be sent again")
    composer(page).fill("half typed")
    model.always_answer("Back.")
    daemon.configure({"server.listen": daemon.url.removeprefix("http://"), "server.node": "b"})
    daemon.start()
    expect(page.locator(".answer")).to_have_text(["Back.", "Back."])
    expect(page.get_by_text("Reconnecting…")).to_be_hidden()
    expect(composer(page)).to_have_value("half typed")
    assert [event["text"] for event in daemon.session().events("message.applied")] == ["first", "second"]
    button(page, "Earlier turn").click()
    expect(page.locator(".steps")).to_contain_text("Taken over by node b")


def test_a_message_whose_acknowledgement_is_lost_is_applied_once(page, visit, daemon, model):
    def lose_the_answer(route):
        route.fetch()
        route.abort()

    model.always_answer()
    visit(daemon)
    page.route("**/messages", lose_the_answer, times=1)
    with page.expect_response(lambda response: response.status == 202):
        send(page, "once")
    daemon.session().ask("next")
    expect(page.locator(".bubble")).to_have_text(["once", "next"])


def test_the_keyboard_is_enough(page, visit, start, model):
    visit(start(SHELL | {"agents.default.approval": "always"}), "sessions")
    tab_to(page, page.get_by_label("Find a session"))
    page.keyboard.type("keys")
    tab_to(page, page.get_by_role("link", name="Start a session named “keys”"))
    page.keyboard.press("Enter")
    expect(composer(page)).to_be_focused()
    page.keyboard.type("one")
    page.keyboard.press("Shift+Enter")
    page.keyboard.type("two\n")
    call = model.next()
    assert call.texts("user") == ["one\ntwo"]
    call.use("shell", command="true")
    tab_to(page, button(page, "Approve"))
    expect(button(page, "Approve")).to_be_enabled()
    page.keyboard.press("Enter")
    model.next()
    expect(composer(page)).to_be_focused()
    tab_to(page, button(page, "Stop"))
    expect(button(page, "Stop")).to_be_enabled()
    page.keyboard.press("Space")
    expect(page.locator(".verdict")).to_contain_text("Stopped by the user")
    page.keyboard.type("/help\n")
    expect(page.locator(".reply")).to_contain_text("/status")


def test_a_long_session_opens_at_its_end_and_keeps_the_readers_place(page, visit, daemon, model):
    model.always_answer()
    for number in range(60):
        daemon.session().send(f"number {number}", "queue", id=f"m{number}")
    daemon.session().ending(60)
    model.autopilot = None
    visit(daemon)
    expect(message(page, "number 59")).to_be_in_viewport()
    expect(message(page, "number 0")).to_have_count(0)

    page.get_by_label("Message id").fill("m0")
    page.keyboard.press("Enter")
    expect(page.get_by_label("Receipt", exact=True)).to_contain_text("Applied: began the turn")
    expect(page.locator(".steps .is-chosen")).to_contain_text("number 0")

    button(page, "Load earlier").click()
    expect(message(page, "number 0")).to_have_count(1)
    expect(message(page, "number 10")).to_be_in_viewport()
    daemon.session().send("more")
    call = model.next().say("Select me")
    answer = page.locator(".answer p", has_text="Select me")
    answer.evaluate("p => getSelection().setBaseAndExtent(p.firstChild, 0, p.firstChild, 6)")
    call.answer(", please.")
    expect(page.locator(".turn-end.good")).to_have_count(61)
    assert page.evaluate("String(getSelection())") == "Select"
    expect(message(page, "number 10")).to_be_in_viewport()
    button(page, "Jump to the end").click()
    expect(answer).to_be_in_viewport()

    daemon.session().request("DELETE").raise_for_status()
    expect(page.get_by_text("No messages yet")).to_be_visible()


def test_a_fork_shows_who_said_what(page, visit, daemon, model):
    (original := daemon.session("original")).send("Sum it.", files=[daemon.upload("sales.csv", b"41")])
    model.next().use("add")
    model.next().answer("It is 41.")
    original.ending()
    original.request("POST", "/fork", to="s").raise_for_status()
    visit(daemon)
    expect(message(page, "Sum it.")).to_contain_text("sales.csv")
    expect(page.locator(".answer")).to_contain_text(["Called add", "It is 41."])
