import pytest
import trio

from actors.session.core.state import Turn
from actors.session.draft import SLICE, Draft
from actors.session.watchdog_clocks import WatchdogClocks


class Counting:
    """A filter that passes everything, and notes how much it got between two turns of the loop."""

    def __init__(self):
        self.runs = [0]

    def feed(self, text):
        self.runs[-1] += len(text)
        return text

    def finish(self):
        return ""

    break_off = finish

    async def note_turns(self):
        while True:
            await trio.lowlevel.checkpoint()
            self.runs.append(0)


@pytest.mark.parametrize("how", ["one delta", "a burst", "withheld", "broken off"])
async def test_a_filter_never_gets_a_long_text_at_once(how, nursery):
    draft, counting = Draft(Turn("t", "agent", 1), WatchdogClocks(), lambda: None), Counting()
    draft.filter_text(lambda: counting)
    draft.withheld = how == "withheld"
    nursery.start_soon(counting.note_turns)
    lines = [f"line {n}\n" for n in range(10 * SLICE)]
    for delta in lines if how == "a burst" else ["".join(lines)]:
        draft.on_text(delta)
    if how == "broken off":
        await draft.break_off()
    assert await draft.release("".join(lines)) == "".join(lines)
    assert max(counting.runs) <= 3 * SLICE  # Trio may run a task twice before it runs another.
