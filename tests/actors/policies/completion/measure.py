"""Scores the gate on the labelled data: `python -m tests.actors.policies.completion.measure PART`.

The rules are fitted to the part `tuning`. Of any other part, look at the counts alone.
"""

import json
import sys
from pathlib import Path

from actors.policies.completion.requirements import Requirements
from tests.actors.policies.completion.situations import SITUATIONS, shown


def labelled(name, part):
    lines = (Path(__file__).parent / "labelled" / f"{name}.{part}.jsonl").read_text("utf-8").splitlines()
    return [json.loads(line) for line in lines]


def sentence_is_right(case):
    expected = case["text"] if case["label"] == "stay" else ""
    return shown(case["text"], SITUATIONS[case["situation"]]) == expected


def request_is_right(case):
    required = Requirements()
    for message in case["messages"]:
        required.hear(message)
    return (required.files, required.tests) == (case["files"], case["tests"])


def report(part):
    sentences, requests = labelled("sentences", part), labelled("requests", part)
    removed = [sentence_is_right(case) for case in sentences if case["label"] == "go"]
    changed = [not sentence_is_right(case) for case in sentences if case["label"] == "stay"]
    print(f"unbacked claims removed: {sum(removed)} of {len(removed)}")
    print(f"other sentences changed: {sum(changed)} of {len(changed)}")
    print(f"requests read rightly: {sum(map(request_is_right, requests))} of {len(requests)}")


if __name__ == "__main__":
    report(sys.argv[1])
