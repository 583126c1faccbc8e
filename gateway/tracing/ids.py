"""Ids follow from the record, so that a delegate on any node can name a parent that is not yet sent."""

import hashlib


def trace_id(turn: str) -> str:
    return hashlib.blake2b(turn.encode(), digest_size=16).hexdigest()


def span_id(turn: str, part: str = "") -> str:
    return hashlib.blake2b(f"{turn}/{part}".encode(), digest_size=8).hexdigest()


def tool_span_id(turn: str, started_seq: int) -> str:
    return span_id(turn, f"tool/{started_seq}")
