"""The console in a real Chromium: how soon it shows, and what it costs a node to keep it open."""

import shutil
import statistics

from playwright.async_api import Browser, StorageState, async_playwright

from ops.bench.bed import Bed, Client
from ops.rig.processes import KEY

SESSIONS, TURNS, VISITS = 100_000, 1000, 5
WATCH_S = 60
"""Long enough for the slowest poll, and for a count of CPU time that goes in steps of 10 ms."""
SHOWN_AT = """(text) => {
  const shown = document.querySelector("main")?.textContent ?? "";
  return shown.includes(text) && !shown.includes("Loading…") && performance.now();
}"""


async def first_page_and_long_session(bed: Bed) -> str:
    await bed.store_sessions(range(SESSIONS))
    async with bed.node({"models.main.context_tokens": 10**6}) as client, async_playwright() as playwright:
        for number in range(1, TURNS + 1):
            await client.turn("long-chat", f"Question {number}.")
        program = shutil.which("chromium-headless-shell") or shutil.which("chromium")
        browser = await playwright.chromium.launch(executable_path=program)
        signed_in = await _sign_in(browser, client)
        idle = await client.share_of_a_core(WATCH_S)
        first_ms, first = await _visit(browser, signed_in, client, "", "Nothing needs attention.")
        list_ms, listed = await _visit(browser, signed_in, client, "sessions", "long-chat")
        long_ms, long = await _visit(browser, signed_in, client, "sessions/long-chat", f"Question {TURNS}.")
    return (
        f"among {SESSIONS:,} sessions, the first page shows in {first_ms:.0f} ms, the list in"
        f" {list_ms:.0f} ms, and a session of {TURNS:,} turns in {long_ms:.0f} ms. Kept open, they add"
        f" {first - idle:.1%}, {listed - idle:.1%} and {long - idle:.1%} of a core to an idle node's {idle:.1%}"
    )


async def _sign_in(browser: Browser, client: Client) -> StorageState:
    async with await browser.new_context() as context:
        page = await context.new_page()
        await page.goto(client.node.url)
        await page.get_by_label("Key").fill(KEY)
        await page.keyboard.press("Enter")
        await page.get_by_role("button", name="Sign out").wait_for()
        return await context.storage_state()


async def _visit(
    browser: Browser, signed_in: StorageState, client: Client, view: str, text: str
) -> tuple[float, float]:
    """The median time until all has loaded, with nothing cached, and then the node's share of a core."""
    times_ms, share = [], 0.0
    for visit in range(1, VISITS + 1):
        async with await browser.new_context(storage_state=signed_in) as context:
            page = await context.new_page()
            await page.goto(f"{client.node.url}/#/{view}", wait_until="commit")
            times_ms.append(await (await page.wait_for_function(SHOWN_AT, arg=text)).json_value())
            if visit == VISITS:
                share = await client.share_of_a_core(WATCH_S)
    return statistics.median(times_ms), share
