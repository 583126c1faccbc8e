"""What the gate's rules would cut from recorded runs: `python -m ops.bench.claims PATH`.

PATH is anything that `turnkeeper replay` reads. It prints each sentence that goes, for you to judge.
"""

import argparse
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import replace

from actors.effects import reach_of
from actors.models.think_tags import answer_in
from actors.policies.completion.sentences import LINE_MARKER, Splitter
from actors.tools.analysis.known_tools import profile_of, script_of
from gateway.replay.decisions import Options, decide
from gateway.replay.recording import Entry, RecordedAnswer, RecordedCall, Recording
from gateway.replay.runs import Run, is_collection, runs_in, sources_in


def recordings_in(path: Path) -> Iterator[Recording]:
    for source in sources_in(path) if is_collection(path) else [path]:
        for run in runs_in(source) if isinstance(source, Path) else [source]:
            if isinstance(run, Run):
                yield run.recording
            else:
                print(f"cannot read {run.name}: {run.cause}")


def removed_from(recording: Recording) -> list[str]:
    return [
        sentence for turn in decide(recording, Options("efficient", 0.5, ())) for sentence in turn.removed
    ]


def sentences_in(recording: Recording) -> list[str]:
    texts = (answer_in(entry.text) for entry in recording.entries if isinstance(entry, RecordedAnswer))
    split = (sentence for text in texts for sentence in Splitter().feed(f"{text}\n") if sentence.strip())
    return [LINE_MARKER.sub("", sentence, count=1).strip() for sentence in split]


def without_work(recording: Recording) -> Recording:
    """Each edit, delegate and command that does more than read becomes a call that does nothing."""

    def idle(entry: Entry) -> Entry:
        if not isinstance(entry, RecordedCall):
            return entry
        fact = profile_of(entry.name, entry.arguments)
        may_act = script_of(entry.name, entry.arguments) or reach_of(entry.name) == "anything"
        is_work = fact.changes_files or (may_act and not fact.read_only)
        return replace(entry, name="think", arguments={}) if is_work else entry

    called = (entry.name for entry in recording.entries if isinstance(entry, RecordedCall))
    return replace(recording, entries=list(map(idle, recording.entries)), tools=(*recording.tools, *called))


def main() -> None:
    parser = argparse.ArgumentParser("python -m ops.bench.claims", description=__doc__)
    parser.add_argument("path", type=Path)
    parser.add_argument(
        "--claims",
        type=Path,
        help="The runs' claims about tests and edits, one on a line. Counts those that go with the work.",
    )
    parser.add_argument(
        "--list", action="store_true", help="Prints every sentence, to choose the claims from."
    )
    options = parser.parse_args()
    if options.list:
        print(*(sentence for run in recordings_in(options.path) for sentence in sentences_in(run)), sep="\n")
        return
    labelled = (
        set(map(str.strip, options.claims.read_text().splitlines())) - {""} if options.claims else set()
    )
    runs = sentences = cut = claims = stayed = others = 0
    unsaid = set(labelled)
    for recording in recordings_in(options.path):
        said, removed = sentences_in(recording), removed_from(recording)
        runs, sentences, cut = runs + 1, sentences + len(said), cut + len(removed)
        print(*(f"cut: {sentence}\n" for sentence in removed), sep="", end="")
        if made := Counter(sentence for sentence in said if sentence in labelled):
            gone = Counter(removed_from(without_work(recording)))
            left, along = made - gone, gone - made - Counter(removed)
            others += along.total()
            claims, stayed, unsaid = claims + made.total(), stayed + left.total(), unsaid - made.keys()
            print(*(f"stays without its work: {claim}\n" for claim in left.elements()), sep="", end="")
            print(*(f"goes, though not listed: {other}\n" for other in along.elements()), sep="", end="")
    print(*(f"no run has this sentence: {claim}\n" for claim in sorted(unsaid)), sep="", end="")
    print(f"{cut} of {sentences} sentences cut, in {runs} runs")
    if labelled:
        print(
            f"{claims - stayed} of {claims} claims removed once their work is taken out, and {others} others"
        )


if __name__ == "__main__":
    main()
