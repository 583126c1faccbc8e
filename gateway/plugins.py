"""The Python API for an operator's own code. It is the only one that stays stable across releases."""

from actors.tools.context import Context
from actors.tools.python import read_only

__all__ = ["Context", "read_only"]
