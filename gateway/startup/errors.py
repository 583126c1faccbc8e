"""How a start can fail."""


class CannotStart(Exception):
    """The message tells the operator what to mend."""
