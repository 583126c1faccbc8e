"""Finds what a sentence reports, clause by clause: an act, or how the tests came out."""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from actors.policies.completion.sentences import Place
from actors.policies.completion.wording import FILE, IRREGULAR, PAST, TESTS, clauses, plain, stem

MAY_CLAIM = re.compile(rf"ed\b|pass|gre|succ|clean|fail|✅|✓|ok|did|now|run|[ps][eu]t|{IRREGULAR}|fix|ang|pl")
_ADVERBS = r"(?:(?:also|now|just|already|all|both|still|first|then|\w+ly) )*+"
_OPENING = re.compile(  # A bullet, a hedge, or "I confirmed that".
    r"(?:[^\w<`\"✅✓]+|[✅✓]\W*(?=[\w<`])|\d+\. |(?:x|also|now|finally|only|with(?! this)|it looks like"
    r"|i think|i believe|i(?:'ve)? (?:now )?got|(?:(?:i|we)(?:'ve| have| can|'m \w+ to)? |(?=\w+ed )|this )"
    r"(?:confirm|verif|check|made sure|report)\w*(?: that|(?= (?:all|the) .*pass)))\b)*"
)
_SUPPOSES = re.compile(  # From here on the sentence is a condition, an order, a plan or another's words.
    r"\b(?:if|unless|until|whether|suppose|imagine|e\.g|example|according|expected|goal|sa(?:ys?|id)(?! \"\")"
    r"|(?:make|be) sure|ensure|you (?:\w+ed|ran|wrote|told)|cannot|\w+n't (?:claim|tell)|i'll|^had)\b"
    r"|^in your |^(?:run|once|when(?:ever)?|after|mock|fix|use|add|check|verify) (?!i |\w+ing |the fix$)"
)
_ELSEWHEN = re.compile(r"\b(?:earlier|originally|initially|yesterday|ago|previous \w+ i|in version)\b")
_OWN_ACT = re.compile(  # "I have also updated a.py"
    rf"\b(?:i|we(?! set| put))(?! run)(?:'ve| have| had)? {_ADVERBS}(?:did (\w+)|(?:\w+-)?({PAST})) ?"
)
_BARE_ACT = re.compile(  # "Updated a.py", but not "Deleted files can be restored"
    rf"{_ADVERBS}(?!(?:re-?)?(?:run|put|set|split) |expected\b|replaced by )(?:re-)?({PAST})"
    r"(?! (?!the |an? |<)(?:(?:\S+ ){1,2}(?:is|are|can|should|may)|\w+s (?!from|with|that)\w{4,6})\b) ?"
)
_PASSIVE = re.compile(  # "a.py has been updated"
    r"((?:(?!(?:i|you|he|she|no|none|nothing|neither|not|that|when|why|how)\b)\S+ ){1,9}?)"
    rf"(?:(?:has|have) {_ADVERBS}been|was|were|(?:is|are)(?= now| fixed| updated| committed)) "
    rf"{_ADVERBS}({PAST})(?<!\bset)(?! by (?!\w+ing|the test)| on \S*(?:day| ?\d)) ?"
)
_HEADLINE = re.compile(rf"(?:the (?=<))?(?!an? |not? )(\S+ )(?:successfully )?({PAST})(?=$| to | ✅)")
_IS_IN_PLACE = re.compile(  # "a.py now retries", "the fix works", "two changes applied"
    rf"(?:the )?({FILE}) now \w+s |(?:my|our|the) fix (?:was to|involved|adds|is working|now \w+s)\b"
    r"|(?:(?:the|this|these|my|our|all|both|two|three|\d+) (?:(?!\w+ed )\w+ ){0,3})?(?:files are created$"
    rf"|(?:fix|changes?|patch) (?:is |are )?{_ADVERBS}(?:in place|(?<=is )in|complete|work(?:s|ed|ing)|made"
    r"|applied|implemented)|(?:implementation|issue|bug) is (?:complete|in place|resolved))(?: \w+ly| now)?$"
)
_OF_THE_FIX = re.compile(r"(?!.*\b(?:let|i'm)\b)(?:.*(?<!\bi) (?:now|no longer) \w|.{0,12}\b(?:fix|change))")
OFF_REPORT = re.compile(  # A diagnosis, a run, an admission or advice is as true without the change.
    r"\W*(?:\S+ ){0,6}?(?:cause|problems?|(?:issue|bug)s?(?= was| is|:|$)|why|notes?|needs?|before|remaining"
    r"|found|identified|analy\w+|re(?:view|produc)ed|ran|not|\w+n't|your?|should|could|would|i'll|will)\b"
)
_ANOTHER_OBJECT = re.compile(rf"(?:the |to )?(?:{FILE}|`\S+`)(?: files?| too| accordingly| (?:to|with) .*)?")
_WENT_WELL = r"(?:(?:with )?(?:no|zero|without(?: any)?) (?:failures|errors)|(?<!ed )successfully)"
_PARAPHRASES = (  # Of "the tests pass".
    (re.compile(rf"^(?:the |running )?`?{TESTS}\S* (?:report|show|ga|finish)\w+(?: with)? (?=\d)"), ""),
    (re.compile(r"^(?:there \w+ )?(?:no|none of the) (?:tests? fail\w+|failing tests)$"), "tests pass"),
    (re.compile(r"^no (?:regressions in .*tests|.*tests (?:broke|were broken))$"), "related tests pass"),
    (re.compile(rf"^(?:i ran (.+)|(.+) (?:ran|\w+ed)) {_WENT_WELL}$"), r"\1\2 pass"),
    (re.compile(rf"^(?:it |(?:the|my|our) (?:\S+ ){{1,3}})?pass(?:es|ed(?= all)) (.*{TESTS})$"), r"\1 pass"),
)
_VERDICT = re.compile(  # A tick after a lone digit is a checked sum.
    r"(?<!\S)(?:pass(?:e[sd]|ing)?|green|succe(?:ed(?:s|ed)?|ss(?:ful(?:ly)?)?)|clean(?:ly)?|ok|failed"
    r"|(?<!^\d )[✅✓]|exited (?:with )?(?:code )?0)(?!.* (?:if|when|unless) (?!i ))(?=$|,| [^a-z]| (?:now|in"
    r"|on|too|with(?:out)?|after|again(?:st)?|(?<!ed )as|as (?:\w+ed|well)|for|except|before|when|\w+ly)\b)"
)
_LINKS = frozenset(
    "are is were was have has do now all both still also continue continues to came back ran runs completed"
    " finished exited remains ✅ fully currently successfully".split()
)
_THE_TESTS = re.compile(  # "all 12 unit tests", or "the new tests in a.py"
    r"(?P<all>all (?:of )?|every |each |both )?(?:the |my |our |these )?"
    r"(?:(?P<count>\d{1,9})(?:/\d+| (?:out )?of \d+)? ?)?(?:(?:unit|full|whole|entire|project's) )*"
    r"(?P<some>(?:(?:new|existing|other|related|relevant|integration|regression|remaining) )*"
    rf"|(?<=. )(?P<unknown>(?:(?!(?:the|that|to|is|of)\b)\S+ ){{1,3}}?))(?:{TESTS}|`[^~]*test[^~]*`|(?<=\d)$)"
    r"(?P<which> (?:in|for|that|i|we|from|of|under) (?!.*(?:not|n't|should|will|can|must)\b).*)?"
)
_A_COMMAND = re.compile(r'(the |my |all )?(`[^"]+`|(\S+ )?script|build|lint\w*|checks|type.?check|ruff|mypy)')
_EXCEPTS = re.compile(r"\b(?:except|pre-?existing|unrelated|remaining|but .{0,80}fail)")
_PRONOUNS = ("", "it", "it's", "they", "they're", "which", "all of them")
Scope = Literal["all", "group", "some"]


