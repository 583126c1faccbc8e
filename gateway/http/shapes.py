"""What the requests and responses of several routes share."""

from collections.abc import Awaitable, Callable
from typing import Annotated

from msgspec import Meta, Struct

from actors.conversation import Json
from actors.session.log import END
from gateway.http.call import Call

MAX_PAGE = 1000

_ONE_LINE = r"^[^\x00-\x1f\x7f]*$(?!\n)"
Label = Annotated[str, Meta(min_length=1, max_length=200, pattern=_ONE_LINE)]
LabelOrEmpty = Annotated[str, Meta(max_length=200, pattern=_ONE_LINE)]
PageSize = Annotated[int, Meta(ge=1)]
Position = Annotated[int, Meta(ge=0, le=END)]


class NamesQuery(Struct):
    after: str = ""
    limit: PageSize = 100


class Done(Struct):
    ok: bool = True


class Transcript(Struct):
    messages: list[Json]
    next: int | None


ReadTranscript = Callable[[Call, int, int], Awaitable[Transcript]]
"""Given a position and a number: about that many of the messages before it, in one format."""
