"""A user's top items with their reasons, and the attribution of the score difference between two items."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np
import torch

from recsys.core.modes import HISTORY_ONLY, RANKING
from recsys.core.ragged import PADDING_INDEX, stack_sides
from recsys.data.indices import Pairs
from recsys.explain.assembly import convert_to_array
from recsys.explain.attribution import MaskedScorer, build_singleton_sets
from recsys.explain.explainer import build_item_removal_mask
from recsys.explain.record import GroupAttribution, Record
from recsys.explain.selection import select_distinct_sentences
from recsys.inference.predict import build_recommendation_pairs
from recsys.models.base import Recommender
from recsys.models.inputs import ModelInputs, build_item_documents
from recsys.models.masks import apply_mask
from recsys.models.scoring import compute_ratings, iterate_catalogue_scores, select_top_items
from recsys.runs.loaded_run import LoadedRun

MAX_REASON_COUNT = 2  # per item


class Reason(Record):
    """A sentence from a review of the recommended item."""

    text: str
    attention: float
    rating: float  # of that review
    complaint: bool


class Recommendation(Record):
    rank: int
    item_id: str
    title: str
    image: str
    score: float
    rating: float | None  # predicted from history only
    reasons: list[Reason]  # the item's sentences with the most attention for this user


class ReviewedItem(Record):
    item_id: str
    title: str
    rating: float
    disliked: bool
    is_read: bool  # it is among the model's inputs, so removing it can change the recommendations


class ItemComparison(Record):
    """The first item's score minus the second's. The user has reviewed neither."""

    gap: float
    sources: list[GroupAttribution]  # they sum to `gap`
    history: list[GroupAttribution]  # each history item's effect on `gap`, named by its title, largest first


def _get_ranking_model(run: LoadedRun, model_name: str | None) -> Recommender:
    return run.get_model(run.resolve_model_name(model_name, RANKING))


def _build_user_pair(run: LoadedRun, user_id: str) -> Pairs:
    return build_recommendation_pairs(run.data.user_ids.get_indexer([user_id]))


def _build_ranking_inputs(model: Recommender, pair: Pairs, without_history: Collection[str]) -> ModelInputs:
    inputs = model.build_inputs(pair, RANKING)
    return apply_mask(model.context, inputs, build_item_removal_mask(model, inputs, without_history))


def list_reviewed_items(run: LoadedRun, user_id: str, *, model: str | None = None) -> list[ReviewedItem]:
    """Return the user's history, latest first."""
    data, user_pair = run.data, _build_user_pair(run, user_id)
    input_review_indices = set(_get_ranking_model(run, model).build_inputs(user_pair, RANKING).history_indices[0])
    return [
        ReviewedItem(
            item_id=data.item_ids[data.item_indices[review_index]],
            title=data.titles[data.item_indices[review_index]],
            rating=data.ratings[review_index],
            disliked=data.is_low_rating(data.ratings[review_index]),
            is_read=review_index in input_review_indices,
        )
        for review_index in data.visibility.get_history(user_pair.user_indices[0], PADDING_INDEX)
    ]


def select_reasons(model: Recommender, sentence_indices: np.ndarray, attention: np.ndarray) -> list[Reason]:
    """Return up to `MAX_REASON_COUNT` distinct sentences of one item, most attended first.

    Args:
        model: The model that produced `attention`.
        sentence_indices: The item's sentences in the run's corpus, padded with -1, shape (S,).
        attention: Their attention weights, shape (S,).
    """
    data, corpus = model.context.data, model.context.corpus

    def get_text(slot: int) -> str:
        return corpus.get_sentence_text(sentence_indices[slot])

    ranked_slots = np.argsort(-attention, kind="stable")[: (sentence_indices >= 0).sum()]
    reasons = []
    for slot in select_distinct_sentences(ranked_slots, get_text, MAX_REASON_COUNT):
        rating = data.ratings[corpus.sentence_review_indices[sentence_indices[slot]]]
        is_complaint = data.is_low_rating(rating)
        reasons.append(Reason(text=get_text(slot), attention=attention[slot], rating=rating, complaint=is_complaint))
    return reasons


