from actors.policies.completion.growing_set import GrowingSet


def test_no_value_sees_what_another_added():
    empty = GrowingSet()
    first = empty.union("a")
    second = first.union("bba")
    branch = first.union("c")
    assert [list(value) for value in (empty, first, second, branch)] == [[], ["a"], ["a", "b"], ["a", "c"]]
    assert "b" not in first
    assert "b" not in branch


def test_growing_does_not_copy():
    hashed = []

    class Item:
        def __hash__(self):
            hashed.append(self)
            return id(self)

    items = GrowingSet()
    for _ in range(1000):
        items = items.union([Item()])
    assert len(items) == 1000
    assert len(hashed) < 5000
