import numpy as np
import pytest

from recsys.core.modes import RANKING
from recsys.models.inputs import InputLimits, build_model_inputs


@pytest.fixture(scope="module")
def inputs(run):
    """The ranking inputs of every review."""
    pairs = run.data.get_review_pairs(np.arange(len(run.data.ratings)))
    limits = InputLimits(side_sentence_count=6, sentences_per_review=3, history_length=3)
    return build_model_inputs(run.loaded.context, pairs, RANKING, limits, infer_topics=False)


def list_document_reviews(inputs, side):
    return [
        inputs.corpus.sentence_review_indices[document[document >= 0]] for document in inputs.sentence_indices[:, side]
    ]


def test_user_document_precedes_target(run, inputs):
    for target_index, review_indices in enumerate(list_document_reviews(inputs, 0)):
        assert (run.data.time_order[review_indices] < run.data.time_order[target_index]).all()


def test_item_document_excludes_reviews_by_target_user(run, inputs):
    for target_index, review_indices in enumerate(list_document_reviews(inputs, 1)):
        assert run.data.user_indices[target_index] not in run.data.user_indices[review_indices]


def test_batched_history_matches_single_pair_rule(run, inputs):
    for target_index, history_indices in enumerate(inputs.history_indices):
        expected = run.data.visibility.get_history(run.data.user_indices[target_index], target_index)[:3]
        assert list(history_indices[history_indices >= 0]) == list(expected)


def test_batched_seen_items_match_single_pair_rule(run, inputs):
    data = run.data
    batch_indices, item_indices = data.visibility.get_seen_items(inputs.pairs)
    for target_index, user_index in enumerate(data.user_indices):
        expected = data.item_indices[data.visibility.get_known_reviews(user_index, target_index)]
        assert list(item_indices[batch_indices == target_index]) == list(expected)