def _compute_reasons(model: Recommender, user_inputs: ModelInputs, pairs: Pairs) -> list[list[Reason]]:
    """Return the reasons for each of `pairs`, which all belong to the single user of `user_inputs`."""
    if not model.capabilities.has_attention:
        return [[] for _ in range(len(pairs))]
    user_sentences = user_inputs.sentence_indices[:, 0].repeat(len(pairs), axis=0)
    item_sentences = build_item_documents(model.context, pairs.item_indices, model.input_limits)
    sentence_indices = stack_sides(user_sentences, item_sentences)
    inputs = replace(user_inputs[np.zeros(len(pairs), int)], pairs=pairs, sentence_indices=sentence_indices)
    with torch.no_grad():
        attention = convert_to_array(model.score_batch(inputs).sentence_attention, *sentence_indices.shape)
    assert attention is not None
    return [select_reasons(model, sentence_indices[index, 1], attention[index, 1]) for index in range(len(pairs))]


def _predict_ratings(run: LoadedRun, pairs: Pairs) -> list[float | None]:
    """Return the default rating model's ratings from history only, or None for each pair if the run has none."""
    model_name = run.get_default_model_name(HISTORY_ONLY)
    if model_name is None:
        return [None] * len(pairs)
    model = run.get_model(model_name)
    return compute_ratings(model, model.build_inputs(pairs, HISTORY_ONLY)).tolist()


def build_recommendations(
    run: LoadedRun, user_id: str, *, model: str | None = None, top: int = 10, without_history: Collection[str] = ()
) -> list[Recommendation]:
    """Return the user's `top` unseen items, best first, with the item ids in `without_history` removed from it."""
    data, ranking_model, user_pair = run.data, _get_ranking_model(run, model), _build_user_pair(run, user_id)
    inputs = _build_ranking_inputs(ranking_model, user_pair, without_history)
    _, [scores] = next(iterate_catalogue_scores(ranking_model, inputs))
    item_indices = select_top_items(run.context, scores, top)
    item_count = len(item_indices)
    if not item_count:
        return []

    pairs = Pairs(user_pair.user_indices.repeat(item_count), item_indices, user_pair.target_indices.repeat(item_count))
    reasons, ratings = _compute_reasons(ranking_model, inputs, pairs), _predict_ratings(run, pairs)
    return [
        Recommendation(
            rank=index + 1,
            item_id=data.item_ids[item_index],
            title=data.titles[item_index],
            image=data.items.image.iloc[item_index],
            score=float(scores[item_index]),
            rating=ratings[index],
            reasons=reasons[index],
        )
        for index, item_index in enumerate(item_indices)
    ]


def compare_items(
    run: LoadedRun,
    user_id: str,
    first_item_id: str,
    second_item_id: str,
    *,
    model: str | None = None,
    without_history: Collection[str] = (),
) -> ItemComparison:
    """Attribute the difference between two items' scores to the input groups and to the user's history items."""
    data, ranking_model = run.data, _get_ranking_model(run, model)

    def attribute_score(item_id: str) -> tuple[MaskedScorer, list[GroupAttribution], dict[int, float]]:
        pair = data.find_pairs([user_id], [item_id])
        scorer = MaskedScorer(ranking_model, _build_ranking_inputs(ranking_model, pair, without_history))
        scorer.prefetch_scores({"history": build_singleton_sets(scorer.history_slots)})
        _base, *sources = scorer.compute_shapley_values(scorer.score)
        return scorer, sources, scorer.compute_leave_one_out_effects("history", scorer.history_slots)

    first_scorer, first_sources, first_effects = attribute_score(first_item_id)
    second_scorer, second_sources, second_effects = attribute_score(second_item_id)
    history_item_indices = data.item_indices[first_scorer.inputs.history_indices[0]]
    history = [
        GroupAttribution(name=data.titles[history_item_indices[slot]], value=effect - second_effects[slot])
        for slot, effect in first_effects.items()
    ]
    return ItemComparison(
        gap=first_scorer.score - second_scorer.score,
        sources=[
            GroupAttribution(name=first.name, value=first.value - second.value)
            for first, second in zip(first_sources, second_sources, strict=True)
        ],
        history=sorted(history, key=lambda attribution: -abs(attribution.value)),
    )
