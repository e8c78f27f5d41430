"""Rule-based selection of notable held-out pairs from the predictions stored with each model."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pandas as pd

from recsys.core.metrics import TOP_K
from recsys.core.modes import HISTORY_ONLY, RANKING, REVIEW_GIVEN, SIDES_BY_MODE, Mode
from recsys.evaluation.accuracy import load_predictions
from recsys.runs.loaded_run import LoadedRun

CaseRule = Literal["best", "worst", "disagreement", "cold_start", "item_cold_start", "text_shift"]

MAX_CASES_PER_GROUP = 3
MAX_COLD_START_REVIEWS = 2  # in the training partition
MIN_DISAGREEMENT = 0.25  # in rating units
MIN_TEXT_SHIFT = 0.5  # in rating units
EXAMPLE_SENTENCE_RANGE = (5, 9)  # inclusive


@dataclass(frozen=True, kw_only=True)
class Prediction:
    model: str
    mode: Mode
    value: float  # a rating, or in ranking mode a rank


@dataclass(frozen=True, kw_only=True)
class CaseSummary:
    user_id: str
    item_id: str
    title: str
    image_url: str
    review_text: str
    actual_rating: float
    user_train_count: int
    item_train_count: int
    predictions: list[Prediction]  # the first is the one to explain


@dataclass(frozen=True, kw_only=True)
class CaseGroup:
    """The pairs that one rule selects.

    Attributes:
        rule: The selection rule.
        mode: The mode in which the rule was applied.
        cases: At most `MAX_CASES_PER_GROUP` pairs, the most extreme first.
        is_fallback: No pair matched in the requested mode, so `mode` is a later one.
        lacks_model: The run has no model to which the rule applies.
    """

    rule: CaseRule
    mode: Mode
    cases: Sequence[CaseSummary] = ()
    is_fallback: bool = False
    lacks_model: bool = False


def select_case_groups(run: LoadedRun, model: str, mode: Mode) -> list[CaseGroup]:
    """Return the groups of best, worst, disagreement, cold-start and text-shift cases for `model` in `mode`."""
    errors = _compute_errors(run, model, mode)
    best_cases = _select_cases(run, errors, [(model, mode)], distinct_ratings=mode != RANKING)
    return [
        CaseGroup(rule="best", mode=mode, cases=best_cases),
        CaseGroup(rule="worst", mode=mode, cases=_select_cases(run, -errors, [(model, mode)])),
        _select_disagreements_with_fallback(run, model, mode),
        _select_cold_starts(run, model, mode),
        _select_text_shifts(run, model),
    ]


def _compute_errors(run: LoadedRun, model: str, mode: Mode) -> pd.Series:
    """Return the absolute rating error, or in ranking mode the rank, by review index."""
    predictions = load_predictions(run, model, mode)
    return predictions if mode == RANKING else (predictions - run.data.ratings[predictions.index]).abs()


def _summarize_case(run: LoadedRun, review_index: int, predictions: list[Prediction]) -> CaseSummary:
    data = run.data
    user_index, item_index = data.user_indices[review_index], data.item_indices[review_index]
    return CaseSummary(
        user_id=data.user_ids[user_index],
        item_id=data.item_ids[item_index],
        title=data.titles[item_index],
        image_url=data.items.image.iloc[item_index],
        review_text=data.reviews.text.array[review_index],
        actual_rating=float(data.ratings[review_index]),
        user_train_count=int(data.user_train_counts[user_index]),
        item_train_count=int(data.item_train_counts[item_index]),
        predictions=predictions,
    )


def _select_cases(
    run: LoadedRun, sort_keys: pd.Series, model_modes: Iterable[tuple[str, Mode]], *, distinct_ratings: bool = False
) -> list[CaseSummary]:
    """Select the reviews with the lowest keys. No user repeats, nor an item unless the run has too few.

    Args:
        run: The run that holds the reviews.
        sort_keys: One value for each candidate, indexed by review index.
        model_modes: The models and modes whose predictions each summary lists.
        distinct_ratings: If True, no actual rating repeats either.
    """
    data = run.data
    stored_predictions = {(model, mode): load_predictions(run, model, mode) for model, mode in model_modes}
    distinct_columns = [data.user_indices]
    if len(data.item_ids) >= MAX_CASES_PER_GROUP:
        distinct_columns.append(data.item_indices)
    if distinct_ratings:
        distinct_columns.append(data.ratings)
    candidates = sort_keys.sort_values(kind="stable").index.to_numpy()
    cases: list[CaseSummary] = []
    while len(candidates) and len(cases) < MAX_CASES_PER_GROUP:
        review_index = candidates[0]
        predictions = [
            Prediction(model=model, mode=mode, value=float(values[review_index]))
            for (model, mode), values in stored_predictions.items()
        ]
        cases.append(_summarize_case(run, review_index, predictions))
        is_distinct = np.all([column[candidates] != column[review_index] for column in distinct_columns], axis=0)
        candidates = candidates[is_distinct]
    return cases


def _select_disagreements_with_fallback(run: LoadedRun, model: str, mode: Mode) -> CaseGroup:
    """If no pair matches in `mode`, try each later mode with the models that support it."""
    group = _select_disagreements(run, model, mode)
    if group.cases:
        return group
    modes = list(SIDES_BY_MODE)
    for later_mode in modes[modes.index(mode) + 1 :]:
        if model_names := run.list_models(later_mode):
            fallback_group = _select_disagreements(run, model if model in model_names else model_names[0], later_mode)
            if fallback_group.cases:
                return replace(fallback_group, is_fallback=True)
    return group


def _select_disagreements(run: LoadedRun, model: str, mode: Mode) -> CaseGroup:
    other_models = [name for name in run.list_models(mode) if name != model]
    if not other_models:
        return CaseGroup(rule="disagreement", mode=mode, lacks_model=True)
    predictions = load_predictions(run, model, mode)
    other_predictions = pd.DataFrame({name: load_predictions(run, name, mode) for name in other_models})
    if mode == RANKING:
        differences = np.log(other_predictions.div(predictions, axis=0)).abs()
        is_disagreement = (other_predictions <= TOP_K).ne(predictions <= TOP_K, axis=0)
    else:
        differences = other_predictions.sub(predictions, axis=0).abs()
        is_disagreement = differences >= MIN_DISAGREEMENT * run.data.rating_unit
    max_differences = differences.where(is_disagreement).max(axis=1).dropna()
    cases = _select_cases(run, -max_differences, [(name, mode) for name in (model, *other_models)])
    return CaseGroup(rule="disagreement", mode=mode, cases=cases)


def _select_cold_starts(run: LoadedRun, model: str, mode: Mode) -> CaseGroup:
    data, review_indices = run.data, load_predictions(run, model, mode).index
    item_counts = data.item_train_counts[data.item_indices[review_indices]]
    rule: CaseRule
    if data.has_histories:
        user_counts = data.user_train_counts[data.user_indices[review_indices]]
        rule, min_counts = "cold_start", np.minimum(user_counts, item_counts)
        # The second term is below 1, so the larger count only breaks ties.
        sort_keys = min_counts + np.maximum(user_counts, item_counts) / len(data.ratings)
    else:
        rule, min_counts, sort_keys = "item_cold_start", item_counts, item_counts
    candidates = pd.Series(sort_keys, index=review_indices)[min_counts <= MAX_COLD_START_REVIEWS]
    return CaseGroup(rule=rule, mode=mode, cases=_select_cases(run, candidates, [(model, mode)]))


def _select_text_shifts(run: LoadedRun, model: str) -> CaseGroup:
    """Select the pairs whose predicted rating changes most when the model is given the review."""
    model_names = run.list_models(REVIEW_GIVEN)
    if not model_names:
        return CaseGroup(rule="text_shift", mode=REVIEW_GIVEN, lacks_model=True)
    text_model = model if model in model_names else model_names[0]
    shifts = (load_predictions(run, text_model, REVIEW_GIVEN) - load_predictions(run, text_model, HISTORY_ONLY)).abs()
    large_shifts = shifts[shifts >= MIN_TEXT_SHIFT * run.data.rating_unit]
    cases = _select_cases(run, -large_shifts, [(text_model, REVIEW_GIVEN), (text_model, HISTORY_ONLY)])
    return CaseGroup(rule="text_shift", mode=REVIEW_GIVEN, cases=cases)


def select_example_pair(run: LoadedRun) -> tuple[str, str]:
    """Return the user id and item id of a review that demonstrates the run's models.

    It prefers a held-out review of moderate length whose rating is far from the mean and predicted accurately, and
    whose item is ranked in the top `TOP_K`.
    """
    data = run.data
    scores = data.partitions + 0.1 * data.has_text
    if rating_model := run.get_default_model_name(REVIEW_GIVEN):
        predictions = load_predictions(run, rating_model, REVIEW_GIVEN)
        review_indices = predictions.index.to_numpy()
        ratings, sentence_counts = data.ratings[review_indices], run.context.corpus.sentence_counts[review_indices]
        min_sentences, max_sentences = EXAMPLE_SENTENCE_RANGE
        length_bonus = np.where((sentence_counts >= min_sentences) & (sentence_counts <= max_sentences), 3, 0)
        deviations = np.abs(ratings - data.mean_rating).clip(max=2 * data.rating_unit)
        errors = np.abs(predictions.to_numpy() - ratings)
        scores[review_indices] += length_bonus + (deviations - 2 * errors) / data.rating_unit
    if ranking_model := run.get_default_model_name(RANKING):
        ranks = load_predictions(run, ranking_model, RANKING)
        scores[ranks.index.to_numpy()] += ranks.to_numpy() <= TOP_K
    review_index = scores.argmax()
    return data.user_ids[data.user_indices[review_index]], data.item_ids[data.item_indices[review_index]]
