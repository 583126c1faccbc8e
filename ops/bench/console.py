"""The console in a real Chromium: how soon it shows, and what it costs a node to keep it open."""

import shutil
import statistics
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from playwright.async_api import Browser, StorageState, async_playwright

from ops.bench.bed import Bed, Client
from ops.rig.processes import KEY

SESSIONS, TURNS, VISITS = 100_000, 1000, 5
WATCH_S = 60
"""Long enough for the slowest poll, and for a count of CPU time that goes in steps of 10 ms."""
PAGES = {
    "the first page": ("", ""),
    "the list of sessions": ("sessions", "long-chat"),
    f"a session of {TURNS:,} turns": ("sessions/long-chat", f"Question {TURNS}."),
}
SHOWN_AT = """(text) => {
  const shown = document.querySelector("main:has(h1)")?.textContent;
  return shown?.includes(text) && !shown.includes("Loading…") && performance.now();
}"""


async def open_pages(bed: Bed) -> str:
    await bed.store_sessions(range(SESSIONS))
    async with bed.node({"models.main.context_tokens": 10**6}) as client, async_playwright() as playwright:
        for number in range(1, TURNS + 1):
            await client.turn("long-chat", f"Question {number}.")
        program = shutil.which("chromium-headless-shell") or shutil.which("chromium")
        browser = await playwright.chromium.launch(executable_path=program)
        signed_in = await _sign_in(browser, client)
        times_ms = {page: await _time_to_show(browser, signed_in, client, *PAGES[page]) for page in PAGES}
        idle, figures = await client.share_of_a_core(WATCH_S), []
        for page, (view, text) in PAGES.items():
            async with _showing(browser, signed_in, client, view, text):
                added = await client.share_of_a_core(WATCH_S) - idle
            figures.append(f"{page} shows in {times_ms[page]:.0f} ms and adds {added:.2%}")
    return f"with {SESSIONS:,} sessions, an idle node takes {idle:.2%} of a core; {'; '.join(figures)}"


async def _sign_in(browser: Browser, client: Client) -> StorageState:
    async with await browser.new_context() as context:
        page = await context.new_page()
        await page.goto(client.node.url)
        await page.get_by_label("Key").fill(KEY)
        await page.keyboard.press("Enter")
        await page.get_by_role("button", name="Sign out").wait_for()
        return await context.storage_state()


async def _time_to_show(
    browser: Browser, signed_in: StorageState, client: Client, view: str, text: str
) -> float:
    times_ms = []
    for _ in range(VISITS):
        async with _showing(browser, signed_in, client, view, text) as shown_ms:
            times_ms.append(shown_ms)
    return statistics.median(times_ms)


@asynccontextmanager
async def _showing(
    browser: Browser, signed_in: StorageState, client: Client, view: str, text: str
) -> AsyncIterator[float]:
    """Opens a view with nothing cached. Gives the time until it has the text, and no part is loading."""
    async with await browser.new_context(storage_state=signed_in) as context:
        page = await context.new_page()
        await page.goto(f"{client.node.url}/#/{view}", wait_until="commit")
        yield await (await page.wait_for_function(SHOWN_AT, arg=text)).json_value()
