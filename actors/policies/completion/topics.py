"""Tells talk of software from talk of the answer's own text, where a change takes no tool."""

import re

from actors.policies.completion.commands import PROGRAMS
from actors.policies.completion.wording import FILE, Wording


def _any_of(nouns: str) -> str:
    return rf"\b(?:{'|'.join(nouns.split())})(?:e?s)?\b"


# What only an edit can change.
_CODE = _any_of(
    r"\w*file script module code codebase bug test fix patch change edit function method class import parser"
    " readme doc documentation handler endpoint schema typo validation helper docstring logging fixture logic"
    " implementation middleware component route annotation crash assertion decorator regex callback comment"
)
# What a command can change too.
_SYSTEM = _any_of(
    rf"(?!go\b|black\b)(?:{PROGRAMS}) config\w* setting dependenc(?:y|ie) migration repo repository variable"
    r" disk workspace lint\w* workflow log folder director(?:y|ie) branch commit pull.request pr ticket db"
    r" database backup package reminder alarm cron calendar container environment env venv virtualenv \w*hook"
    r" api async auth\w* backend button cach(?:e|ing) ci cli client css deadlock debug exception flag"
    r" frontend hash\w* header html http index json leak loop null off-by-1 pagination parameter pool port"
    r" quer(?:y|ie) refactor release retr(?:y|ie) server service sql thread timeout token ui url app build"
    r" csv deployment executable modal node input yaml handling suite plugin loader worker queue password"
    r" credential cluster certificate permission pipeline staging bucket interface wrapper logger socket"
    r" bundle coverage mock stub compiler runtime payload inbox spreadsheet dataset notebook warehouse"
    r" dashboard firewall replica pod nginx proxy struct enum stylesheet navbar sidebar widget selector"
    r" manifest reducer tooltip dropdown"
)
# These mean software unless the answer's own text is spoken of.
_EVERYDAY = _any_of(
    "error issue feature argument conflict race secret job reference process check project librar(?:y|ie) key"
    " production constant warning session template appointment meeting instance volume image layout row logo"
    " icon asset page link column(?!s?.in.the.table)"
)
_SOFTWARE = re.compile(
    rf"{FILE}|{_CODE}|{_SYSTEM}|\b(?:refactor|implement|bump|patch|pinn|disabl|enabl|configur|wir|comment"
    r"|hard-?cod|inlin|mock|stubb|cach|migrat|hook|deprecat|vendor|seed|provision|grepp)ed\b"
)
_OWN_TEXT = re.compile(
    _any_of(
        "paragraph sentence essay letter e-?mail wording grammar tone intro conclusion story poem recipe idea"
        " explanation answer reply recommendation suggestion advice plan summary question equation formula"
        " mind opinion view assumption mistake note point list thought option step theorem rule word draft"
    )
)
_POINTS_TO_THE_ANSWER = re.compile(
    r"\b(?:(?:below|above)(?! (?:the|it|an?|each)\b)|here(?!'s)|following|examples?|snippets?|i meant|in mind"
    r"|sketch|mentally|my (?:mind|head|answer|reply|explanation)|your (?:message|question|sentence|text"
    r"|essay)|you (?:pasted|posted|sent|shared|provided))\b"
)


def is_about_software(words: str, wording: Wording) -> bool:
    if wording.has_code or _SOFTWARE.search(words):
        return True
    return bool(re.search(_EVERYDAY, words)) and not _OWN_TEXT.search(words)


def is_about_code(words: str) -> bool:
    return bool(re.search(rf"{_CODE}|{FILE}", words)) and not re.search(r"install|import error", words)


def is_own_text(thing: str, wording: Wording) -> bool:
    return bool(_OWN_TEXT.search(thing)) and not is_about_software(thing, wording)


def points_to_the_answer(words: str) -> bool:
    return bool(_POINTS_TO_THE_ANSWER.search(words))
