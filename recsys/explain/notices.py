"""The notices that qualify an explanation. They are strings because saved cases and exports store them."""

from collections.abc import Iterator

import numpy as np

from recsys.core.modes import RANKING, REVIEW_GIVEN
from recsys.data.dataset import Dataset
from recsys.data.defaults import MULTILINGUAL_COUNTERPARTS
from recsys.data.indices import TRAIN, VALID
from recsys.data.language import is_foreign
from recsys.models.base import Recommender
from recsys.models.inputs import ModelInputs, get_item_reviews, get_user_reviews

SYNTHETIC = "The data is synthetic: no person wrote these reviews."
UNDATED = "The reviews have no dates, so the order of the file stands in for time."
TEXT_BARELY_MATTERS = "The text hardly moves this score, so the colours stay pale."
NO_REVIEW = "There is no review text to read, so this rating comes from history only."
REVIEW_UNREAD = "The review was not read: this model, or this mode, answers without it."
ALL_REMOVED = "Every sentence is taken out, so this rating comes from history only."
NOT_RERANKED = (
    "Only the best candidates are re-ranked by their sentences, and this item is not among them. Its score and the "
    "sentence effects are those that it would get there, so they do not explain its rank."
)
NO_HISTORIES = (
    "No user has a second review, so there is no history, and this answer says nothing about this user. "
    "Rating a given review does not need one."
)
ENGLISH_ONLY = "This text is not in English, and the model's encoder knows only English, so the rating is unreliable."
OTHER_LANGUAGE = "This text is not in English, and the model was trained on English reviews, so the rating may be off."
RECONSTRUCTION = "This model is a reconstruction from a description, so its authors' own may do better or worse."


def describe_empty_recommendations(data: Dataset, *, is_one_user: bool) -> str:
    if data.has_one_item:
        return "There is nothing to recommend: all reviews are of one item."
    subject = "this user has" if is_one_user else "every user has"
    return f"There is nothing to recommend: {subject} already reviewed all {len(data.item_ids):,} items."


def get_language_notice(model: Recommender, review: str) -> str | None:
    """Return a notice if `review` is in a language that `model` was not trained on."""
    if not is_foreign(review):
        return None
    if model.config.encoder_name in MULTILINGUAL_COUNTERPARTS:
        return ENGLISH_ONLY
    return OTHER_LANGUAGE if model.context.data.is_english else None


def iterate_input_notices(model: Recommender, inputs: ModelInputs) -> Iterator[str]:
    """Yield the notices that depend only on the model and on one pair's inputs before any removal."""
    data, target_index = model.context.data, inputs.pairs.target_indices[0]
    if target_index >= 0 and data.partitions[target_index] == TRAIN:
        yield "In-sample: the model was trained on this pair, so a close match proves nothing."
    if target_index >= 0 and data.partitions[target_index] == VALID:
        yield "This is a validation pair: it was not trained on, but it helped to decide when training stopped."
    yield from _iterate_cold_start_notices(data, inputs)
    if inputs.mode == RANKING and not data.is_dated:
        yield UNDATED
    if not model.capabilities.reads_text:
        yield "This model reads no text."
        return
    if not model.capabilities.has_attention:
        yield "In this form the model has no attention to show; the effects are still exact."
    read_count, available_count = (inputs.sentence_indices >= 0).sum(), _count_available_sentences(data, inputs)
    if read_count < available_count:
        selection = "the first ones" if inputs.mode == REVIEW_GIVEN else "the openings of the latest reviews"
        yield f"The model read {read_count:,} of {available_count:,} sentences: {selection}."


def _iterate_cold_start_notices(data: Dataset, inputs: ModelInputs) -> Iterator[str]:
    user_index, item_index = inputs.pairs.user_indices[0], inputs.pairs.item_indices[0]
    if user_index < 0:
        yield "Unknown user: this is the fallback for someone with no history."
    elif not data.has_histories:
        if inputs.mode != REVIEW_GIVEN:
            yield NO_HISTORIES
    elif not _count_user_reviews(data, inputs):
        yield "Cold start: the model knows no earlier review by this user."
    if item_index < 0:
        yield "Unknown item: this is the fallback for an item with no reviews."
    elif not data.item_train_counts[item_index]:
        yield "Cold start: this item has no review among the training rows."


def _count_user_reviews(data: Dataset, inputs: ModelInputs) -> int:
    """Count the user's reviews before the target in ranking mode, and otherwise those in the training partition."""
    user_index = inputs.pairs.user_indices[0]
    if inputs.mode == RANKING:
        return len(data.visibility.get_history(user_index, inputs.pairs.target_indices[0]))
    return data.user_train_counts[user_index]


def _count_available_sentences(data: Dataset, inputs: ModelInputs) -> int:
    """Count the sentences that a model without input limits would read for the pair."""
    pairs, corpus = inputs.pairs, inputs.corpus
    if inputs.mode == REVIEW_GIVEN:
        review_indices = corpus.sentence_review_indices[inputs.sentence_indices.flat[:1]]
    else:
        user_reviews = get_user_reviews(data, inputs.mode, pairs.user_indices[0], pairs.target_indices[0])
        item_reviews = get_item_reviews(data, pairs.item_indices[0], pairs.target_indices[0])
        review_indices = np.concatenate([user_reviews, item_reviews])
    return corpus.sentence_counts[review_indices].sum()
