"""What the console's tests ask of a page."""

import re

from axe_playwright_python.base import AXE_SCRIPT
from playwright.sync_api import expect

DOUBLE_CLICK_MS = 400
FIND_FAULTS = """async (options) => (await axe.run({ resultTypes: ["violations"], ...options })).violations
    .filter(({ impact }) => ["serious", "critical"].includes(impact))
    .flatMap(({ id, nodes }) => nodes.map(({ html }) => [id, html.slice(0, 200)]))"""
DOLLAR_A_CALL = {
    "models.main.price.input": 50_000,
    "models.main.price.cached_input": 10_000,
    "models.main.price.output": 40_000,
}


def row(page, text):
    return page.get_by_role("row").filter(has_text=text)


def fits_the_screen(page):
    return page.evaluate(
        "[...document.querySelectorAll('html, main, .scroll')].every(e => e.scrollWidth <= e.clientWidth)"
    )


def accessibility_faults(page):
    """The serious ones that axe-core finds, in the light and in the dark."""
    if not page.evaluate("'axe' in window"):
        page.evaluate(AXE_SCRIPT)
    found = page.evaluate(FIND_FAULTS, {})
    page.emulate_media(color_scheme="dark")
    found += page.evaluate(FIND_FAULTS, {"runOnly": ["color-contrast"]})
    page.emulate_media(color_scheme="light")
    return found


def click_twice(page, button, between):
    """A slow double click. `between` waits for the page to change, while the page's own time stands still.

    The second click is aimed at the button's successor, if it has one, so no test depends on the layout.
    """
    button.click(trial=True)
    spot = _centre(button)
    page.evaluate("window.stoppedAt = performance.now(); performance.now = () => stoppedAt")
    page.mouse.click(*spot)
    between()
    page.evaluate(f"stoppedAt += {DOUBLE_CLICK_MS}")
    page.mouse.click(*(_centre(button) or spot))
    page.evaluate("delete performance.now; dispatchEvent(new Event('resize'))")


def _centre(locator):
    boxes = locator.evaluate_all("all => all.map((one) => one.getBoundingClientRect().toJSON())")
    return next(((box["x"] + box["width"] / 2, box["y"] + box["height"] / 2) for box in boxes), None)


def press(within, button):
    within.get_by_role("button", name=button, exact=True).click()


def fill(page, fields):
    """By label. A boolean ticks a box, and a list chooses from a menu."""
    for label, value in fields.items():
        field = page.get_by_role("main").get_by_label(label, exact=True)
        {bool: field.set_checked, list: field.select_option, str: field.fill}[type(value)](value)


def expect_mistake(page, label, words):
    field = page.get_by_label(label, exact=True)
    expect(field).to_have_accessible_description(re.compile(re.escape(words)))
    expect(field).to_have_attribute("aria-invalid", "true")
    expect(field).to_be_focused()
