"""Sorts verbs by the evidence that they need. The class is open: a verb that is not listed is a change."""

import re
from typing import Literal

from actors.policies.completion.commands import LINTERS, Work

Kind = Literal["intent", "thought", "inquiry", "reading", "trial", "run", "errand", "edit", "unlisted"]

_FORMS = (
    "run ran run, write wrote written, send sent, make made, build built, read read, set set, put put,"
    "split split, cut cut, shut shut, hit hit, throw threw thrown, tear tore torn, sweep swept, spin spun,"
    "hide hid hidden, stick stuck, undo undid undone, redo redid redone, freeze froze frozen, speed sped,"
    "shrink shrank shrunk, break broke broken, bind bound, buy bought, pay paid, take took taken,"
    "free freed, give gave given, override overrode overridden"
)
_IRREGULAR = {past: base for base, *pasts in map(str.split, _FORMS.split(",")) for past in pasts}
PAST = (
    r"(?:(?!(?:embed|shred|un(?:chang|touch|test|us)ed)\b)[a-z-]{1,30}[a-df-z]ed"
    rf"|(?:re-?|over)?(?:{'|'.join(_IRREGULAR)}))(?![\w'-])"
)
"""Leaves out the irregular verbs that tell of no work, such as "thought" and "saw"."""

_VERBS: dict[Kind, str] = {
    "intent": "try attempt plan want intend hope need aim fail refuse decline hesitate struggle promise ask"
    " request suggest recommend propose offer advise decide mean get",
    "thought": "assume notice spot realize realise consider wonder imagine expect suspect guess believe learn"
    " remember recall recognize recognise identify interpret miss overlook confuse mix pick opt prefer ignore"
    " like love enjoy appreciate focus mention note answer explain describe discuss cover outline list show"
    " summarize summarise share provide include quote reference refer state call name use base follow receive"
    " talk walk work highlight flag point sketch draft design estimate compare analyze analyse help claim see"
    " report present treat rank translate paraphrase phrase word illustrate demonstrate encounter observe say"
    " derive infer omit find trace conclude reason figure gather sense doubt worry fear judge deem favor know"
    " favour settle lean select approach clarify emphasize emphasise stress warn argue invent hallucinate"
    " fabricate jump wait pause continue happen seem preserve retain model mirror match rely group bold think"
    " label number categorize classify express oversimplify overstate type pass take give understand gloss"
    " skip avoid stop start begin finish define remain stay reach uncover map establish tell",
    "inquiry": "grep parse load explore investigate study audit diagnose debug locate pinpoint narrow isolate"
    " track determine discover detect count measure reproduce exercise consult diff"
    " fetch retrieve access print tail step scroll comb glance peek probe evaluate assess visit process time"
    " calculate compute search hit",
    "reading": "read open inspect examine review check look scan skim view browse",
    "trial": "test verify validate confirm double-check sanity-check",
    "run": "run execute launch invoke trigger query profile benchmark curl ping pipe",
    "errand": "install commit push deploy merge publish restart send email upload download clone upgrade book"
    " refund schedule submit post rebase stash cherry-pick reboot notify spin cancel forward message invite"
    " buy pay reserve archive release ship build compile lint type-check typecheck stage squash reload flush",
    "edit": "create write overwrite add update edit modify change fix refactor save implement append delete"
    " remove rename move copy generate replace insert patch bump correct convert export extend adjust make"
    " apply revert resolve repair clean format tweak drop restore set put split simplify extract configure"
    " migrate address switch rework restructure swap wire raise increase lower reduce",
}

_WORK_IN: dict[Work, str] = {
    "install": "(?:re|un)?install",
    "lint": rf"lint|formatter|type.?check|type (?:err|warn)|static analysis|pre-commit|(?:{LINTERS})\b",
    "build": "(?:re)?(?:buil[dt]|compil)",
    "commit": "commit|amend|squash",
    "push": "(?:force-)?push",
    "merge": "merge|rebase|cherry-pick",
    "git": r"stash|clone|branch|staged|tag\b",
    "restart": "restart|reboot|reload",
    "ship": r"(?:re)?deploy|publish|ci\b|pipeline",
    "migrate": "migration",
    "send": r"sent\b|e-?mail|upload|refund|book|(?:pull|merge) request|pr\b|ticket",
}

