"""Columns are selected by content as well as by name."""

import re
import shlex

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from recsys.cli.messages import format_cli_message
from recsys.cli.parser import build_parser
from recsys.core.errors import UserError
from recsys.data.readers.columns.mapping import AmbiguousColumnsError
from recsys.data.readers.reviews import read_preview, read_reviews
from tests.data.helpers import build_ones_frame, catch_error
from tests.data.readers.exports import (
    EXPORTS,
    FIRST_NAMES,
    LAST_NAMES,
    ROW_COUNT,
    SUBJECTS,
    build_export,
    generate_cells,
)


def parse_cli_suggestion(error):
    """Return the `columns` that the CLI gets if the first --columns value of its message is pasted into a shell."""
    suggestion = re.search(
        r"--columns ('.*?'(?:\"'\"'.*?')*|\S+)(?:, or |\.$)", format_cli_message(error.message), re.DOTALL
    )
    return build_parser().parse_args(["inspect", "reviews.csv", "--columns", *shlex.split(suggestion[1])]).columns


@pytest.mark.parametrize("name", EXPORTS)
def test_columns_are_found_in_any_order(name, tmp_path):
    frame, expected = build_export(EXPORTS[name])
    for ordered_frame in (frame, frame.iloc[:, ::-1]):
        ordered_frame.to_csv(tmp_path / "export.csv", index=False)
        reviews = read_reviews(tmp_path / "export.csv")
        assert reviews.columns == expected
        assert len(reviews.table) == reviews.rows_read == ROW_COUNT


@pytest.mark.parametrize(
    ("expected", "others"),
    [
        ("reviewerID,asin,overall,reviewText,unixReviewTime", "reviewerName,summary,reviewTime"),
        ("user_id,parent_asin,rating,text,timestamp", "asin,title"),
        ("user_id,business_id,stars,text,date", "review_id,useful"),
        ("UserId,ProductId,Score,Text,Time", "Id,ProfileName,Summary"),
        ("Customer ID,Product,Rating (1-5),Review Body,Review Date", "Order Date,Review Title"),
        ("reviews.username,shop_sku,reviews.rating,reviews.text,reviews.date", "avg_rating,reply_text"),
    ],
)
def test_columns_are_found_by_name(expected, others):
    assert ",".join(read_reviews(build_ones_frame(f"{others},{expected}".split(","))).columns.values()) == expected


def test_columns_option_overrides_or_omits_fields():
    frame = build_ones_frame(["Kunde", "user_id", "item", "stars", "score", "date"])
    reviews = read_reviews(frame, columns={"user_id": "kunde", "rating": "score", "timestamp": ""})
    assert reviews.columns == {"user_id": "Kunde", "item_id": "item", "rating": "score"}


@pytest.mark.parametrize(
    ("layout", "field", "candidates"),
    [
        ("rating=stars | Links=text | Rechts=text", "text", ["Rechts", "Links"]),
        ("Essen=stars | Lage=stars | text=text", "rating", ["Essen", "Lage"]),
        ("rating=stars | text=text | Erstellt=date | Gebucht=later", "timestamp", ["Gebucht", "Erstellt"]),
        ("rating=stars | text=text | Unterkunft=item_name", "item_id", ["Unterkunft"]),
        ("rating=stars | Review=headline | Summary=text", "text", ["Summary", "Review"]),
        ("text=text | Gut=boolean", "rating", ["Gut"]),
    ],
)
def test_error_suggests_first_candidate_when_field_is_ambiguous(layout, field, candidates):
    frame, _ = build_export(layout)
    with pytest.raises(AmbiguousColumnsError) as error:
        read_reviews(frame)
    assert error.value.candidates[field] == candidates
    assert all(repr(name) in str(error.value) for name in candidates)
    assert field not in read_preview(frame).columns
    assert read_reviews(frame, columns=error.value.remedy.value).columns[field] == candidates[0]


@pytest.mark.parametrize("name", ["Essen", "Essen, Trinken", "Chef's $HOME pick", 'Das "Essen"', "Essen\nTrinken"])
def test_suggested_columns_survive_shell_parsing(name):
    frame, _ = build_export("Essen=stars | Lage=stars | text=text")
    frame = frame.rename(columns={"Essen": name})
    error = catch_error(read_reviews, frame)
    assert parse_cli_suggestion(error) == error.remedy.value
    assert read_reviews(frame, columns=parse_cli_suggestion(error)).columns["rating"] == name


def test_alternative_remedy_omits_ambiguous_optional_field():
    frame, _ = build_export("rating=stars | text=text | Unterkunft=item_name")
    alternative = catch_error(read_reviews, frame).remedy.alternative
    assert alternative.value == {"item_id": ""}
    assert "item_id" not in read_reviews(frame, columns=alternative.value).columns


