import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from recsys.data.synthetic import generate_sample, write_sample
from recsys.text.segmentation import find_sentence_spans

ROOT = Path(__file__).parents[2]
PHRASES = tomllib.loads((ROOT / "recsys/data/synthetic_phrases.toml").read_text(encoding="utf-8"))
TASTE_WORDS = {
    "light": "weight|lighter|light side",
    "sturdy": "sturd|rugged|heavy-duty",
    "budget": "budget|price",
    "premium": "premium|high-end",
    "understated": "understated|minimalist",
    "colourful": r"\bcolour",
    "compact": "compact",
    "easy": "simple|straightforward",
}


@pytest.fixture(scope="module")
def sample():
    return generate_sample()


@pytest.fixture(scope="module")
def rows(sample):
    rows = sample.reviews.merge(sample.planted, validate="1:1").merge(sample.items, validate="m:1")
    assert len(rows) == len(sample.reviews)
    return rows.assign(sentences=[[text[start:end] for start, end in find_sentence_spans(text)] for text in rows.text])


def test_sample_files_match_generator(sample, tmp_path):
    write_sample(sample, tmp_path)
    for name in ("reviews.csv", "items.csv", "planted.csv"):
        assert (tmp_path / name).read_bytes() == (ROOT / "sample_data" / name).read_bytes()


def test_generate_sample_is_determined_by_seed():
    small = generate_sample(user_count=60)
    assert (small.reviews.user_id.nunique(), len(small.items)) == (60, 60)
    assert small.reviews.equals(generate_sample(user_count=60).reviews)
    assert not small.reviews.equals(generate_sample(user_count=60, seed=1).reviews)


def test_generate_sample_rejects_zero_users():
    with pytest.raises(ValueError, match="at least 1"):
        generate_sample(user_count=0)


def test_sample_has_realistic_distributions(sample, rows):
    assert 3800 < len(rows) < 4300
    assert rows.synthetic.all()
    assert sample.items.title.is_unique
    assert not rows.duplicated(["user_id", "timestamp"]).any()
    assert not rows[rows.text != ""].duplicated(["user_id", "text"]).any()
    assert 0.005 < (rows.text == "").mean() < 0.02
    assert (rows.user_id.value_counts() <= 2).sum() >= 5
    assert (rows.item_id.value_counts() <= 4).sum() >= 3
    rating_fractions = rows.rating.value_counts(normalize=True)
    assert set(rating_fractions.index) == {1, 2, 3, 4, 5}
    assert rating_fractions[5] > 0.4
    assert rating_fractions.min() > 0.05


def test_text_is_varied_and_splits_into_sentences(rows):
    sentences = rows.sentences[rows.text != ""]
    assert sentences.map(len).between(2, 7).all()
    assert sentences.explode().str.fullmatch(r"[A-Z][^.\[\]{}|]+\w\.").all()
    assert not rows.text.str.contains("  ").any()
    batches = [sentences.sample(20, random_state=seed).explode() for seed in range(20)]
    assert np.mean([batch.duplicated().mean() for batch in batches]) < 0.02


def test_decisive_sentence_has_uniform_position_and_shifts_rating(rows):
    decisive_rows = rows[rows.direction != 0]
    assert decisive_rows.index.equals(rows.index[rows.decisive != ""])
    assert 0.28 < len(decisive_rows) / len(rows) < 0.38
    relative_positions = [
        row.sentences.index(row.decisive) / (len(row.sentences) - 1) for row in decisive_rows.itertuples()
    ]
    assert 0.45 < np.mean(relative_positions) < 0.55
    assert np.std(relative_positions) > 0.3
    means = rows.groupby("direction").rating.mean()
    assert means[-1] + 2 < means[0] < means[1] - 0.7


def test_faulty_items_have_one_fault_and_some_start_late(sample, rows):
    reports = rows[rows.fault != ""].groupby("item_id")
    assert 0.18 < reports.ngroups / len(sample.items) < 0.32
    assert (reports.fault.nunique() == 1).all()
    earlier_rows = rows[rows.timestamp < rows.item_id.map(reports.timestamp.min())]
    assert (earlier_rows.item_id.value_counts() >= 8).sum() >= 3


@pytest.mark.parametrize("taste", TASTE_WORDS)
def test_users_select_and_prefer_items_with_their_quality(rows, taste):
    mentions_quality, has_taste = rows.text.str.contains(TASTE_WORDS[taste], case=False), rows.taste == taste
    assert mentions_quality[has_taste].mean() > 3 * mentions_quality[~has_taste].mean()
    mention_fractions = mentions_quality[~has_taste].groupby(rows.item_id).mean()
    has_quality = rows.item_id.map(mention_fractions) > 0.1
    assert has_quality[has_taste].mean() > 1.5 * has_quality[~has_taste].mean()
    ordinary = rows[has_taste & (rows.direction == 0)].groupby(has_quality).rating.mean()
    assert ordinary[True] > ordinary[False]


def test_products_follow_their_predecessors(rows):
    products = [product for category in PHRASES["categories"].values() for product in category["products"]]
    noun = pd.Series("", index=rows.index)
    for product in products:
        noun[rows.title.str.endswith(tuple(product["titles"]))] = product["noun"]
    successor = noun.map({product["noun"]: product["then"] for product in products})
    forwards = (noun.groupby(rows.user_id).shift(-1) == successor).mean()
    backwards = (noun.groupby(rows.user_id).shift(1) == successor).mean()
    assert forwards > 3 * backwards
