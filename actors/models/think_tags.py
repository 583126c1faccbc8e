"""Tells a leading `<think>` block from the answer, wherever the stream is cut.

Some templates write the opening tag themselves, so that the stream has only the closing one. Unless
the dialect says so beforehand, what came first has by then been shown as text, and is taken back.
"""

from collections.abc import Callable

from actors.models.reply import ReplyBuilder

_OPEN, _CLOSE = "<think>", "</think>"


class ThinkTags:
    def __init__(self, reply: ReplyBuilder, *, starts_thinking: bool) -> None:
        self.lacked_opening_tag = False
        self._reply = reply
        self._starts_thinking = starts_thinking
        self._held = ""
        self._undecided: list[str] = []
        """All that has come while a closing tag could still tell what it is."""
        # Not a bound method, which would be a cycle that holds the whole reply.
        self._read: Callable[[ThinkTags, str], None] = ThinkTags._at_start

    def feed(self, text: str) -> None:
        if text:
            text, self._held = self._held + text, ""
            self._read(self, text)

    def flush(self) -> None:
        held, self._held = self._held, ""
        if self._read is ThinkTags._inside:
            self._reply.reasoning(held)
        elif self._read is ThinkTags._presumably_inside:
            self._reply.text("".join(self._undecided) + held)
        else:
            self._reply.text(held)

    def _at_start(self, text: str) -> None:
        start = text.lstrip()
        if start.startswith(_OPEN):
            self._enter(ThinkTags._inside, start.removeprefix(_OPEN))
        elif _OPEN.startswith(start) and len(text) < 100:
            self._held = text
        elif self._reply.has_reasoning:  # The server has split it off itself.
            self._enter(ThinkTags._in_answer, text)
        else:
            presumed = ThinkTags._presumably_inside if self._starts_thinking else ThinkTags._presumably_answer
            self._enter(presumed, text)

    def _inside(self, text: str) -> None:
        thought, rest = self._until_closing_tag(text)
        self._reply.reasoning(thought)
        if rest is not None:
            self._enter(ThinkTags._after, rest)

    def _presumably_inside(self, text: str) -> None:
        thought, rest = self._until_closing_tag(text)
        self._undecided.append(thought)
        self._reply.reasoning(thought)
        if rest is not None:
            self.lacked_opening_tag = True
            self._enter(ThinkTags._after, rest)

    def _presumably_answer(self, text: str) -> None:
        said, rest = self._until_closing_tag(text)
        self._undecided.append(said)
        if rest is None:
            self._reply.text(said)
        elif _follows_a_word(before := "".join(self._undecided)) and not rest:
            self._reply.text(said)
            self._held = _CLOSE  # What comes next decides.
        elif _is_only_mentioned(before, rest):
            self._enter(ThinkTags._in_answer, said + _CLOSE + rest)
        else:
            self.lacked_opening_tag = True
            self._reply.take_back_text()
            self._reply.reasoning(before)
            self._enter(ThinkTags._after, rest)

    def _after(self, text: str) -> None:
        if text := text.lstrip():
            self._enter(ThinkTags._in_answer, text)

    def _in_answer(self, text: str) -> None:
        self._reply.text(text)

    def _enter(self, state: Callable[["ThinkTags", str], None], text: str) -> None:
        self._read = state
        state(self, text)

    def _until_closing_tag(self, text: str) -> tuple[str, str | None]:
        """What is before the tag, and what is after it if it is there. The start of one is held back."""
        if "<" not in text:
            return text, None
        before, tag, after = text.partition(_CLOSE)
        if tag:
            return before, after
        if _CLOSE.startswith(last_tag := text[text.rfind("<") :]):
            self._held = last_tag
        return text.removesuffix(self._held), None


def answer_in(text: str) -> str:
    """The same, for a whole reply."""
    before, tag, after = text.partition(_CLOSE)
    is_mentioned = (_follows_a_word(before) and not after) or _is_only_mentioned(before, after)
    return after.lstrip() if text.lstrip().startswith(_OPEN) or (tag and not is_mentioned) else text


def _follows_a_word(before: str) -> bool:
    return before.endswith(" ") and before[-2:-1].isalpha()


def _is_only_mentioned(before: str, after: str) -> bool:
    """An answer that speaks of the tag has its partner, or has it in code, in quotes or amid a sentence."""
    amid_a_sentence = _follows_a_word(before) and after[0] in " ,.;"
    in_quotes = before[-1:] in ("'", '"', "`") and before[-2:-1] in (" ", "(", "\n", "")
    is_displayed = before.count("```") % 2 == 1 or before.rstrip().endswith("tag:")
    return _OPEN in before or amid_a_sentence or in_quotes or is_displayed
