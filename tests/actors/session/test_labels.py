import pytest

from actors.session.labels import opening_labels

NOTE = "<system-reminder>\nSign your commits.\n</system-reminder>\n"


@pytest.mark.parametrize(
    ("content", "title"),
    [
        ((NOTE, NOTE, "Fix the parser."), "Fix the parser."),
        (("<b>Why</b> is this bold?", "And this?"), "<b>Why</b> is this bold? And this?"),
        (("<p>All that there is.</p>",), "<p>All that there is.</p>"),
    ],
)
def test_a_title_is_the_users_own_words_if_there_are_any(content, title):
    assert opening_labels(content)["title"] == title
