"""The parts of the console's chat, as its tests find them."""


def composer(page):
    return page.get_by_role("textbox", name="Message", exact=True)


def send(page, text, mode=None):
    if mode:
        page.get_by_label("If busy").select_option(mode)
    composer(page).fill(text)
    composer(page).press("Enter")


def message(page, text):
    return page.locator(".message", has_text=text)


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)
