"""What a turn has to say: its answer, its remarks beside tool calls, or silence."""

import re
from contextlib import aclosing

from actors.session.core.events import Event, ModelResponded, TurnEnded
from actors.session.log import SessionLog

_DECORATION = r"""[\s*_`~"'“”\u2018\u2019«».。!…#>\\-]*+"""
_MARKER = rf"[\[(<{{【]++{_DECORATION}(?i:silent)[\s*_`.\\]*+[\])>}}】]++|SILENT"
_LONGEST_SILENCE = 1000
_SILENCE = re.compile(rf"(?:```\w+\n)?{_DECORATION}(?:{_MARKER}){_DECORATION}")


def is_silence(text: str) -> bool:
    """Whether it is `[SILENT]` and no more, however that is dressed. The plain word "Silent" is an answer."""
    return len(text := text.strip()) <= _LONGEST_SILENCE and bool(_SILENCE.fullmatch(text))


def remark_in(event: Event) -> str:
    """What the model wrote beside its tool calls, or before it went on to a steer."""
    if isinstance(event, ModelResponded) and (event.calls or event.interim) and not event.withheld:
        return "" if is_silence(event.text) else event.text.strip()
    return ""


def ends_in_silence(ended: TurnEnded) -> bool:
    return ended.status == "completed" and is_silence(ended.text)


async def answer_with_remarks(log: SessionLog, ended: TurnEnded) -> str:
    texts = [ended.text]
    async with aclosing(log.before(ended.seq)) as newest_first:
        async for event in newest_first:
            if event.seq < ended.first_seq:
                break
            texts.append(remark_in(event))
    return "\n\n".join(filter(None, reversed(texts)))
