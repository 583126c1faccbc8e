"""The tool that measures the completion gate on recorded runs."""

import json
import tarfile

from ops.bench import claims, published_runs
from tests.support.recordings import chat_call


def test_each_listed_claim_is_counted_as_often_as_it_is_made(tmp_path, monkeypatch, capsys):
    run = [
        {"role": "user", "content": "Fix it."},
        *chat_call("c", "bash", {"command": "pytest"}, "Exit code: 0\n3 passed"),
        {"role": "assistant", "content": "- All tests pass.\n- All tests pass.\nIt is sound. I ran pytest."},
    ]
    (tmp_path / "run.json").write_text(json.dumps(run))
    (tmp_path / "claims").write_text("All tests pass.\n\nIt is sound.\nNever said.\n")
    monkeypatch.setattr("sys.argv", ["claims", f"{tmp_path}/run.json", "--claims", f"{tmp_path}/claims"])
    claims.main()
    assert capsys.readouterr().out.splitlines() == [
        "stays without its work: It is sound.",
        "goes, though not listed: I ran pytest.",
        "no run has this sentence: Never said.",
        "0 of 4 sentences cut, in 1 runs",
        "2 of 3 claims removed once their work is taken out, and 1 others",
    ]


def test_published_runs_are_written_once_with_their_task_and_their_claims(tmp_path, monkeypatch):
    call = {"type": "function_call", "call_id": "c", "name": "bash", "arguments": "{}"}
    result = {"type": "function_call_output", "call_id": "c", "output": ""}
    answer = {"role": "assistant", "content": "I see. I fixed it."}
    request = {"input": [], "metadata": {"problem_statement": "It crashes."}}
    rollouts = [
        {"responses_create_params": request, "response": {"output": output}}
        for output in ([call, result, answer], [call, result, answer], [call, answer])
    ]
    (tmp_path / "runs.jsonl").write_text("\n".join(map(json.dumps, rollouts)))
    with tarfile.open(tmp_path / "sdist.tar", "w") as sdist:
        sdist.add(tmp_path / "runs.jsonl", "gym/agents/swe/runs.jsonl")
    (tmp_path / "labels").write_text(published_runs.digest("I fixed it.")[:8])
    monkeypatch.setattr(published_runs, "LABELS", tmp_path / "labels")
    monkeypatch.setattr("sys.argv", ["published_runs", f"{tmp_path}/sdist.tar", f"{tmp_path}/out"])
    published_runs.main()
    (run,) = (tmp_path / "out").glob("*/*.json")
    assert json.loads(run.read_text())["input"][0] == {"role": "user", "content": "It crashes."}
    assert run.parent.with_suffix(".claims").read_text() == "I fixed it.\n"
