import pytest

from actors.models.event_stream import EventStream

STREAM = "\ufeffdata: é\u2028\u2028!\n\n: keep-alive\nevent: error\ndata:a\nid: 1\ndata:b\n\n"


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_the_events_do_not_depend_on_where_the_bytes_are_cut(line_end):
    data = STREAM.replace("\n", line_end).encode()
    for size in range(1, len(data) + 1):
        stream = EventStream()
        events = [event for at in range(0, len(data), size) for event in stream.feed(data[at : at + size])]
        assert events == [(b"", "é\u2028\u2028!"), (b"error", "a\nb")]