@pytest.mark.parametrize(
    ("names", "columns", "message", "expected_value"),
    [
        ("user item stars score", None, "'stars' and 'score' could each be the rating", {"rating": "stars"}),
        ("user item rating rating", None, r"'rating' and 'rating \(2\)' could each be", {"rating": "rating"}),
        ("user item", None, "No column was found for rating. Its columns are: user, item", None),
        ("user item rating", {"text": "Body"}, "no column 'Body'", None),
        ("user item rating", {"user_id": "user", "item_id": "user"}, "cannot be both", None),
    ],
)
def test_remedy_sets_columns_when_selection_is_invalid(names, columns, message, expected_value):
    with pytest.raises(AmbiguousColumnsError, match=message) as error:
        read_reviews(build_ones_frame(names.split()), columns=columns)
    assert (error.value.remedy.option, error.value.remedy.value) == ("columns", expected_value)


def test_error_lists_fields_when_field_is_unknown():
    with pytest.raises(UserError, match=r"'stars' is not a field.*one of: user_id"):
        read_reviews(build_ones_frame(["rating"]), columns={"stars": "rating"})


def test_remedy_sets_items_when_table_is_item_metadata():
    frame, _ = build_export("business_id=hash | name=person | stars=stars | city=country")
    remedy = catch_error(read_reviews, frame).remedy
    assert (remedy.option, remedy.alternative.option) == ("items", "columns")


def test_preview_and_error_list_same_candidates():
    frame = build_ones_frame(["user", "item", "stars", "score", "shop"])
    preview = read_preview(frame)
    with pytest.raises(AmbiguousColumnsError) as error:
        read_reviews(frame)
    assert preview.columns == {"user_id": "user", "item_id": "item"}
    assert preview.candidates["rating"] == error.value.candidates["rating"] == ["stars", "score"]
    assert list(preview.rows) == error.value.columns == list(frame)


ID_STYLES = {
    "prefixed": ("user-{}".format, "item-{}".format),
    "numbers": (lambda number: 100 + number, lambda number: 5000 + 7 * number),
    "codes": ("k{}x".format, "z{}q".format),
    "words": (
        lambda number: f"{FIRST_NAMES[number % 16]} {LAST_NAMES[number // 16]}",
        lambda number: f"{LAST_NAMES[number % 12]} {SUBJECTS[number // 12].title()}",
    ),
}
UNKNOWN_NAMES = ["alpha", "Feld 2", "x", "zzz", "Kolom_B", "c5", "Unknown", "甲", "data", "var7"]


@pytest.mark.slow
@settings(derandomize=True, max_examples=70, deadline=None, database=None)
@given(
    style=st.sampled_from(list(ID_STYLES)),
    shape=st.sampled_from([(8, 40), (40, 8), (15, 15), (60, 5), (150, 3), (3, 100)]),
    extra_types=st.lists(st.sampled_from(["locale", "count", "boolean", "url", "version"]), unique=True, max_size=2),
    is_renamed=st.lists(st.booleans(), min_size=5, max_size=5),
    random=st.randoms(use_true_random=False),
)
def test_renamed_columns_give_same_rows_or_list_candidates(
    tmp_path_factory, style, shape, extra_types, is_renamed, random
):
    pairs = np.random.default_rng(0).permutation(shape[0] * shape[1])[:ROW_COUNT]
    format_user, format_item = ID_STYLES[style]
    frame = pd.DataFrame(
        {
            "user_id": [format_user(pair // shape[1]) for pair in pairs],
            "item_id": [format_item(pair % shape[1]) for pair in pairs],
            "rating": generate_cells("stars"),
            "text": generate_cells("text"),
            "timestamp": generate_cells("date"),
        }
    )
    expected = read_reviews(frame).table
    new_names = iter(random.sample(UNKNOWN_NAMES, len(UNKNOWN_NAMES)))
    names = {name: next(new_names) if renamed else name for name, renamed in zip(frame, is_renamed, strict=True)}
    frame = frame.rename(columns=names).assign(
        **{next(new_names): generate_cells(cell_type) for cell_type in extra_types}
    )
    path = tmp_path_factory.getbasetemp() / "renamed.csv"
    frame[random.sample(list(frame), frame.shape[1])].to_csv(path, index=False, sep=random.choice(",;\t"))
    try:
        reviews = read_reviews(path)
    except AmbiguousColumnsError as error:
        ambiguous_fields = re.findall(r"could (?:each )?be the (\w+)", str(error))
        assert ambiguous_fields
        for field in ambiguous_fields:
            assert repr(names[field]) in str(error)
        read_reviews(path, columns=error.remedy.value)
    else:
        pd.testing.assert_frame_equal(reviews.table[expected.columns], expected)
