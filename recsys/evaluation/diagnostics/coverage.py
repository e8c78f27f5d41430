"""Catalogue coverage and popularity bias of a ranking model's top-K lists."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from recsys.core.metrics import TOP_K
from recsys.core.modes import RANKING
from recsys.data.dataset import Dataset
from recsys.evaluation.diagnostics.cache import CachedDiagnostic, build_review_inputs, shuffle_held_out_indices
from recsys.models.scoring import USER_BATCH_SIZE, iterate_catalogue_scores, select_top_items
from recsys.runs.loaded_run import LoadedRun

MAX_USER_COUNT = 2000
DECILE_COUNT = 10


@dataclass(frozen=True, kw_only=True)
class Coverage:
    """Statistics of one top-K list for each user.

    Attributes:
        recommended_item_count: The number of items that are in at least one list.
        recommended_distribution: The fraction of list entries in each popularity decile, most popular first.
        target_distribution: The same for the items that those users reviewed next.
        most_frequent_title: The title of the item that is in the most lists.
        most_frequent_fraction: The fraction of lists that contain that item.
    """

    user_count: int
    recommended_item_count: int
    catalogue_size: int
    recommended_distribution: np.ndarray
    target_distribution: np.ndarray
    most_frequent_title: str
    most_frequent_fraction: float

    @property
    def catalogue_fraction(self) -> float:
        return self.recommended_item_count / self.catalogue_size


def build_top_k_diagnostic(run: LoadedRun, model_name: str) -> CachedDiagnostic:
    """Record the top-K list of one held-out review for each of up to MAX_USER_COUNT users, as `row` and `item`."""
    model = run.get_model(model_name)

    def select_indices() -> np.ndarray:
        review_indices = shuffle_held_out_indices(run.context, RANKING)
        is_repeated_user = pd.Index(run.data.user_indices[review_indices]).duplicated()
        return review_indices[~is_repeated_user][:MAX_USER_COUNT]

    def measure_batch(review_indices: np.ndarray) -> pd.DataFrame:
        batches = iterate_catalogue_scores(model, build_review_inputs(model, RANKING, review_indices))
        top_items = [
            select_top_items(run.context, scores, TOP_K) for _, batch_scores in batches for scores in batch_scores
        ]
        lengths = [len(item_indices) for item_indices in top_items]
        return pd.DataFrame({"row": review_indices.repeat(lengths), "item": np.concatenate(top_items)})

    return CachedDiagnostic(
        run=run,
        stage=model_name,
        name="top-tens",
        select_indices=select_indices,
        measure_batch=measure_batch,
        batch_size=USER_BATCH_SIZE,
    )


def compute_coverage(data: Dataset, recommendations: pd.DataFrame) -> Coverage:
    """Summarize `recommendations`, the table of `build_top_k_diagnostic`."""
    catalogue_size, review_indices = len(data.item_ids), recommendations.row.unique()
    item_counts = recommendations.item.value_counts()
    popularity_ranks = np.argsort(-data.item_train_counts, kind="stable").argsort()
    deciles = popularity_ranks * DECILE_COUNT // catalogue_size

    def compute_decile_distribution(item_indices: np.ndarray) -> np.ndarray:
        return np.bincount(deciles[item_indices], minlength=DECILE_COUNT) / len(item_indices)

    return Coverage(
        user_count=len(review_indices),
        recommended_item_count=len(item_counts),
        catalogue_size=catalogue_size,
        recommended_distribution=compute_decile_distribution(recommendations.item.to_numpy()),
        target_distribution=compute_decile_distribution(data.item_indices[review_indices]),
        most_frequent_title=data.titles[item_counts.index[0]],
        most_frequent_fraction=item_counts.iloc[0] / len(review_indices),
    )
