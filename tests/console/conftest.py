import shutil
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.daemon import KEY
from tests.support.programs import require_program

PATIENCE_MS = 15_000
REPORT_VIOLATIONS = """
addEventListener("securitypolicyviolation", (event) => console.error(`violated ${event.violatedDirective}`))
"""
# Lists are polled every 2 to 10 s, which the tests need not sit through.
POLL_SOONER = """
const later = setTimeout;
window.setTimeout = (task, ms) => later(task, ms >= 2000 && ms <= 10000 ? 600 : ms);
"""


@pytest.fixture(scope="module")
def browser():
    """Playwright keeps an asyncio loop running, which must be gone before other modules' tests begin."""
    # The whole browser also builds a window for each test, which costs more than the test.
    program = "chromium-headless-shell" if shutil.which("chromium-headless-shell") else "chromium"
    require_program(program, "chromium-headless-shell")
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        launched = playwright.chromium.launch(executable_path=shutil.which(program))
        yield launched
        launched.close()


@pytest.fixture
def page(browser, daemons):
    """Fails its test on a page error, a breach of the policy, or a request to a second host."""
    faults, hosts = [], set()

    def on_console(message):
        # Chromium logs each refusal and each lost connection, which are a part of normal use.
        if message.type == "error" and not message.text.startswith("Failed to load resource"):
            faults.append(message.text)

    context = browser.new_context(viewport={"width": 1280, "height": 800}, locale="en-GB")
    context.set_default_timeout(PATIENCE_MS)
    context.add_init_script(REPORT_VIOLATIONS)
    context.add_init_script(f"{{{POLL_SOONER}}}")
    context.on("console", on_console)
    context.on("weberror", lambda error: faults.append(error.error.stack or error.error.message))
    context.on("request", lambda request: hosts.add(urlsplit(request.url).netloc))
    yield context.new_page()
    context.close()
    assert not faults
    assert len(hosts) <= 1, hosts


@pytest.fixture
def visit(page):
    """Opens a view of a daemon's console, by way of the form for a key."""

    def open_view(daemon, view="sessions/s", key=KEY):
        page.goto(f"{daemon.url}/#/{view}")
        page.get_by_label("Key").fill(key)
        page.keyboard.press("Enter")
        expect(page.get_by_role("main").get_by_role("heading", level=1)).not_to_have_text("Turnkeeper")

    return open_view
