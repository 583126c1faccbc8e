"""What the console's tests ask of a page."""

from axe_playwright_python.sync_playwright import Axe

DOUBLE_CLICK_MS = 400


def row(page, text):
    return page.get_by_role("row").filter(has_text=text)


def fits_the_screen(page):
    return page.evaluate(
        "[...document.querySelectorAll('html, main, .scroll')].every(e => e.scrollWidth <= e.clientWidth)"
    )


def accessibility_faults(page):
    """The serious ones that axe-core finds, in the light and in the dark."""
    found = set()
    for scheme, only in ("light", {}), ("dark", {"runOnly": ["color-contrast"]}):
        page.emulate_media(color_scheme=scheme)
        violations = Axe().run(page, options={"resultTypes": ["violations"], **only}).response["violations"]
        serious = (one for one in violations if one["impact"] in ("serious", "critical"))
        found |= {(one["id"], node["html"][:200]) for one in serious for node in one["nodes"]}
    page.emulate_media(color_scheme="light")
    return sorted(found)


def click_twice(page, button, between):
    """A slow double click. `between` waits for the page to change, while the page's own time stands still."""
    button.click(trial=True)
    box = button.bounding_box()
    spot = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
    page.evaluate("window.stoppedAt = performance.now(); performance.now = () => stoppedAt")
    page.mouse.click(*spot)
    between()
    page.evaluate(f"stoppedAt += {DOUBLE_CLICK_MS}")
    page.mouse.click(*spot)
    page.evaluate("delete performance.now")