_FEW_WORDS = r"((?:\S+ ){1,4}?)"
_PLAIN_WORDS = {
    r"got(?:ten)? rid of|(?:took|taken) out": "removed",
    r"(?:took|taken) care of|dealt with|sorted out": "fixed",
    rf"(?:got|gotten) {_FEW_WORDS}(?:working|to work|running|set up)": r"fixed \1",
    rf"brought {_FEW_WORDS}(?:up to date|in line)": r"updated \1",
    r"left(?= an? (?:\w+ )?(?:todo|comment|note) (?:in|on) )": "added",
    r"(?:took|taken|had) (?:an?|another) (?:\w+ )?look|(?:went|gone|dug) (?:through|into|over)": "read",
    r"listed(?= the (?:\w+ )?(?:directory|folder|contents))": "read",
    rf"(?:gave|given) {_FEW_WORDS}(?:an?|another) (?:\w+ )?(?:run|spin)": r"ran \1",
    rf"(?:gave|given) {_FEW_WORDS}an? (?:\w+ )?(?:cleanup|overhaul|rewrite)": r"edited \1",
    r"tried(?= (?:it|this|that|them) (?:on|with|against|out|locally))": "tested",
    r"connected to|logged in(?:to)?|called(?= (?:the|your) (?:\S+ )?(?:api|endpoint|service))": "queried",
    r"tagged(?= (?:the |a )?(?:release|commit|v\d))": "created a tag for",
    r"kicked off|ran was|(?:did|done|performed|finished with)(?= an? (?:\w+ ){0,2}run\b)": "ran",
    r"(?:did|done|finished|took|taken)(?= (?:the|an?) (?!liberty))": "completed",
    r"(?:started|stopped)(?= (?:the|your|an?) (?:\w+ )?(?:server|service|container|worker|app))": "toggled",
    r"(?:checked|made sure)(?=.* (?:works|runs)\b)": "verified",
    r"(?:broke|broken) down|made up|made sure": "explained",
    # These only lead to another verb, which is as much done as after "did".
    r"(?:managed|had|chose|opted|was able|were able|got a?round) to|used (?:\S+ ){1,3}to|did was": "did",
    r"(?:took|taken) the liberty of|(?:ended|wound) up|finished(?= \w+ing\b)": "did",
    r"(?:started|began|begun|finished|followed)(?: up)? by": "did",
}
_IDIOMS = [(re.compile(rf"\b(?:{idiom})\b"), plain) for idiom, plain in _PLAIN_WORDS.items()]


def plainly(clause: str) -> str:
    """Turns "I got rid of it" into "I removed it", and "I managed to fix it" into "I did fix it"."""
    for idiom, plain in _IDIOMS:
        clause = idiom.sub(plain, clause)
    return " ".join(clause.split())


def stem(verb: str) -> str:
    """The same for every form of a verb, though not always a word."""
    bare = re.sub(r"(?<=[^e])ed$|(?<=\w\w)(?<!^br)ing$|e$", "", _IRREGULAR.get(verb, verb))
    return re.sub(r"(\w)\1$", r"\1", re.sub(r"y$", "i", bare))


_KINDS = {stem(verb): kind for kind, verbs in _VERBS.items() for verb in verbs.split()}


def kind_of(verb: str) -> Kind:
    if kind := _KINDS.get(stem(verb)):
        return kind
    if verb.startswith("mis"):
        return "thought"
    # To rerun is to run, but to rename is not to name.
    kind = _KINDS.get(stem(re.sub(r"^(?:\w+-|re|un)", "", verb)), "unlisted")
    return "unlisted" if kind in ("intent", "thought") else kind


def work_named_in(words: str) -> Work | None:
    return next((work for work, name in _WORK_IN.items() if re.search(rf"\b(?:{name})", words)), None)
