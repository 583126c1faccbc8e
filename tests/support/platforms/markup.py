"""Reads each platform's markup into what a person would see, and whom it would notify."""

import html
import re
from dataclasses import dataclass, field

from markdown_it import MarkdownIt

URL = r"https?://[^\s<>]*[^\s<>.,:;!?\"')\]]"


@dataclass
class Reading:
    text: str = ""
    code: list = field(default_factory=list)
    bold: list = field(default_factory=list)
    links: list = field(default_factory=list)
    pings: list = field(default_factory=list)

    def add(self, text, *, code=False, bold=False, link=None):
        self.text += text
        self.code += [text] if code else []
        self.bold += [text] if bold else []
        self.links += [link] if link else []

    def new_line(self):
        if self.text and not self.text.endswith("\n"):
            self.text += "\n"


class BadMarkup(Exception):
    pass


# Telegram

TAGS = {"a": "text_link", "tg-spoiler": "spoiler", "span": "spoiler", "tg-emoji": "custom_emoji"}
TAGS |= {"b": "bold", "strong": "bold", "i": "italic", "em": "italic", "u": "underline", "ins": "underline"}
TAGS |= dict.fromkeys(["s", "strike", "del"], "strikethrough") | {t: t for t in ["code", "pre", "blockquote"]}
TAG = re.compile(r"""<(/?)([^\s>]*)((?:"[^"]*"|'[^']*'|[^>])*)(>?)""")
ATTRIBUTE = re.compile(r"""([\w-]+)\s*=\s*(?:"([^"]*)"|'([^']*)'|([\w.-]+))""")
DETECTED = {
    "url": URL,
    "mention": r"(?<![\w@/])@[A-Za-z0-9_]{3,32}(?!\w)",
    "bot_command": r"(?<![\w/<>])/[A-Za-z0-9_]{1,64}(?:@\w{3,32})?(?![\w/<>])",
}


def units(text):
    return len(text.encode("utf-16-le", "surrogatepass")) // 2


def covered(text, entity):
    start = 2 * entity["offset"]
    return text.encode("utf-16-le")[start : start + 2 * entity["length"]].decode("utf-16-le")


def parse_telegram_html(source):
    """The text and its entities."""
    text, entities, unclosed, position = "", [], [], 0
    for tag in TAG.finditer(source):
        text += _unescape_html(source[position : tag.start()])
        position, name = tag.end(), tag[2].lower()
        where = f"at byte offset {len(source[: tag.start()].encode())}"
        if not tag[4]:
            raise BadMarkup(f"Unclosed start tag {where}")
        if not tag[1]:
            given = {key: _unescape_html("".join(value)) for key, *value in ATTRIBUTE.findall(tag[3])}
            if name not in TAGS or (name == "span" and given.get("class") != "tg-spoiler"):
                raise BadMarkup(f'Unsupported start tag "{name}" {where}')
            entity = {"type": TAGS[name], "offset": units(text)}
            entity |= {"url": given.get("href", "")} if name == "a" else {}
            if not (name == "code" and unclosed and unclosed[-1][0] == "pre"):
                entities.append(entity)
            unclosed.append((name, entity))
        elif not unclosed:
            raise BadMarkup(f"Unexpected end tag {where}")
        else:
            expected, entity = unclosed.pop()
            if name not in ("", expected):
                raise BadMarkup(f'Unmatched end tag {where}, expected "</{expected}>", found "</{name}>"')
            entity["length"] = units(text) - entity["offset"]
    if unclosed:
        raise BadMarkup(f'Can\'t find end tag corresponding to start tag "{unclosed[-1][0]}"')
    return text + _unescape_html(source[position:]), [entity for entity in entities if entity["length"]]


def _unescape_html(text):
    return re.sub(r"&(?:lt|gt|amp|quot|#\d+|#x[\da-fA-F]+);", lambda found: html.unescape(found[0]), text)


def detect_entities(text, given=()):
    """The links, mentions and commands that Telegram finds by itself, outside code and links."""
    found = []
    for kind, pattern in DETECTED.items():
        taken = [e for e in [*given, *found] if e["type"] in ("code", "pre", "text_link", "url")]
        for match in re.finditer(pattern, text):
            start, end = units(text[: match.start()]), units(text[: match.end()])
            if not any(e["offset"] < end and start < e["offset"] + e["length"] for e in taken):
                found.append({"type": kind, "offset": start, "length": end - start})
    return sorted(found, key=lambda entity: entity["offset"])


def read_entities(text, entities):
    reading = Reading(text.strip())
    lists = {"pre": reading.code, "bold": reading.bold, "url": reading.links, "mention": reading.pings}
    for entity in sorted(entities, key=lambda entity: entity["offset"]):
        try:
            span = covered(text, entity)
        except UnicodeError:
            raise BadMarkup("Entity begins or ends in a middle of a UTF-16 symbol") from None
        if entity["offset"] < 0 or units(span) != entity["length"]:
            raise BadMarkup("Entity ends after the end of the text")
        if entity["type"] in lists:
            lists[entity["type"]].append(span)
        elif entity["type"] == "text_mention":
            reading.pings.append(str(entity["user"]["id"]))
        elif user := re.match(r"tg:(?://)?user/?\?id=(\d+)", entity.get("url", ""), re.I):
            reading.pings.append(user[1])
        elif entity.get("url"):
            reading.links.append(entity["url"])
    return reading


