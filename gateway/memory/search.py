"""Finds notes by their words. SQLite's FTS5 stems and ranks them, in memory and on a thread."""

import functools
import json
import math
import re
import sqlite3
import unicodedata

import trio

from gateway.memory.notebook import Note, notes_in

MAX_RESULTS = 20
MAX_TERMS = 64
_INDEXES_KEPT = 8
_SHORTEST_STEM = 4
_STEM_SHARE = 0.6
_HAN = "\u3400-\u9fff\U00020000-\U0003134f"
_THAI_LAO_BURMESE_KHMER = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff"
_KANA_HANGUL = "\u3041-\u30ff\uac00-\ud7a3"
_UNSPACED = re.compile(f"[{_HAN}{_THAI_LAO_BURMESE_KHMER}{_KANA_HANGUL}]+")
_IDEOGRAPH = re.compile(f"[{_HAN}]")
_TOKENIZER = "porter unicode61 remove_diacritics 2 categories 'L* N* M*'"

_threads = trio.CapacityLimiter(2)


async def search(stored: bytes, query: str) -> list[Note]:
    return await trio.to_thread.run_sync(best_matches, stored, query, limiter=_threads)


def best_matches(stored: bytes, query: str) -> list[Note]:
    if not (terms := list(dict.fromkeys(_terms(query)))[:MAX_TERMS]):
        return []
    notes, index = _indexed(stored)
    found = index.execute(
        "SELECT rowid FROM notes WHERE notes MATCH ? ORDER BY rank, rowid LIMIT ?",
        (" OR ".join(terms), MAX_RESULTS),
    )
    return [notes[position] for (position,) in found]


@functools.lru_cache(_INDEXES_KEPT)
def _indexed(stored: bytes) -> tuple[list[Note], sqlite3.Connection]:
    notes = notes_in(stored)
    index = sqlite3.connect(":memory:", check_same_thread=False, cached_statements=0, isolation_level=None)
    index.execute(f"""CREATE VIRTUAL TABLE notes USING fts5(text, content='', tokenize="{_TOKENIZER}")""")
    # One statement, during which other threads can run.
    texts = json.dumps([_spaced(note.text) for note in notes], ensure_ascii=False)
    index.execute("INSERT INTO notes (rowid, text) SELECT key, value FROM json_each(?)", (texts,))
    return notes, index


def _spaced(text: str) -> str:
    """Where a script has no spaces, each character begins a word of two."""
    if text.isascii():
        return text
    return _UNSPACED.sub(_pairs, unicodedata.normalize("NFKC", text).casefold())


def _pairs(run: re.Match[str]) -> str:
    return f" {' '.join(map(str.__add__, run[0], run[0][1:] + ' '))} "


def _terms(query: str) -> list[str]:
    """Only letters, digits and marks are left, so none of it is FTS5's syntax."""
    letters = (one if unicodedata.category(one)[0] in "LNM" else " " for one in _spaced(query))
    words, terms = "".join(letters).split(), []
    for word in words:
        terms.append(f'"{word}"')
        if _IDEOGRAPH.match(word) or (len(words) == 1 and len(word) == 1):  # It can be a word by itself.
            terms.append(f'"{word[0]}"*')
        if len(word) >= _SHORTEST_STEM:  # The stemmer knows only English. This stands in for the others.
            terms.append(f'"{word[: max(_SHORTEST_STEM, math.ceil(_STEM_SHARE * len(word)))]}"*')
    return terms
