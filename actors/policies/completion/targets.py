"""Finds which of the files after a verb are the ones that it changes."""

import re

from actors.policies.completion.wording import FILE

_FILES = re.compile(f"{FILE}+")
_DIGRESSION = re.compile(
    r"\b(?:that|which|who|where|how|why|what|when|after|before|without|except|not|instead|rather"
    r"|to (?:read|use|load|import|call|match|parse|run|check|test|see|make|explain|show|point|handle"
    r"|process|analy[sz]e|print|list|fetch))\b"
)
_ONLY_REFERS = re.compile(
    r"\b(?:of|for|from|on|about|like|with|using|than|against|per|by|(?:similar|according|next) to|\w+ing"
    r"|(?:described|shown|listed|found|defined|used|as) in) (?:the |your |my |our )?(?:file )?$"
)
_DESTINATION = re.compile(rf"\b(?:to|into|as) (?:(?:the|a|new|file|called|named) )*({FILE}+)")
_CONTAINER = re.compile(rf"\bfrom (?:the )?({FILE}+)")
_HAS_DESTINATION = re.compile(
    r"add|append|cop|mov|renam|conver|sav|export|merg|extract|translat|insert|dump|port"
)
_HAS_CONTAINER = re.compile(r"remov|delet|drop|strip|prun|purg|eliminat")
_LEAVES_SOURCE_ALONE = re.compile(r"cop|conver|export|translat|extract")
_IS_PROSE = re.compile(r" (?:me )?an? (?:\w+ )?(?:list|example|explanation|overview|review) of ")
_REWORKS = re.compile(r"updat|chang|edit|modif|fix|replac|rewr|correct")


def changed_by(verb: str, rest: str) -> str:
    """The stand-ins of the changed files. In "copy a.py to b.py" and "base b.py on a.py" that is b.py."""
    if _IS_PROSE.match(rest) and not _DESTINATION.search(rest):
        return ""
    rest = _DIGRESSION.split(rest, maxsplit=1)[0]
    if _HAS_DESTINATION.match(verb) and (destination := _DESTINATION.search(rest)):
        return destination[1]
    if _HAS_CONTAINER.match(verb) and (container := _CONTAINER.search(rest)):
        return container[1]
    if _LEAVES_SOURCE_ALONE.match(verb) and not (
        re.match("conver|translat", verb) and re.search(f" in {FILE}", rest)
    ):
        return ""
    for files in _FILES.finditer(rest):
        before = rest[max(0, files.start() - 40) : files.start()]
        is_part_of_it = verb == "do the same" or (_REWORKS.match(verb) and before.endswith(" of "))
        if is_part_of_it or not _ONLY_REFERS.search(before.replace("existing ", "").replace("missing ", "")):
            return files[0]
    return ""
