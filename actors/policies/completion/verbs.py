"""Sorts past-tense verbs by the evidence that they need, and rewrites roundabout ways to use one."""

import re

from actors.policies.completion.commands import LINTERS, Work

CHANGED = (
    "created|wrote|written|rewrote|rewritten|added|updated|edited|modified|changed|fixed|refactored|saved"
    "|implemented|appended|deleted|removed|renamed|moved|copied|generated|regenerated|replaced|inserted"
    "|patched|bumped|corrected|converted|exported|overwrote|overwritten|extended|adjusted|made|applied"
    "|reverted|resolved|repaired|cleaned up|formatted|reformatted|tweaked|dropped|restored|stored|set up"
    "|set|put|split|simplified|extracted|configured|migrated|touched|addressed|placed"
    "|reworked|restructured|reorgani[sz]ed|swapped|scaffolded|wired up|commented out|uncommented|tidied"
)
ACHIEVED = (
    "installed|reinstalled|uninstalled|committed|pushed|deployed|merged|published|restarted|sent|emailed"
    "|uploaded|downloaded|cloned|upgraded|booked|refunded|scheduled|submitted|posted"
    "|rebased|stashed|cherry-picked|redeployed|rebooted|notified|rolled back|backed up|spun up"
)
RAN = "(?:re-?)?(?:ran|run|executed)|launched|invoked|kicked off"
TRIED = "(?:re-?|smoke-)?tested|verified|validated|confirmed|double-checked"
READ = "read|opened|inspected|examined|reviewed|checked|looked (?:at|through|into)|searched"
BUILT = "(?:re)?built|(?:re)?compiled|linted"
VERB = rf"(?:{CHANGED}|{ACHIEVED}|{RAN}|{TRIED}|{READ}|{BUILT})"

_WORK_IN: dict[Work, str] = {
    "install": "(?:re|un)?install",
    "lint": rf"lint|formatter|type.?check|type (?:err|warn)|(?:{LINTERS})\b",
    "build": "(?:re)?(?:buil[dt]|compil)",
    "commit": "commit|amend",
    "push": "(?:force-)?push",
    "merge": "merge|rebase|cherry-pick",
    "git": "stash|clone|branch",
    "restart": "restart|reboot",
    "ship": r"(?:re)?deploy|publish|ci\b",
    "migrate": "migration",
    "send": "sent|e-?mail|upload|refund|book|pull request|pr$",
}

ANY_PAST = (
    r"(?:(?!embed|shred)[a-z-]{2,30}[a-df-z]ed|threw|thrown|tore|torn|swept|hid|hidden|stuck|redid|redone"
    r"|undid|undone|froze|frozen|hit(?= the (?:\S+ )?(?:endpoint|api|url))|shrank|shrunk|sped|(?:broke"
    r"|broken|cut|shut)(?= (?:up|out"
    r"|down) (?!how|what))"
    r"|(?:re)?built)"
)
INVESTIGATED = re.compile(
    r"(?:re-?)?(?:scann|skimm|grepp|pars|load|view|brows|explor|investigat|studi|audit|diagnos|debugg|locat"
    r"|pinpoint|narrow|isolat|track|determin|discover|detect|count|measur|profil|benchmark|reproduc|exercis"
    r"|consult|cross-check|cross-referenc|spot-check|sanity-check|type-?check|diff|queri|fetch|retriev|access"
    r"|print|dump|tail|stepp|scroll|comb|glanc|peek|prob|evaluat|assess|visit|import|process|calculat"
    r"|comput|tim)ed"
)
"""These need a call, but no change."""
THOUGHT_OR_SPEECH = re.compile(
    r"(?:mis|over|under|re-?)?(?:assum|notic|spott|realiz|realis|consider|wonder|imagin|expect|suspect|guess"
    r"|believ|learn|remember|recall|recogni[sz]|identifi|interpret|look|miss|confus|mix|decid|pick|opt|prefer"
    r"|want|need|hop|plann|intend|tri|attempt|fail|start|stopp|skipp|avoid|ignor|lik|lov"
    r"|enjoy|appreciat|focus"
    r"|mention|not|ask|answer|explain|describ|discuss|cover|suggest|recommend|propos|outlin|list|summari[sz]"
    r"|show|shar|provid|offer|includ|quot|referenc|referr|stat|call|nam|us|bas|follow|receiv|talk|walk|work"
    r"|highlight|flagg|point|sketch|draft|design|estimat|compar|analy[sz]|help|promis|claim|report|present"
    r"|treat|rank|translat|paraphras|phras|word|illustrat|demonstrat|encounter|observ"
    r"|deriv|inferr|omitt|find|trac"
    r"|conclud|reason|figur|gather|sens|doubt|worri|fear|judg|deem|favou?r|settl|lean|select|approach|clarifi"
    r"|emphasi[sz]|stress|warn|advis|argu|request|invent|hallucinat|fabricat|spok|jump|wait|paus|finish"
    r"|continu|happen|seem|struggl|hesitat|refus|declin|preserv|retain|model|modell|mirror|match|reli|aim"
    r"|defin|group|bold|italici[sz]|label|labell|number|categori[sz]|classifi|express)ed"
)

