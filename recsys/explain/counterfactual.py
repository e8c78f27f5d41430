"""Search for the smallest set of sentences whose removal changes the prediction."""

from collections.abc import Callable
from itertools import combinations
from math import comb
from typing import NamedTuple

import numpy as np

from recsys.core.metrics import TOP_K
from recsys.core.modes import RANKING
from recsys.explain.attribution import MaskedScorer, build_removal_mask
from recsys.explain.record import Counterfactual
from recsys.models.masks import apply_mask
from recsys.models.scoring import compute_target_ranks

MAX_PREFIX_COUNT = 32  # set sizes that the greedy search tries
SENTENCES_PER_BUDGET_UNIT = 24  # a mask over more sentences costs proportionally more of the budget
SCORE_TOLERANCE = 1e-5  # a score must be this far below another to rank below it

MarginFunction = Callable[[np.ndarray], np.ndarray]  # non-negative for the scores that count as a changed prediction


class _SearchResult(NamedTuple):
    slots: list[int]
    score: float  # without `slots`
    is_minimal: bool  # every smaller set was scored


def _select_smallest_set(
    slot_sets: list[list[int]], scores: np.ndarray, compute_margins: MarginFunction, exhaustive_size: int
) -> _SearchResult | None:
    """Return the smallest set that changes the prediction, with ties going to the largest margin."""
    margins = compute_margins(scores)
    sufficient_indices = np.flatnonzero(margins >= 0)
    if not len(sufficient_indices):
        return None
    best_index = min(sufficient_indices, key=lambda index: (len(slot_sets[index]), -margins[index]))
    slots = sorted(slot_sets[best_index])
    return _SearchResult(slots, float(scores[best_index]), is_minimal=len(slots) <= exhaustive_size + 1)


def _compute_exhaustive_size(candidate_count: int, mask_budget: int) -> int:
    """Return the largest size such that all sets of 2 up to that many candidates fit in `mask_budget` masks."""
    size = 1
    while size < candidate_count:
        mask_budget -= comb(candidate_count, size + 1)
        if mask_budget < 0:
            break
        size += 1
    return size


def _search_slot_sets(
    scorer: MaskedScorer, effects: dict[int, float], compute_margins: MarginFunction
) -> _SearchResult | None:
    """Search the slots of `effects` exhaustively within the model's budget, then greedily from both ends by effect."""
    slots = list(effects)
    singleton_scores = scorer.score - np.array(list(effects.values()))
    if result := _select_smallest_set([[slot] for slot in slots], singleton_scores, compute_margins, 0):
        return result

    mask_cost = max(1, len(scorer.slots) // SENTENCES_PER_BUDGET_UNIT)
    exhaustive_size = _compute_exhaustive_size(len(slots), scorer.model.counterfactual_budget // mask_cost)
    slot_sets = [list(subset) for size in range(2, exhaustive_size + 1) for subset in combinations(slots, size)]

    ascending = sorted(slots, key=lambda slot: effects[slot])
    min_size = exhaustive_size + 1
    sizes = np.unique(np.geomspace(min_size, max(min_size, len(slots)), MAX_PREFIX_COUNT).round().astype(int))
    slot_sets += [order[:size] for size in sizes[sizes <= len(slots)] for order in (ascending, ascending[::-1])]
    # Most searches find no small set, so one call for all sizes is faster than one call per size.
    scores = scorer.score_removals("sentences", slot_sets)
    return _select_smallest_set(slot_sets, scores, compute_margins, exhaustive_size)


def _search_rating_change(scorer: MaskedScorer, effects: dict[int, float]) -> _SearchResult | None:
    data = scorer.model.context.data
    rating = np.clip(scorer.score, *data.scale)
    return _search_slot_sets(
        scorer, effects, lambda scores: np.abs(scores.clip(*data.scale) - rating) - data.rating_unit / 2
    )


def _search_rank_change(
    scorer: MaskedScorer, effects: dict[int, float], catalogue_scores: np.ndarray
) -> _SearchResult | None:
    # Only the item's sentences are searched: removing the user's would change the score of every other item too.
    side_length = scorer.inputs.sentence_indices.shape[2]
    item_effects = {slot: effect for slot, effect in effects.items() if slot >= side_length}
    cutoff_score = np.sort(np.delete(catalogue_scores, scorer.inputs.pairs.item_indices[0]))[-TOP_K]
    return _search_slot_sets(scorer, item_effects, lambda scores: cutoff_score - scores - SCORE_TOLERANCE)


def _compute_rank_without(scorer: MaskedScorer, slots: list[int]) -> int:
    mask = build_removal_mask(scorer.inputs, "sentences", [slots])
    return int(compute_target_ranks(scorer.model, apply_mask(scorer.model.context, scorer.inputs, mask))[0])


def find_counterfactual(
    scorer: MaskedScorer,
    effects: dict[int, float],
    index_by_slot: dict[int, int],
    rank: int | None,
    catalogue_scores: np.ndarray,
) -> Counterfactual | None:
    """Find sentences whose removal moves a rating by half a rating unit, or drops a rank out of the `TOP_K`.

    Args:
        scorer: The scorer of the pair.
        effects: The sentence effects by slot.
        index_by_slot: The index in `Explanation.sentences` of each slot.
        rank: The item's 1-based rank, or None if it has none. Used in ranking mode only.
        catalogue_scores: The scores behind `rank`, shape (item_count,).

    Returns:
        The smallest such set that the search finds, or None.
    """
    is_ranking = scorer.inputs.mode == RANKING
    if not is_ranking:
        result = _search_rating_change(scorer, effects)
    elif rank and rank <= TOP_K < len(catalogue_scores):
        result = _search_rank_change(scorer, effects, catalogue_scores)
    else:
        return None
    if result is None:
        return None

    if is_ranking:
        prediction, new_rank = result.score, _compute_rank_without(scorer, result.slots)
        if new_rank <= TOP_K:
            return None  # the higher-scoring items are not among the re-ranked candidates, so they stay below it
    else:
        prediction, new_rank = float(np.clip(result.score, *scorer.model.context.data.scale)), None
    return Counterfactual(
        sentences=[index_by_slot[slot] for slot in result.slots],
        prediction=prediction,
        rank=new_rank,
        smallest=result.is_minimal,
    )
