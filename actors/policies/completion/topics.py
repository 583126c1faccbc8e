"""Tells talk of software from talk of the answer's own text, where a change takes no tool."""

import re

from actors.policies.completion.commands import PROGRAMS
from actors.policies.completion.wording import FILE, Wording

_SOFTWARE = re.compile(
    rf"{FILE}|\w_\w|\b(?:refactor|implement|bump|patch|pinn|disabl|enabl|configur|wir|comment|hard-?cod"
    r"|inlin|mock|stubb|cach|migrat|hook|squash|deprecat|vendor|seed|dockeri[sz]|provision)ed\b"
    rf"|\b(?:(?!go\b|black\b)(?:{PROGRAMS})|api|argument|async|auth\w*|backend|branch|button|cache|caching"
    r"|callback|ci|cli|client|config\w*|cron|css|database|db|deadlock|debug|decorator|dependenc(?:y|ie)"
    r"|endpoint|env|exception|flag|frontend|hash\w*|header|hook|html|http|index|json|leak|lint|log level"
    r"|loop|merge conflict|module|null|off-by-1|package|pagination|parameter|pool|port|quer(?:y|ie)"
    r"|race condition|refactor|regex|release|repo|retr(?:y|ie)|server|slack|sql|thread|timeout|token|ui|url"
    r"|app|build|commit|csv|deployment|executable|function|modal|node|calendar|secret|assertion|backup|job"
    r"|setting|docs|input|usage|validation|yaml|call site|reference|bug|script|test|handler|handling|helper"
    r"|component)e?s?\b"
)
_OWN_TEXT = re.compile(
    r"\b(?:paragraph|sentence|essay|letter|e-?mail|wording|grammar|tone|intro|conclusion|story|poem|recipe"
    r"|explanation|answer|response|reply|recommendation|suggestion|advice|plan|summary|question|equation"
    r"|formula|mind|opinion|view|assumption|mistake|note|point|list|thought|idea|option|step)s?\b"
)


def is_about_software(words: str, wording: Wording) -> bool:
    return wording.has_code or bool(_SOFTWARE.search(words))


def is_own_text(thing: str) -> bool:
    return bool(_OWN_TEXT.search(thing))
