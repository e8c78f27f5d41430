"""Accuracy metrics of ratings and rankings. Each of the N ranked lists has one held-out item."""

import numpy as np

CUTOFFS = (10, 20)
TOP_K = 10  # the list length that explanations and example cases refer to


def compute_rmse(actual: np.ndarray, predicted: np.ndarray) -> float:
    """Return the root mean squared error of `predicted` against `actual`, both of shape (N,)."""
    return float(np.sqrt(np.mean((actual - predicted) ** 2)))


def compute_rating_metrics(actual: np.ndarray, predicted: np.ndarray) -> dict[str, float]:
    """Return "rmse" and "mae" of `predicted` against `actual`, both of shape (N,)."""
    return {"rmse": compute_rmse(actual, predicted), "mae": float(np.mean(np.abs(actual - predicted)))}


def compute_ndcg(ranks: np.ndarray, cutoff: int) -> float:
    """Return the mean NDCG at `cutoff`.

    Args:
        ranks: The 1-based rank of each held-out item, shape (N,).
        cutoff: A rank above it scores 0.
    """
    return float(np.mean((ranks <= cutoff) / np.log2(ranks + 1)))


def compute_ranking_metrics(ranks: np.ndarray) -> dict[str, float]:
    """Compute the hit rate, MRR and NDCG at each of CUTOFFS.

    Args:
        ranks: The 1-based rank of each held-out item, shape (N,).

    Returns:
        The metrics by name, such as "ndcg@10".
    """
    metrics = {}
    for cutoff in CUTOFFS:
        is_hit = ranks <= cutoff
        metrics[f"hr@{cutoff}"] = float(np.mean(is_hit))
        metrics[f"mrr@{cutoff}"] = float(np.mean(is_hit / ranks))
        metrics[f"ndcg@{cutoff}"] = compute_ndcg(ranks, cutoff)
    return metrics
