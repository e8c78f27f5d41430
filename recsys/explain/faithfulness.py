"""The deletion test of attention: removing the most attended sentences is compared with removing random ones."""

from collections.abc import Iterable

import numpy as np

from recsys.explain.attribution import MaskedScorer
from recsys.explain.record import DeletionStep, Faithfulness, Verdict, are_effects_negligible

MIN_SENTENCE_COUNT = 3
DELETION_FRACTION = 0.2
RANDOM_SET_COUNT = 12
CURVE_POINT_COUNT = 5
MIN_SUPPORTED_RATIO = 1.25  # of the change without the top sentences to the change without random ones


def get_deletion_count(total_count: int) -> int:
    """Return `DELETION_FRACTION` of `total_count`, rounded, and at least 1."""
    return max(1, round(total_count * DELETION_FRACTION))


def select_top_fraction(importances: np.ndarray) -> np.ndarray:
    """Return the indices of the `get_deletion_count(N)` largest of the (N,) `importances`, largest first."""
    return np.argsort(-importances, kind="stable")[: get_deletion_count(len(importances))]


def _sample_slot_sets(slots: np.ndarray, size: int, rng: np.random.Generator) -> list[np.ndarray]:
    if len(slots) <= RANDOM_SET_COUNT:
        # All rotations of one permutation, so that each sentence of a short review is removed equally often.
        permutation = rng.permutation(slots)
        return [np.roll(permutation, -start)[:size] for start in range(len(slots))]
    return [rng.permutation(slots)[:size] for _ in range(RANDOM_SET_COUNT)]


def sample_deletion_sets(slots: np.ndarray, seed: int) -> dict[int, list[np.ndarray]]:
    """Sample the random baseline of the deletion curve.

    Args:
        slots: The slots that hold a sentence, shape (N,).
        seed: The seed of the sampling.

    Returns:
        By ascending set size, up to `RANDOM_SET_COUNT` sets of shape (size,). `get_deletion_count(N)` is one size.
    """
    rng = np.random.default_rng(seed)
    curve_sizes = np.linspace(1, (len(slots) + 1) // 2, CURVE_POINT_COUNT).round().astype(int).tolist()
    sizes = sorted({get_deletion_count(len(slots)), *curve_sizes})
    return {size: _sample_slot_sets(slots, size, rng) for size in sizes}


def does_text_matter(effects: Iterable[float], large_effect: float) -> bool:
    """Return whether the text changes a score noticeably.

    Args:
        effects: The sentence effects and the attribution of the text group.
        large_effect: The effect size that counts as large, in the units of the score.
    """
    return not are_effects_negligible(effects, large_effect)


def classify_faithfulness(top_change: float, random_change: float, *, text_matters: bool) -> Verdict:
    """Return the verdict for the absolute score changes without the most attended and without random sentences."""
    if not text_matters:
        return "text barely matters"
    return "supported" if top_change > MIN_SUPPORTED_RATIO * random_change else "no better than random"


def build_deletion_sets(scorer: MaskedScorer, attention: np.ndarray | None) -> list[np.ndarray]:
    """Build the slot sets of the deletion curve.

    Args:
        scorer: The scorer of the pair.
        attention: The sentence attention by slot, shape (D * S,), or None.

    Returns:
        For each size, the most attended slots and then the random sets. Empty without attention or with fewer than
        `MIN_SENTENCE_COUNT` sentences.
    """
    if attention is None or len(scorer.slots) < MIN_SENTENCE_COUNT:
        return []
    ranked_slots = scorer.slots[np.argsort(-attention[scorer.slots], kind="stable")]
    deletion_sets = []
    for size, random_sets in sample_deletion_sets(scorer.slots, scorer.model.context.seed).items():
        deletion_sets += [ranked_slots[:size], *random_sets]
    return deletion_sets


def run_deletion_test(scorer: MaskedScorer, deletion_sets: list[np.ndarray], *, text_matters: bool) -> Faithfulness:
    """Return the deletion curve and its verdict for the result of `build_deletion_sets`."""
    if not deletion_sets:
        return Faithfulness(top_k=0, removed_top=0, removed_random=0, verdict="too little text")
    sizes = sorted(set(map(len, deletion_sets)))
    changes_by_size = np.abs(scorer.compute_effects("sentences", deletion_sets)).reshape(len(sizes), -1)
    curve = {
        size: DeletionStep(removed=size, top=changes[0], random=changes[1:].mean())
        for size, changes in zip(sizes, changes_by_size, strict=True)
    }
    step = curve[get_deletion_count(len(scorer.slots))]
    return Faithfulness(
        top_k=step.removed,
        removed_top=step.top,
        removed_random=step.random,
        verdict=classify_faithfulness(step.top, step.random, text_matters=text_matters),
        curve=list(curve.values()),
    )