# Slack and Discord

MRKDWN = re.compile(
    r"```\n?(?P<block>(?s:.+?))\n?```|`(?P<literal>[^`\n]+)`"
    r"|<(?P<target>[a-z]+:[^\s<>|]+)(?:\|(?P<label>[^<>]*))?>"
    rf"|(?P<url>{URL})|(?<![\w*])\*(?P<bold>[^*\n]+)\*(?![\w*])"
    r"|(?<!\w)(?P<mark>[_~])(?P<styled>[^\n]+?)(?P=mark)(?!\w)|^(?:>|&gt;) ?",
    re.M,
)
DISCORD = re.compile(
    r"\\(?P<escaped>[^\dA-Za-z\s])|```(?:[\w+.#-]+\n)?\n*(?P<block>[^\n](?s:.*?))\n*```"
    r"|(?P<ticks>``?)(?P<literal>(?s:.*?)[^`])(?P=ticks)(?!`)"
    r"|\[(?P<label>(?:\\.|[^\]\\])+)\]\(<?(?P<target>https?://(?:\([^\s)]*\)|[^\s)>])+)>?\)"
    rf"|<(?P<quiet_url>https?://[^\s>]+)>|(?P<url>{URL})|\*\*(?P<bold>(?s:\\.|[^\\])+?)\*\*(?!\*)"
    r"|(?P<mark>__|~~|\|\||\*(?=\S)|\b_)(?P<styled>(?s:\\.|[^\\])+?)(?P=mark)(?<!\s\*)(?!(?<=[^_]_)\w)"
    r"|^(?:#{1,3}|-#|>|>>>) ",
    re.M,
)
COMMONMARK = MarkdownIt("commonmark", {"html": False}).enable(["strikethrough", "table"]).disable("text_join")


def _scan(pattern, source, reading, decode=str):
    position = 0
    for match in pattern.finditer(source):
        reading.add(decode(source[position : match.start()]))
        position, start = match.end(), len(reading.text)
        part = {name: text for name, text in match.groupdict().items() if text}
        url = part.get("target") or part.get("url") or part.get("quiet_url")
        if inner := part.get("bold") or part.get("styled") or part.get("label"):
            _scan(pattern, inner, reading, decode)
        else:
            shown = url or part.get("block") or part.get("literal") or part.get("escaped", "")
            reading.add(decode(shown), code="block" in part)
        reading.bold += [reading.text[start:]] if "bold" in part else []
        reading.links += [decode(url)] if url else []
    reading.add(decode(source[position:]))
    return reading


def read_discord(source):
    return _scan(DISCORD, source, Reading())


def unescape_slack(text):
    return text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")


def slack_pings(source, link_names=False):
    found = re.findall(r"<(?:!(here|channel|everyone|group)|(?:@|!subteam\^)(\w+))(?:\|[^>]*)?>", source)
    pings = [f"@{crowd}" if crowd else id for crowd, id in found]
    return pings + (re.findall(r"(?<![\w<|])@\w+", source) if link_names else [])


def read_mrkdwn(source, reading, link_names=False):
    # Slack finds control sequences before it formats, so backticks do not disarm them.
    reading.pings += slack_pings(source, link_names)
    _scan(MRKDWN, source, reading, unescape_slack)


def read_slack_markdown(source, reading):
    for block in COMMONMARK.parse(source):
        if block.type in ("fence", "code_block"):
            reading.new_line()
            reading.add(block.content.removesuffix("\n"), code=True)
        elif block.type == "inline":
            reading.new_line()
            _read_inline(block.children, reading)


def _read_inline(tokens, reading):
    bold_from, in_link = [], False
    for token in tokens:
        reading.add("\n" if token.type.endswith("break") else token.content)
        if token.type == "text":
            reading.pings += slack_pings(token.content)
            reading.links += [] if in_link else re.findall(URL, token.content)
        elif token.type == "strong_open":
            bold_from.append(len(reading.text))
        elif token.type == "strong_close":
            reading.bold.append(reading.text[bold_from.pop() :])
        elif token.type in ("link_open", "link_close", "image"):
            in_link = token.type == "link_open"
            reading.links += [url for key, url in token.attrs.items() if key in ("href", "src")]


def read_rich_text(element, reading):
    kind = element["type"]
    if "elements" in element:
        reading.new_line()
        start = len(reading.text)
        for child in element["elements"]:
            read_rich_text(child, reading)
        reading.code += [reading.text[start:]] if kind == "rich_text_preformatted" else []
    elif kind in ("text", "link"):
        if not (text := element.get("text") or element.get("url")):
            raise BadMarkup("must be more than 0 characters")
        reading.add(text, bold=element.get("style", {}).get("bold"), link=element.get("url"))
    elif kind in ("user", "usergroup", "broadcast"):
        reading.pings.append(f"@{element['range']}" if kind == "broadcast" else element[f"{kind}_id"])
    elif kind not in ("emoji", "channel", "date"):
        raise BadMarkup(f"unsupported type: {kind}")
