"""The names of the jobs that an agent has set in a session."""

import hashlib
import re

REMINDER = re.compile(r"chat-[0-9a-f]{20}-")
"""Matches any `reminders_prefix`."""


def reminders_prefix(session: str) -> str:
    return f"chat-{hashlib.blake2b(session.encode(), digest_size=10).hexdigest()}-"