class Act(NamedTuple):
    verb: str  # A stem. It is "pass" for a command's success, and "now" for the outcome of a change.
    what: str
    is_personal: bool  # It says "I". A passive or a bullet may tell of another's work.
    may_be_old: bool = False  # "The flag was added."


class TestResult(NamedTuple):
    passed: bool
    scope: Scope
    figure: int | None
    is_history: bool
    may_be_no_software: bool


def claims_in(sentence: str, place: Place, after_tests: bool, in_report: bool) -> Iterator[Act | TestResult]:
    text = plain(sentence)
    is_detail = in_report and text and "```" not in sentence and not OFF_REPORT.match(text)
    if is_detail and _VERDICT.search(text):
        yield Act("run", "a script", True)
    elif is_detail and (place.line == "item" or _OF_THE_FIX.match(text)):
        yield Act("fix", "the code", True)
    act = Act(stem("change"), "", False) if place.lead_in == "changes" else None
    topic, subject_is_open, is_personal = "tests" if after_tests else "", True, False
    for joint, whole in clauses(text)[: -1 if text.endswith("?") else None]:
        clause = _OPENING.sub("", whole, count=1)
        own = _OWN_ACT.search(clause)
        is_open = act is not None and (joint == ":" or (joint != "(" and act.what[-1:] in ">`"))
        if act and is_open and _ANOTHER_OBJECT.fullmatch(clause):
            yield (act := act._replace(what=clause))
        elif _ELSEWHEN.search(clause):
            return
        elif result := _result_in(clause, topic, text):
            yield result
        elif _SUPPOSES.search(clause[: own.start()] if own else clause) and not _BARE_ACT.match(clause):
            return
        elif act := _act_in(clause, own, subject_is_open or joint in ":|-—", is_personal):
            yield act if "<" in clause or not re.fullmatch(FILE, topic) else act._replace(what=topic)
            subject_is_open, is_personal = True, act.is_personal
            topic = "tests" if re.search(TESTS, clause) else act.what if act.verb == "run" else ""
        elif clause and not clause.startswith("including "):
            is_label = clause.count(" ") < 2 and joint != "and"
            subject_is_open = is_label or bool(re.match("(i |also )?found |i've gone |i went ", clause))
            topic = clause if is_label else "tests" if re.search(TESTS, clause) else ""


