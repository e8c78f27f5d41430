"""Stability of sentence attributions between two training seeds."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from recsys.core.modes import Mode
from recsys.evaluation.diagnostics.cache import (
    SAMPLE_PAIR_COUNT,
    CachedDiagnostic,
    build_review_inputs,
    sample_review_indices,
)
from recsys.evaluation.diagnostics.faithfulness import (
    SentenceAttributions,
    compute_sentence_attributions,
    has_enough_sentences,
)
from recsys.explain.faithfulness import MIN_SENTENCE_COUNT, get_deletion_count, select_top_fraction
from recsys.runs.loaded_run import LoadedRun

COLUMNS = ["row", "attention_order", "attention_top", "effect_order", "effect_top", "random"]


def _compute_agreement(first: np.ndarray | None, second: np.ndarray | None) -> tuple[float, float]:
    """Return Spearman's correlation, and the overlap of the top fifths by magnitude. Constant weights give NaN."""
    from scipy.stats import rankdata  # slow to import

    if first is None or second is None or not np.ptp(first) or not np.ptp(second):
        return np.nan, np.nan
    overlap = np.isin(select_top_fraction(np.abs(first)), select_top_fraction(np.abs(second))).mean()
    return np.corrcoef(rankdata(first), rankdata(second))[0, 1], overlap


def compare_attributions(
    review_indices: np.ndarray, first: Sequence[SentenceAttributions], second: Sequence[SentenceAttributions]
) -> pd.DataFrame:
    """Measure the agreement between two models that have the same config and data.

    Args:
        review_indices: Shape (B,).
        first: One model's attributions for each of the B pairs.
        second: The other model's.

    Returns:
        The COLUMNS for each pair with enough sentences: the rank correlation (`_order`) and the top-fifth overlap
        (`_top`) of each attribution method, and the expected overlap at `random`.
    """
    rows = []
    for review_index, first_pair, second_pair in zip(review_indices, first, second, strict=True):
        if (sentence_count := len(first_pair.slots)) >= MIN_SENTENCE_COUNT:
            attention_agreement = _compute_agreement(first_pair.attention, second_pair.attention)
            effect_agreement = _compute_agreement(first_pair.effects, second_pair.effects)
            random_overlap = get_deletion_count(sentence_count) / sentence_count
            rows.append((review_index, *attention_agreement, *effect_agreement, random_overlap))
    return pd.DataFrame(np.reshape(rows, (-1, len(COLUMNS))), columns=COLUMNS).astype({"row": int})


def build_seed_diagnostic(
    run: LoadedRun, model_name: str, mode: Mode, pair_count: int = SAMPLE_PAIR_COUNT
) -> CachedDiagnostic | None:
    """Return None unless a study has stored the model's weights for the next seed."""
    model, next_seed_model = run.get_model(model_name), run.get_next_seed_model(model_name)
    if next_seed_model is None:
        return None

    def measure_batch(review_indices: np.ndarray) -> pd.DataFrame:
        first, second = (
            compute_sentence_attributions(seed_model, build_review_inputs(seed_model, mode, review_indices))
            for seed_model in (model, next_seed_model)
        )
        return compare_attributions(review_indices, first, second)

    return CachedDiagnostic(
        run=run,
        stage=model_name,
        name=f"{mode}-seeds-{pair_count}",
        select_indices=lambda: sample_review_indices(model, mode, has_enough_sentences, pair_count),
        measure_batch=measure_batch,
    )
