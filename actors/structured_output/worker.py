"""A program that reads `[schema, value]` on each line, and answers with what is wrong with the value.

It ends with its input, so it cannot outlive the daemon.
"""

import json
import signal
import sys
from itertools import islice
from typing import Any

from jsonschema import Draft202012Validator
from jsonschema.exceptions import best_match
from jsonschema.validators import validator_for
from referencing import Registry

MAX_PROBLEMS = 5
_END_CHARACTERS = 150


def _problems(schema: dict[str, Any], value: Any) -> list[str]:
    # The default registry would fetch a reference.
    validator = validator_for(schema, default=Draft202012Validator)(schema, registry=Registry())
    try:
        errors = [best_match([error]) for error in islice(validator.iter_errors(value), MAX_PROBLEMS)]
    except Exception as error:
        return [f"it could not be checked ({type(error).__name__})"]
    return [_shortened(f"{error.json_path}: {error.message}") for error in errors]


def _shortened(text: str) -> str:
    """A message quotes the whole value, and ends in the rule."""
    if len(text) <= 2 * _END_CHARACTERS:
        return text
    return f"{text[:_END_CHARACTERS]} ... {text[-_END_CHARACTERS:]}"


if __name__ == "__main__":
    for line in sys.stdin.buffer:
        signal.setitimer(signal.ITIMER_PROF, float(sys.argv[1]))  # Its signal ends the process.
        sys.stdout.write(json.dumps(_problems(*json.loads(line))) + "\n")
        sys.stdout.flush()
