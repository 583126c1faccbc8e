"""What the requests and responses of several routes share."""

from typing import Annotated

from msgspec import Meta, Struct

MAX_PAGE = 1000

Label = Annotated[str, Meta(min_length=1, max_length=200, pattern=r"^[^\x00-\x1f\x7f]*$(?!\n)")]
PageSize = Annotated[int, Meta(ge=1)]


class NamesQuery(Struct):
    after: str = ""
    limit: PageSize = 100


class Done(Struct):
    ok: bool = True
