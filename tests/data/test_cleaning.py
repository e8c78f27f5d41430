import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from recsys.core.errors import UserError
from recsys.data.cleaning import clean_text, clean_texts
from tests.data.helpers import (
    read_columns,
)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (" a<br />b<BR>c\r\nd\re ", "a\nb\nc\nd\ne"),
        ("&quot;caf&eacute;&#34; &amp;amp; &lt;3", '"café" & <3'),
        ("rock&registration &notes; R&B", "rock&registration &notes; R&B"),
        ("[[VIDEOID:55e6d]] Like my [[ASIN:B000000001 old one]].", "Like my old one."),
        ('See <a data-hook="link" href="/dp/B0?a=1&amp;b=2">this lid</a>', "See this lid"),
        ('<div id="video-block-R1" class="a"></div><input type="hidden" value="x.mp4">&nbsp;Loud', "Loud"),
        ("[[A song]] <smile> <a> <div>", "[[A song]] <smile> <a> <div>"),
        ("<b>20$</b> <!-- *sigh*  😀", "<b>20$</b> <!-- *sigh*  😀"),
    ],
)
def test_clean_text_removes_entities_and_markup(text, expected):
    assert clean_text(text) == expected


@settings(derandomize=True, max_examples=200, deadline=None, database=None)
@given(st.lists(st.sampled_from([*"&<>; \r\n\0é", "amp;", "lt;", "gt;", "#13;", "#38;", "nbsp;", "br", "<br />"])))
def test_clean_text_is_idempotent(tokens):
    cleaned = clean_text("".join(tokens))
    assert clean_text(cleaned) == cleaned
    assert clean_texts(pd.Series(["".join(tokens)])).tolist() == [cleaned]


@pytest.mark.parametrize("field", ["user_id", "item_id"])
@pytest.mark.parametrize(
    "ids",
    [
        ["1.234567890123456e+18", "1.234567890123457e+18"],
        [1.234567890123456e18, 2.234567890123456e18],
        ["1234567890123450000", "2234567890123450000"],
        np.array([123456789, 123456790], "float32"),
        ["9.78031E+12"],
    ],
    ids=["scientific", "float64", "excel", "float32", "spreadsheet"],
)
def test_ids_are_rejected_when_they_have_lost_digits(ids, field):
    with pytest.raises(UserError, match="a spreadsheet has rounded"):
        read_columns(**{field: ids})


def test_long_exact_ids_are_kept():
    ids = ["1234567890123456789", "1234567890123450000", "12e45"]
    assert read_columns(user_id=ids).table.user_id.tolist() == ids
