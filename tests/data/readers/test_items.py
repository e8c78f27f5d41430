import json

import pandas as pd
import pytest

from recsys.core.errors import Remedy, UserError
from recsys.data.readers.items import read_items, read_optional_items
from tests.data.helpers import build_ones_frame, catch_error

IMAGE_URL = "https://example.com/a.jpg"
AMAZON_2014 = {
    "asin": "01",
    "title": "Salt &amp; Pepper",
    "imUrl": "http://ecx.images-amazon.com/images/I/a.jpg",
    "categories": [["Home", "Mills"], ["Gifts"]],
}
AMAZON_2018 = {"asin": "01", "brand": "Acme", "category": [], "main_cat": "Home", "imageURL": [IMAGE_URL]}
AMAZON_2023 = {
    "parent_asin": "01",
    "title": "Mill",
    "store": "Acme",
    "main_category": "Home",
    "categories": ["Home", "Mills"],
    "images": [{"thumb": "https://example.com/small.jpg", "large": IMAGE_URL}],
}


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (repr(AMAZON_2014), ["Salt & Pepper", "", "Mills", "https://images-na.ssl-images-amazon.com/images/I/a.jpg"]),
        (json.dumps(AMAZON_2018), ["", "Acme", "Home", IMAGE_URL]),
        (json.dumps(AMAZON_2023), ["Mill", "Acme", "Mills", IMAGE_URL]),
        ('{"business_id":"01","name":"Inn","stars":4,"categories":"Bars, Food"}', ["Inn", "", "Bars, Food", ""]),
        ('item_id:token\tmovie_title:token_seq\tclass:token_seq\n01\t"Go"\tDrama\n', ['"Go"', "", "Drama", ""]),
        ("ID,Product Name,Image\n01,Old,\n01,Mill,http://example.com/a.jpg\n,Stray,\n", ["Mill", "", "", ""]),
    ],
)
def test_read_items_gives_fixed_fields_for_every_layout(tmp_path, content, expected):
    (tmp_path / "items").write_text(content)
    items = read_items(tmp_path / "items")
    assert items.to_numpy().tolist() == [["01", *expected]]
    assert list(items) == ["item_id", "title", "brand", "category", "image"]
    assert set(items.dtypes.astype(str)) == {"str"}


def test_read_items_reads_list_columns_of_parquet(tmp_path):
    pd.DataFrame([AMAZON_2023]).to_parquet(tmp_path / "items")
    assert read_items(tmp_path / "items").iloc[0].tolist() == ["01", "Mill", "Acme", "Mills", IMAGE_URL]


def test_remedy_sets_item_columns_when_id_is_missing():
    remedy = catch_error(read_items, build_ones_frame(["code", "title"])).remedy
    assert (remedy.option, remedy.value) == ("item_columns", None)


def test_read_items_rejects_table_of_reviews():
    with pytest.raises(UserError, match="holds reviews"):
        read_items(build_ones_frame(["user_id", "asin", "title", "rating", "timestamp"]))


def test_remedy_sets_items_when_only_item_columns_are_given():
    remedy = catch_error(read_optional_items, None, {"title": "A"}, pd.Series(["a"])).remedy
    assert remedy == Remedy("set_option", "items", alternative=Remedy("remove_option", "item_columns"))


@pytest.mark.parametrize("title", ["movie_name", "hotel_name", "Film title", "Bezeichnung"])
def test_id_and_title_are_found_by_content(title):
    frame = pd.DataFrame(
        {"Nr": [1, 2], title: ["Salt Road", "Glass Harbour"], "Ref": ["a7", "b9"], "Jahr": [1999, 2004]}
    )
    assert read_items(frame, item_ids=["b9"])[["item_id", "title"]].to_numpy().tolist() == [
        ["a7", "Salt Road"],
        ["b9", "Glass Harbour"],
    ]


@pytest.fixture
def ambiguous_items():
    return pd.DataFrame({"id": [1, 2], "Links": ["Salt Road", "Cold Pier"], "Rechts": ["Ida Writer", "Tom Novelist"]})


def test_remedy_suggests_first_candidate_when_title_is_ambiguous(ambiguous_items):
    with pytest.raises(UserError, match="'Links' and 'Rechts' could each be the title") as error:
        read_items(ambiguous_items)
    assert error.value.remedy.value == {"title": "Links"}


def test_columns_option_selects_item_fields(ambiguous_items):
    items = read_items(ambiguous_items, {"title": "links", "brand": "Rechts"})
    assert items.iloc[0][["title", "brand"]].tolist() == ["Salt Road", "Ida Writer"]


def test_titles_are_read_when_movielens_file_has_no_header(tmp_path):
    (tmp_path / "movies.dat").write_text("1::Salt Road, The (1995)::Drama|War\n2::Cold Pier (1996)::Drama\n")
    assert read_items(tmp_path / "movies.dat").title.tolist() == ["Salt Road, The (1995)", "Cold Pier (1996)"]
