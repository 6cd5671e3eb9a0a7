"""A comment holds the data's text as text, and fits into a pull request."""

import re

from hypothesis import example, given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from sidecheck.warehouse.compare import markdown
from sidecheck.warehouse.compare.comparison import (
    Comparison,
    Difference,
    DifferenceCause,
    DifferingSegment,
)

PIECES = [
    *("<img src=x>", "<!--", "[a](http://x.test)", "![a](b)", "www.x.test", "@team", "#12", "GH-1"),
    *("`", "```", "**", "_", "~~", "|", "$x$", ":smile:", "&amp;", "\\", "\n", "\r# ", "\u202e"),
    *("- ", "1. ", "    ", "---", "=", ">", "a", " ", "\ud800"),
]
READER = MarkdownIt("commonmark").enable(["table", "strikethrough"])


def comparison(text, differences=1, name="sales"):
    segment, cause = (
        DifferingSegment(text, text, 1, False),
        DifferenceCause("replaced", old=text, new=text),
    )
    found = [Difference("changed", text, 5, 0.5, cause=cause, segment=segment)] * differences
    return Comparison(name, text, text, differences=found, notes=[text], exposures=[text])


def structure(comment):
    kinds = []
    for token in READER.parse(comment):
        kinds += [token.type, *{child.type for child in token.children or ()}]
    return sorted(kinds)


@given(st.lists(st.sampled_from(PIECES), min_size=1, max_size=5).map("".join).filter(str.strip))
@example("".join(PIECES))
@example("---")
@example("1. a")
def test_no_text_becomes_markup_a_link_or_a_mention(text):
    comment = markdown.comment([comparison(text, name=text)])
    assert structure(comment) == structure(markdown.comment([comparison("plain")]))
    prose = comment.encode().decode().partition("If these differences")[0]
    assert not re.search(r"@\w|#\d|://|www\.|GH-\d|:smile:|\u202e|(?<!\\)\$", prose)


def test_what_has_no_room_is_named():
    many = [comparison("é" * 900, 40, f"model{number}") for number in range(300)]
    comment = markdown.comment([Comparison("steady"), *many], ["é" * 900] * 50)
    assert len(comment.encode()) < 65_536
    assert comment.startswith(f"{markdown.MARKER}\n### Sidecheck: 301 tables, 300 with differences")
    assert "#### model0: differs" in comment
    assert "There is no room here for model" in comment
    assert "The same: steady." in comment
