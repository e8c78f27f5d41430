import numpy as np
import pytest

from recsys.explain.topics import build_topic_overview, compute_topic_profile
from recsys.text.corpus import Corpus


@pytest.fixture(scope="module")
def overview(demo):
    return build_topic_overview(demo.loaded)


def test_topic_ratings_average_to_mean_rating(demo, overview):
    means = [topic.mean_rating for topic in overview.topics]
    assert np.dot(means, overview.profile) == pytest.approx(demo.data.mean_rating, abs=0.02)
    assert np.ptp(means) > 0.1


def test_example_sentences_are_distinct_quotes_of_their_topic(demo, overview):
    reviews = demo.data.reviews.set_index(["user_id", "item_id"]).text
    for topic in overview.topics:
        texts = [example.text for example in topic.typical]
        assert len(set(texts)) == len(texts) >= 3
        assert all(example.text in reviews[example.user_id, example.item_id] for example in topic.typical)
        corpus = Corpus.build(texts, demo.loaded.context.corpus.vocabulary)
        distribution = demo.loaded.context.topics.infer_distributions(
            corpus, np.arange(len(corpus.sentence_keys))[None]
        )
        assert distribution.argmax() + 1 == topic.topic


def test_topic_profiles_are_closer_within_category(demo):
    profiles = np.array(
        [
            compute_topic_profile(demo.loaded.context, demo.data.reviews_by_item[item_index])
            for item_index in range(0, 200, 5)
        ]
    )
    assert profiles.sum(axis=1) == pytest.approx(1, abs=1e-5)
    category = demo.data.items.category.to_numpy()[::5]
    distances = abs(profiles[:, None] - profiles).sum(axis=2)
    is_same_category = category[:, None] == category
    assert distances[is_same_category].mean() < 0.8 * distances[~is_same_category].mean()


def test_topic_profile_is_none_when_reviews_have_no_text(demo):
    assert compute_topic_profile(demo.loaded.context, demo.data.reviews_by_user[-1]) is None
    assert compute_topic_profile(demo.loaded.context, np.flatnonzero(~demo.data.has_text)) is None
