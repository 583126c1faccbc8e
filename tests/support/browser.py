import shutil
from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright

from tests.support.programs import require_program

PATIENCE_MS = 15_000


@contextmanager
def chromium():
    """Playwright keeps an asyncio loop running, so leave this before tests that run one of their own."""
    # The whole browser also builds a window for each test, which costs more than the test.
    program = "chromium-headless-shell" if shutil.which("chromium-headless-shell") else "chromium"
    require_program(program, "chromium-headless-shell")
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        launched = playwright.chromium.launch(executable_path=shutil.which(program))
        yield launched
        launched.close()
