"""What a job keeps of its past runs, whose sessions expire. It writes these records for others to read."""

from msgspec import Struct

LAST_RUN, LAST_REPORT = "last_run", "last_report"
"""The latest run that has ended, and the latest that said something."""
MAX_SAID_BYTES = 8000


class PastRun(Struct, frozen=True):
    ended_at: str
    status: str
    said: str
