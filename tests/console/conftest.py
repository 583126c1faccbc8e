import pytest
from playwright.sync_api import expect

from tests.support.browser import PATIENCE_MS, chromium
from tests.support.daemon import KEY

REPORT_VIOLATIONS = """
addEventListener("securitypolicyviolation", (event) => console.error(`violated ${event.violatedDirective}`))
"""
# The tests need not sit through the 2 to 10 s between polls, nor the guard's waits, over which the clock
# jumps. A test of the guard stops the clock.
HURRY = """
const [later, now] = [setTimeout, performance.now.bind(performance)];
let skippedMs = 0;
Performance.prototype.now = () => now() + skippedMs;
window.setTimeout = (task, ms) => {
  const isGuard = task.name === "redraw";
  if (isGuard) skippedMs += ms;
  return later(task, isGuard ? 0 : ms >= 2000 && ms <= 10000 ? 250 : ms);
};
"""


@pytest.fixture(scope="package")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture
def page(browser, daemons):
    """Fails its test on a page error, or a breach of the policy, as any request to a second host is."""
    faults = []

    def on_console(message):
        # Chromium logs each refusal and each lost connection, which are a part of normal use.
        if message.type == "error" and not message.text.startswith("Failed to load resource"):
            faults.append(message.text)

    context = browser.new_context(viewport={"width": 1280, "height": 800}, locale="en-GB")
    context.set_default_timeout(PATIENCE_MS)
    context.add_init_script(REPORT_VIOLATIONS)
    context.add_init_script(f"{{{HURRY}}}")
    context.on("console", on_console)
    context.on("weberror", lambda error: faults.append(error.error.stack or error.error.message))
    yield context.new_page()
    context.close()
    assert not faults


@pytest.fixture
def visit(page):
    """Opens a view of a daemon's console, by way of the form for a key."""

    def open_view(daemon, view="sessions/s", key=KEY):
        page.goto(f"{daemon.url}/#/{view}")
        page.get_by_label("Key").fill(key)
        page.keyboard.press("Enter")
        expect(page.get_by_role("main").get_by_role("heading", level=1)).not_to_have_text("Turnkeeper")

    return open_view
