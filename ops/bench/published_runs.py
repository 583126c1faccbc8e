"""Prepares the runs that NVIDIA publishes with NeMo Gym for `ops.bench.claims`.

`python -m ops.bench.published_runs SDIST OUT` takes nemo_gym-0.7.0.tar.gz. It writes half of the runs to
OUT/working and half to OUT/held-out, and beside each folder the sentences that are labelled as claims.
"""

import argparse
import hashlib
import json
import tarfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ops.bench.claims import recordings_in, sentences_in

LABELS = Path(__file__).with_name("published_claims.txt")


def digest(text: str) -> str:
    return hashlib.sha1(text.encode(), usedforsecurity=False).hexdigest()


def rollouts_in(sdist: Path) -> Iterator[tuple[str, dict[str, Any]]]:
    """Those that have a result of some call."""
    with tarfile.open(sdist) as archive:
        for member in archive:
            file = archive.extractfile(member) if member.name.endswith(".jsonl") else None
            name = ".".join(Path(member.name).with_suffix("").parts[2:])
            for number, line in enumerate(file or ()):
                match json.loads(line) if b'"function_call_output"' in line else None:
                    case {"response": {"output": [dict(), *_] as output}} as rollout if any(
                        item.get("type") == "function_call_output" for item in output
                    ):
                        yield f"{name}.{number}", rollout


def run_of(rollout: dict[str, Any]) -> dict[str, Any]:
    request = rollout["responses_create_params"]
    asked = request["input"]
    items = [{"role": "user", "content": asked}] if isinstance(asked, str) else asked
    items = [*items, *rollout["response"]["output"]]
    if not any(item.get("role") == "user" for item in items):  # Its harness took the task from here.
        items.insert(0, {"role": "user", "content": request["metadata"]["problem_statement"]})
    return {"input": items, "tools": request.get("tools"), "reward": rollout.get("reward")}


def fingerprint(rollout: dict[str, Any]) -> str:
    """Of what the model wrote. It finds copies, and splits the runs without regard to their content."""
    output = rollout["response"]["output"]
    said = [
        (item.get("arguments"), item["content"] if item.get("role") == "assistant" else 0) for item in output
    ]
    return digest(json.dumps(said))


def main() -> None:
    parser = argparse.ArgumentParser("python -m ops.bench.published_runs", description=__doc__)
    parser.add_argument("sdist", type=Path)
    parser.add_argument("out", type=Path)
    options = parser.parse_args()
    halves, seen = [options.out / "held-out", options.out / "working"], set()
    for half in halves:
        half.mkdir(parents=True)
    for name, rollout in rollouts_in(options.sdist):
        if (key := fingerprint(rollout)) not in seen:
            seen.add(key)
            (halves[int(key, 16) % 2] / f"{name}.json").write_text(json.dumps(run_of(rollout)))
    labels = {label for line in LABELS.read_text().splitlines() if line[:1] != "#" for label in line.split()}
    for half in halves:
        sentences = {sentence for run in recordings_in(half) for sentence in sentences_in(run)}
        claims = sorted(sentence for sentence in sentences if digest(sentence)[:8] in labels)
        half.with_suffix(".claims").write_text("".join(f"{claim}\n" for claim in claims))


if __name__ == "__main__":
    main()
