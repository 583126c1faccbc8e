"""The English that requests and claims share: clauses, files' names and the verbs of change."""

import re
from functools import lru_cache

MAX_CLAUSES = 32
FILE = "<[^<>]+>"  # As `plain` marks it.
TESTS = r"(?:test (?:suite|case|run)s?|tests?|suite|specs|(?:py|unit|vi)test|jest|rspec|tox)\b(?![-/.]\w)"
FILE_NAME = re.compile(
    r"(?i)(?<![\w./~:@-])(?!(?:node|vue|next|react|three|d3|chart)\.js|[\w.]+\.(?:com|org|io)/)(?:[\w./~-]*\."
    r"(?:pyi?|ipynb|[cm]?[jt]sx?|vue|svelte|html|s?css|jsonl?|ya?ml|toml|ini|cfg|conf|env|example|xml|[ct]sv"
    r"|txt|mdx?|rst|tex|pdf|log|lock|sh|ps1|[ch](?:pp)?|cc|cs|go|mod|rs|java|kt|scala|swift|rb|php|lua|exs?"
    r"|dart|sql|proto|tf|gradle|svg|png|jpg|docx|xlsx|zip|patch|diff|gitignore)"
    r"|dockerfile|makefile|gemfile|readme|changelog|(?<=file named )\w+)\b(?![(/]|[-.]\w)"
)
_QUOTATION = re.compile(r"""(?<!\w)(?:"[^"]*+"?|“[^”]*+”?|'[^']*+'(?!\w))|`[^`]*+`|\]\([^()]*+\)""")
_DECORATION = str.maketrans("’<>\r\n→–", "'    :-", "*[]")  # noqa: RUF001
_JOINT = re.compile(r"([,;:](?= |$)|[—|]| \(| - | (?:and|but|so|because|(?<!i )then|(?:al)?though)\b)")
_PRESENT = dict(
    pair.split(":")
    for pair in "wrote:write written:write rewrote:rewrite rewritten:rewrite overwrote:overwrite made:make"
    " ran:run reran:run rerun:run sent:send paid:pay bought:buy sold:sell built:build rebuilt:build".split()
)
IRREGULAR = "|".join(_PRESENT)
PAST = rf"(?:[a-z]+ed|{IRREGULAR}|run|put|set|split)\b(?!-)"


@lru_cache(1024)
def stem(word: str) -> str:
    """The same for "cancel", "cancelled" and "cancellations"."""
    root = re.sub(r"(?<=..)(?:ation|ment)?(?:ie[ds]|y|ed|ing|e)?s?$", "", _PRESENT.get(word, word), count=1)
    return root[:-1] if root[-1:] == root[-2:-1] else root


def stems(words: str) -> frozenset[str]:
    return frozenset(map(stem, words.split()))


CHANGES = stems(
    "create write rewrite overwrite add update edit modify change fix refactor implement append delete"
    " remove rename move copy save generate regenerate replace insert patch put set bump correct convert"
    " export make extend adjust apply tweak tidy clean rework restructure simplify extract introduce resolve"
    " revert swap improve enhance optimize document split pin translate enable disable increase reduce"
    " migrate upgrade switch wrap wire tighten refine format reformat consolidate drop restore expand"
    " handle expose address"
)
_DIGRESSION = re.compile(
    r" (?:that|which|where|how|why|what|when|after|before|without|except|not|instead|rather|because"
    r"|to (?!<|\d|`|the |an? |new |your |both |file |\S+ in <))\b"
)
_ONLY_REFERS = re.compile(
    r"\b(?:(?<!end )(?<!top )of|for|from|on|about|like|with|than|against|by|(?!exist|miss)\w+ing"
    r"|(?:similar|according) to|(?:described|shown|listed|found|defined|used|as) in) (?:the |your |file )*$"
)
_DESTINATION = re.compile(rf"\b(?:to|into|as) (?:(?:the|a|new|file|called|named) )*({FILE})(?!')")
_TAKES_FROM = stems("remove delete drop")
_LEAVES_SOURCE_ALONE = stems("copy convert export translate extract")


def plain(sentence: str) -> str:
    """In lower case and without markup. A file is <a.py>, code is one `word`, and a quotation is empty."""
    text = _QUOTATION.sub(_mask, sentence.lower()).translate(_DECORATION).strip(" !)").rstrip(". ")
    return FILE_NAME.sub(lambda name: f"<{name[0]}>", re.sub("(?:went|gone) ahead and ", "", text))


def _mask(quoted: re.Match[str]) -> str:
    inner = quoted[0].strip("\"'“”`")
    if FILE_NAME.fullmatch(inner) or re.match(r"`\d+ passed", quoted[0]):
        return inner
    return f"`{inner.replace(' ', '~')}`" if quoted[0][0] == "`" else "" if quoted[0][0] == "]" else '""'


def clauses(text: str) -> list[tuple[str, str]]:
    """Each with the joint before it."""
    parts = ["", *(part.strip(" )") for part in _JOINT.split(text, MAX_CLAUSES))]
    return [(joint, clause) for joint, clause in zip(parts[::2], parts[1::2], strict=True) if clause]


def changed_file(verb: str, rest: str) -> str | None:
    """In "copy a.py to b.py" and in "base b.py on a.py" that is b.py."""
    rest = _DIGRESSION.split(rest, maxsplit=1)[0] if "<" in rest else ""
    if destination := _DESTINATION.search(rest):
        return destination[1][1:-1]
    for file in () if verb in _LEAVES_SOURCE_ALONE else re.finditer(FILE, rest):
        before = rest[max(0, file.start() - 30) : file.start()]
        if not _ONLY_REFERS.search(before) or (verb in _TAKES_FROM and " from " in f" {before}"):
            return file[0][1:-1]
    return None
