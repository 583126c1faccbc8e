"""A plain install, which is played by a Python that cannot import what the extras bring."""

import json

import pytest

from actors.files.reading import DOCUMENTS
from gateway.wiring import LEAVES

EXTRAS = [DOCUMENTS, *(extra for leaf in LEAVES for extra in leaf.extras)]


@pytest.fixture
def plain(tmp_path):
    """Its environment."""
    missing = [module for extra in EXTRAS for module in extra.modules]
    (folder := tmp_path / "plain").mkdir()
    (folder / "sitecustomize.py").write_text(f"import sys; sys.modules |= dict.fromkeys({missing})")
    return {"PYTHONPATH": str(folder)}


def test_doctor_names_each_missing_extra_and_fails_only_for_one_that_is_used(daemons, model, plain):
    model.always_answer()
    daemon = daemons({"agents.skilled.model": "main", "agents.skilled.skills": "."})
    result = daemon.command("doctor", "--json", env=plain, fresh=True)
    checks = {check["subject"]: check for check in json.loads(result.stdout)["checks"]}
    for extra in EXTRAS:
        assert f"pip install '.[{extra.name}]'" in checks[f"extra {extra.name}"]["detail"]
    assert [subject for subject, check in checks.items() if not check["ok"]] == ["agent skilled"]
    assert "skills: reading skills needs the extra 'skills'" in checks["agent skilled"]["detail"]