_PAST_OF = {"write": "wrote", "rewrite": "rewrote", "send": "sent", "make": "made", "build": "built"}
_PAST_OF |= {"run": "ran", "rerun": "reran", "re-run": "reran", "runn": "ran", "rerunn": "reran"}
_LEADS_TO_GERUND = re.compile(
    r"\b(?:(?:took|taken) the liberty of|ended up|wound up|(?:started|began|begun) by|got a?round to"
    r"|(?:finished|followed) (?:up )?by) (\w+ing)\b"
)
_IDIOMS = [
    (re.compile(idiom), plain)
    for idiom, plain in (
        (r"\b(?:got(?:ten)? rid of|(?:took|taken|ripped|stripped) out)\b", "removed"),
        (r"\b(?:(?:took|taken) care of|dealt with|sorted out)\b", "fixed"),
        (r"\b(?:got|gotten) ((?:\S+ ){1,4}?)(?:working|to work)\b", r"fixed \1"),
        (r"\bbrought ((?:\S+ ){1,4}?)(?:up to date|in line)\b", r"updated \1"),
        (r"\bleft (?=an? (?:\w+ )?(?:todo|comment|note) in )", "added "),
        (r"\b(?:took|taken|had) (?:an?|another) (?:\w+ )?look\b", "looked"),
        (r"\b(?:gave|given) ((?:\S+ ){1,4}?)(?:an?|another) (?:\w+ )?(?:run|spin)\b", r"ran \1"),
        (r"\b(?:gave|given) ((?:\S+ ){1,4}?)an? (?:\w+ )?(?:cleanup|overhaul|rewrite)\b", r"edited \1"),
        (r"\b(?:did|done|performed) (?=an? (?:\w+ )?test run\b)", "ran "),
        (r"\b(?:went|gone|dug) (?:through|into)\b", "looked through"),
    )
]


def plainly(clause: str) -> str:
    """Turns "I ended up renaming it" into "I renamed it", and "I got rid of it" into "I removed it"."""
    for idiom, plain in _IDIOMS:
        clause = idiom.sub(plain, clause)
    return _LEADS_TO_GERUND.sub(lambda phrase: past(phrase[1]), clause).rstrip()


def work_named_in(words: str) -> Work | None:
    return next((work for work, stem in _WORK_IN.items() if re.search(rf"\b(?:{stem})", words)), None)


def past(verb: str) -> str:
    """Of an infinitive or a gerund."""
    stem = verb.removesuffix("ing")
    for base in (stem, f"{stem}e", stem[:-1]):
        for past in (_PAST_OF.get(base, base), f"{base}ed", f"{base}{base[-1:]}ed", f"{base[:-1]}ied"):
            if re.fullmatch(VERB, past):
                return past
    return f"{stem.removesuffix('e')}ed"
