"""The tool that measures the completion gate on recorded runs."""

import json

from ops.bench import claims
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
