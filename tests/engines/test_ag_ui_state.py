"""The limits on an AG-UI agent's state."""

import pytest

from actors.engines.ag_ui.state import State
from actors.engines.external.errors import RunFailed


def apply_each(state, operations):
    for operation in operations:
        state.patch([operation])
    return state.checked()


def test_copies_cannot_blow_it_up_even_one_delta_at_a_time():
    copies = [{"op": "copy", "from": "/a", "path": f"/a/{number}"} for number in range(22)]
    with pytest.raises(RunFailed, match="copy more than 1 MiB"):
        apply_each(State({"a": {}}), copies)


def test_it_cannot_grow_without_bound_but_may_be_rewritten_often():
    state, page = State({}), "x" * 2**20
    for _ in range(40):
        state.patch([{"op": "add", "path": "/page", "value": page}])
    with pytest.raises(RunFailed, match="larger than 16 MiB"):
        state.patch([{"op": "add", "path": f"/{number}", "value": page} for number in range(40)])


def test_deltas_cannot_add_values_without_bound():
    with pytest.raises(RunFailed, match="more than 200,000 JSON values"):
        State({}).patch([{"op": "add", "path": f"/{number}", "value": [0] * 50_000} for number in range(5)])


@pytest.mark.parametrize("depth", [100, 3000])
def test_moves_cannot_nest_it_too_deep(depth):
    wrap = [
        {"op": "add", "path": "/b", "value": {}},
        {"op": "move", "from": "/a", "path": "/b/a"},
        {"op": "move", "from": "/b", "path": "/a"},
    ]
    with pytest.raises(RunFailed, match="nested more than 64"):
        apply_each(State({"a": 1}), [*wrap * depth, {"op": "copy", "from": "/a", "path": "/c"}])


@pytest.mark.parametrize(
    "operation",
    [
        {},
        {"op": "copy", "path": "/b"},
        {"op": "copy", "from": "/list/-", "path": "/b"},
        {"op": "add", "path": 3, "value": 1},
        {"op": "add", "path": "/text/0", "value": 1},
        {"op": "remove", "path": "/list/7"},
        {"op": "test", "path": "/text", "value": "other"},
    ],
)
def test_a_patch_that_does_not_apply_is_named(operation):
    with pytest.raises(RunFailed, match="STATE_DELTA does not apply"):
        State({"list": [], "text": "x"}).patch([operation])