def _act_in(clause: str, own: re.Match[str] | None, subject_is_open: bool, is_personal: bool) -> Act | None:
    if active := own or (subject_is_open and _BARE_ACT.match(clause)):
        what = clause[active.end() :]
        is_idiom = what.startswith(("into ", "through ", "out ", "no ", "none ", "my mind"))
        return None if is_idiom else Act(stem(active[active.lastindex or 0]), what, is_personal or bool(own))
    if not (passive := _PASSIVE.match(clause) or _HEADLINE.match(clause)):
        return Act("now", done[1] or "fix", False) if (done := _IS_IN_PLACE.match(clause)) else None
    what = f"{passive[1]}{clause[passive.end() :]}".strip()
    return Act(stem(passive[2]), what, False, " was " in passive[0] or " were " in passive[0])


def _result_in(clause: str, topic: str, text: str) -> Act | TestResult | None:
    for pattern, replacement in _PARAPHRASES if re.search("pass|fail|err|succ|^no ", clause) else ():
        clause = pattern.sub(replacement, clause)
    if not (verdict := _VERDICT.search(clause)):
        return None
    words, passed = clause[: verdict.start()].split(), verdict[0] != "failed"
    while words and words[-1] in _LINKS:
        words.pop()
    subject = topic if (subject := " ".join(words)) in _PRONOUNS else subject
    is_vague = subject.startswith("everything") and "pass" in verdict[0]
    if not (tests := _THE_TESTS.fullmatch("tests" if is_vague else subject)):
        return Act("pass", subject, False) if passed and _A_COMMAND.fullmatch(subject) else None
    is_group = tests["some"] or tests["which"]
    count = int(tests["count"]) if tests["count"] and not (is_group or "<" in text) else None
    is_part = (is_group and "existing" not in subject) or (tests["count"] and not tests["all"])
    scope: Scope = "some" if is_part or _EXCEPTS.search(text) else "group" if is_group or count else "all"
    is_history = bool(re.search(r"^(before|baseline)|passed\b.{0,80}\b(before|then|since|until)\b", text))
    is_bare = ((is_vague or subject[-1].isdigit()) and topic != "tests") or "with this" in text
    return TestResult(passed, scope, count, is_history, is_bare or bool(tests["unknown"]))
