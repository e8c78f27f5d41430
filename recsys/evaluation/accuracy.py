"""Accuracy metrics of a run's models on the held-out reviews."""

from typing import Any

import numpy as np
import pandas as pd

from recsys.core.errors import Remedy, UserError
from recsys.core.metrics import compute_ranking_metrics, compute_rating_metrics
from recsys.core.modes import RANKING, SIDES_BY_MODE, Mode
from recsys.data.splitting import PARTITION_NAMES
from recsys.inference.held_out import describe_missing_held_out, get_held_out_indices, get_held_out_partition
from recsys.runs.loaded_run import LoadedRun
from recsys.runs.study_store import read_trials


def _read_variant_predictions(run: LoadedRun, model_name: str) -> pd.DataFrame:
    """Return the held-out predictions of the study trial whose weights `run.get_model(model_name)` loads."""
    study_models = run.list_study_models()
    trials = read_trials(run.path, study_models[model_name][0]) if model_name in study_models else []
    for trial in trials:
        if trial.seed == run.manifest.seed and not trial.error:
            is_held_out = run.data.partitions[trial.predictions.row] == get_held_out_partition(run.data)
            return trial.predictions[is_held_out].astype({"value": float})
    raise UserError(
        f"The held-out predictions of {model_name} are missing or damaged.",
        remedy=Remedy("rerun_study", purpose="To restore them"),
    )


def load_predictions(run: LoadedRun, model_name: str, mode: Mode) -> pd.Series:
    """Return the stored held-out predictions of a model of the run or of a study.

    Returns:
        Predicted ratings, or in ranking mode the 1-based ranks of the target items, indexed by review index.
    """
    is_run_model = model_name in run.model_names
    table = run.load_held_out(model_name) if is_run_model else _read_variant_predictions(run, model_name)
    return table[table["mode"] == mode].set_index("row").value


def compute_mode_metrics(mode: str, ratings: np.ndarray, predictions: np.ndarray) -> dict[str, float]:
    """Compute the ranking metrics in ranking mode, and otherwise the rating metrics.

    Args:
        mode: The prediction mode.
        ratings: The true ratings, shape (N,). Ranking mode ignores them.
        predictions: Predicted ratings, or the ranks of the target items, shape (N,).
    """
    return compute_ranking_metrics(predictions) if mode == RANKING else compute_rating_metrics(ratings, predictions)


def evaluate_mean_baseline(run: LoadedRun, mode: Mode) -> dict[str, float]:
    """Return the rating metrics of predicting the training mean for the held-out reviews of `mode`."""
    ratings = run.data.ratings[get_held_out_indices(run.context, mode)]
    return compute_rating_metrics(ratings, np.full(len(ratings), run.data.mean_rating))


def build_metrics_table(rows: list[dict[str, Any]]) -> pd.DataFrame:
    """Return `rows` as a table that is sorted by mode."""
    modes = list(SIDES_BY_MODE)
    return pd.DataFrame(sorted(rows, key=lambda row: modes.index(row["mode"])))


def evaluate_run(run: LoadedRun) -> pd.DataFrame:
    """Return a row for each model and mode, with `model`, `mode`, `split`, `rows` and the metrics.

    Raises:
        UserError: If the run has no held-out reviews.
    """
    partition_name = PARTITION_NAMES[get_held_out_partition(run.data)]
    rows = []
    for model_name in run.model_names:
        for mode, table in run.load_held_out(model_name).groupby("mode"):
            metrics = compute_mode_metrics(mode, run.data.ratings[table.row], table.value.to_numpy())
            if mode == RANKING:
                metrics |= run.load_training_record(model_name)["diagnostics"]
            rows.append({"model": model_name, "mode": mode, "split": partition_name, "rows": len(table), **metrics})
    if not rows:
        raise UserError(describe_missing_held_out(run.manifest.split))
    return build_metrics_table(rows)
