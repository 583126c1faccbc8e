"""Lengths of time, as people write them."""

import re

MAX_DURATION_S = 100 * 365 * 86400
_LONGEST_TEXT = 100
_UNITS_S = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}
_NUMBER = r"\d+(?:\.\d+)?"
_TERM = rf"({_NUMBER})\s*(ms|s|m|h|d)\s*"


class Duration(float):
    """Seconds."""

    @classmethod
    def parse(cls, value: object) -> "Duration":
        if len(text := str(value)) > _LONGEST_TEXT:
            raise ValueError(f"Expected a duration of at most {_LONGEST_TEXT} characters")
        text = text.strip().lower()
        if type(value) in (int, float) or re.fullmatch(_NUMBER, text):
            seconds = float(text)
        elif re.fullmatch(f"(?:{_TERM})+", text):
            seconds = sum(float(number) * _UNITS_S[unit] for number, unit in re.findall(_TERM, text))
        else:
            raise ValueError('Expected seconds, or a duration such as "500ms", "90s", "1h30m" or "7d"')
        if not 0 <= seconds <= MAX_DURATION_S:
            raise ValueError("Expected a duration between 0 and 100 years")
        return cls(seconds)
