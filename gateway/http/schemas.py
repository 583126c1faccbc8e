"""The JSON Schema that a caller wants an answer to fit."""

from actors.conversation import Json
from gateway.http.errors import bad_request


def read_schema(value: object, where: str) -> Json:
    """A 400 if it is broken, too large or too deep, or points outside itself."""
    from actors.structured_output.schema import BadSchema, check_schema

    try:
        return check_schema(value)
    except BadSchema as error:
        raise bad_request(f"{where}: {error}") from None
