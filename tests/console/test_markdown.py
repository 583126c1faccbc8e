"""Answers as Markdown, whole and while they grow."""

import hashlib
from pathlib import Path

from playwright.sync_api import expect

import gateway.console
from tests.support.console import accessibility_faults, fits_the_screen
from tests.support.console_chat import send

ANSWER = """# Plan
Steps:
- one, **bold**
- two

  3. `nested`

| item | count |
|:--|--:|
| WIDE | 2 |
| b | 3 |

> A quote, ~~gone~~.

[docs](https://docs.invalid/a), <a@b.invalid>, https://bare.invalid, setup.py
[run](javascript:alert(1)) [here](/v1/me) [call](tel:1) ![chart](https://images.invalid/c.png) <b>raw</b>

```js
a

b
```
""".replace("WIDE", "w" * 90)

# Feeds a text to the growing view by the character. Gives each view as a line of tags and texts.
GROW = """async text => {
    const { growingProse, prose } = await import("./console/chat/prose.js");
    const line = (node) => node.tag ? `<${node.tag}>${node.children.flat(9).map(line).join("")}</>` : node;
    const draft = { text: "" };
    const views = [...text].map((next) => growingProse(Object.assign(draft, { text: draft.text + next })));
    const isReused = views.at(-1).children[0][0] === views.at(-2).children[0][0];
    return [views.map(line), line(prose({}, text)), isReused];
}"""


def test_an_answer_is_rendered_while_it_grows_and_loads_nothing(page, visit, daemon, model):
    page.set_viewport_size({"width": 390, "height": 800})
    visit(daemon)
    send(page, "Plan it.")
    head, cut, tail = ANSWER.partition("bo")
    call = model.next().say(head + cut)
    answer = page.locator(".answer")
    expect(answer.get_by_role("heading")).to_have_text("Plan")
    expect(item := answer.locator("li p").first).to_have_text("one, **bo")
    item.evaluate("p => getSelection().setBaseAndExtent(p.firstChild, 0, p.firstChild, 3)")
    call.say(tail)
    expect(answer.locator("td")).to_have_text(["w" * 90, "2", "b", "3"])
    call.answer("")
    expect(page.locator(".turn-end.good")).to_be_visible()
    assert page.evaluate("String(getSelection())") == "one"
    for part, text in {"li strong": "bold", "blockquote s": "gone", "pre": "a\n\nb"}.items():
        expect(answer.locator(part)).to_have_text(text)
    expect(answer.get_by_role("columnheader", name="count")).to_have_css("text-align", "right")
    links = answer.locator("a").evaluate_all("all => all.map(a => `${a.getAttribute('href')} ${a.rel}`)")
    allowed = "https://docs.invalid/a mailto:a@b.invalid https://bare.invalid https://images.invalid/c.png"
    assert links == [f"{href} noopener noreferrer" for href in allowed.split()]
    expect(answer).to_contain_text("[Image: chart] <b>raw</b>")
    expect(answer.locator("img, b")).to_have_count(0)
    assert fits_the_screen(page)
    assert not accessibility_faults(page)

    views, whole, is_reused = page.evaluate(GROW, ANSWER)
    assert views[-1] == whole and is_reused
    assert not [view for view in views if "|" in view or "``" in view or "<div>Steps" in view]

    cells = "|a" * 200 + "|\n" + "|-" * 200 + "|\n" + "x\n" * 300 + "\n"
    for intricate in ">" * 5000 + " end", "*" * 5000 + "end" + "*" * 5000, cells * 50:
        daemon.session().send("More.")
        model.next().answer(intricate)
        expect(page.locator(".unformatted").last).to_contain_text(intricate[-20:].strip())
        assert answer.last.text_content() == intricate


def test_the_library_is_as_it_was_fetched():
    vendor = Path(gateway.console.__file__).with_name("static") / "vendor"
    digest, name = (vendor / "SHA256SUMS").read_text().splitlines()[-1].split()
    assert hashlib.sha256((vendor / name).read_bytes()).hexdigest() == digest
