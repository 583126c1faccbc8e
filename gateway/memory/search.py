"""Finds notes by their words. SQLite's FTS5 stems and ranks them, in memory and on a thread."""

import json
import math
import re
import sqlite3
import unicodedata
from bisect import bisect_right
from collections.abc import Iterator
from contextlib import closing
from itertools import accumulate, chain

import trio

from gateway.memory.notebook import Note, notes_in

MAX_RESULTS = 20
MAX_WORDS = 24
MAX_RANKED, MAX_RANKED_WORDS, FEWEST_RANKED = 500, 8000, 100
_HAN = "\u3400-\u9fff\U00020000-\U0003134f"
_THAI_LAO_BURMESE_KHMER = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff"
_KANA_HANGUL = "\u3041-\u30ff\uac00-\ud7a3"
_UNSPACED = re.compile(f"[{_HAN}{_THAI_LAO_BURMESE_KHMER}{_KANA_HANGUL}]+")
_IDEOGRAPH = re.compile(f"[{_HAN}]")
_ACCENTS = re.compile("[\u0300-\u036f]")
_TOKENIZER = "porter unicode61 remove_diacritics 2 categories 'L* N* M*'"

_threads = trio.CapacityLimiter(2)


async def search(stored: bytes, query: str) -> list[Note]:
    return await trio.to_thread.run_sync(best_matches, stored, query, limiter=_threads)


def best_matches(stored: bytes, query: str) -> list[Note]:
    if not (words := _words(query)):
        return []
    notes = notes_in(stored)
    texts = json.dumps(dict(sorted(_shortlist(notes, words).items())), ensure_ascii=False)
    with closing(sqlite3.connect(":memory:")) as index:
        index.execute(f"""CREATE VIRTUAL TABLE notes USING fts5(text, content='', tokenize="{_TOKENIZER}")""")
        # One statement, during which other threads can run.
        index.execute("INSERT INTO notes (rowid, text) SELECT key + 0, value FROM json_each(?)", (texts,))
        found = index.execute(
            "SELECT rowid FROM notes WHERE notes MATCH ? ORDER BY rank, rowid LIMIT ?",
            (" OR ".join(term for word in words for term in _terms(word)), MAX_RESULTS),
        )
        return [notes[position] for (position,) in found]


def _shortlist(notes: list[Note], words: list[str]) -> dict[int, str]:
    """The texts to index, by position. That is what takes the time, so they have a bound."""
    chosen, size = dict[int, str](), 0
    others = range(len(notes)) if len(notes) <= MAX_RANKED else ()
    for position in chain(_likely(notes, words), others):
        if position not in chosen:
            chosen[position] = _spaced(notes[position].text)
            size += chosen[position].count(" ")
            if len(chosen) >= (MAX_RANKED if size < MAX_RANKED_WORDS else FEWEST_RANKED):
                break
    return chosen


def _likely(notes: list[Note], words: list[str]) -> Iterator[int]:
    """The positions of the notes that have the start of a word, for the rarest word first."""
    texts = [_folded(note.text) + "\n" for note in notes]
    whole, ends = "".join(texts), list(accumulate(map(len, texts)))
    starts = [word if word.isdigit() else _start(word, 3, 0.4) for word in words]
    starts += [word[0] for word in words if _IDEOGRAPH.match(word)]
    for start in sorted(filter(None, dict.fromkeys(map(_folded, starts))), key=whole.count):
        at = 0
        while (at := whole.find(start, at)) >= 0:
            yield (position := bisect_right(ends, at))
            at = ends[position]


def _words(query: str) -> list[str]:
    """Only letters, digits and marks are left, so none of it is FTS5's syntax."""
    letters = (one if unicodedata.category(one)[0] in "LNM" else " " for one in _spaced(query))
    return list(dict.fromkeys("".join(letters).split()))[:MAX_WORDS]


def _terms(word: str) -> list[str]:
    if _IDEOGRAPH.match(word) or (len(word) == 1 and _UNSPACED.match(word)):  # One character can be a word.
        return [f'"{word}"', f'"{word[0]}"*']
    if len(word) < 4 or word.isdigit():
        return [f'"{word}"']
    # The stemmer knows only English. For other languages, a word's start stands in for its stem.
    return [f'"{word}"', f'"{_start(word, 4, 0.6)}"*']


def _start(word: str, least: int, share: float) -> str:
    return word[: max(least, math.ceil(share * len(word)))]


def _folded(text: str) -> str:
    return (
        text.lower() if text.isascii() else _ACCENTS.sub("", unicodedata.normalize("NFKD", text.casefold()))
    )


def _spaced(text: str) -> str:
    """Where a script has no spaces, each character begins a word of two."""
    return text if text.isascii() else _UNSPACED.sub(_pairs, unicodedata.normalize("NFKC", text).casefold())


def _pairs(run: re.Match[str]) -> str:
    return f" {' '.join(map(str.__add__, run[0], run[0][1:] + ' '))} "
