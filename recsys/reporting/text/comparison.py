"""The labels and sentences of study tables, which pages, exports and the CLI have in common."""

from typing import Any

import pandas as pd

from recsys.core.formatting import pluralize
from recsys.core.modes import StudyType
from recsys.models.registry import MODELS, format_model_name

STUDY_TITLES: dict[StudyType, str] = {
    "baselines": "Baselines",
    "fusion": "Fusion",
    "ablation": "Ablation",
    "additions": "Our additions",
    "hyperparameters": "Settings",
}
STUDY_DESCRIPTIONS: dict[StudyType, str] = {
    "baselines": "The two papers' models against those that they were compared with, and against simple ones.",
    "fusion": "Other ways to join HNNER's two branches: the topics, and the encoder's reading of the text.",
    "ablation": "Each model with one of its parts taken out. If that makes it worse, the part earns its place.",
    "additions": "What we added to the papers' models, switched off one by one. If that makes it worse, it pays.",
    "hyperparameters": "One setting changed at a time. Judged on the validation reviews, so the test stays untouched.",
}
COST_TITLES = {
    "seconds": "Seconds to fit",
    "seconds_per_pass": "Seconds a pass",
    "parameters": "Parameters",
    "megabytes": "Peak memory in MB",
}
_METRIC_NAMES = {
    "rmse": "Typical error",
    "mae": "Average error",
    "ndcg": "Position score",
    "hr": "Hit rate",
    "mrr": "Reciprocal rank",
}


def get_model_summary(model_name: str) -> str:
    return MODELS[model_name].summary if model_name in MODELS else ""


def format_metric_name(metric: str) -> str:
    return f"{_METRIC_NAMES[metric.partition('@')[0]]} ({metric.upper()})"


def format_variant_name(row: Any) -> str:
    """Return the model's name and any swept setting, given a `row` of a study table."""
    name = format_model_name(row.model)
    return f"{name}, {row.setting} = {row.value}" if row.setting else name


def format_p_value(p_value: float) -> str:
    if pd.isna(p_value):
        return "–"
    return "<0.001" if p_value < 0.001 else f"{p_value:.3f}"


def format_interval(low: float, high: float) -> str:
    return "–" if pd.isna(low) else f"{low:+z.4f} to {high:+z.4f}"


def describe_sample_size(table: pd.DataFrame) -> str:
    """Return the numbers of reviews and seeds behind one mode's study table."""
    first_row, seed_counts = table.iloc[0], table.seeds[table.seeds > 0]
    if seed_counts.empty:
        return "No fit has finished."
    min_seeds, max_seeds = int(seed_counts.min()), int(seed_counts.max())
    seeds = pluralize(max_seeds, "seed") if min_seeds == max_seeds else f"{min_seeds} to {max_seeds} seeds"
    partition_name = "validation" if first_row.split == "valid" else first_row.split
    text = f"On {first_row.rows:,} {partition_name} reviews, with {seeds} a model."
    if min_seeds == 1:
        text += " With one seed, an interval leaves out some luck of training."
    return text


def describe_failures(table: pd.DataFrame) -> dict[str, str]:
    """Return the cause for each variant of a study table that has failed trials, by variant label."""
    descriptions = {}
    for row in table[table.failed_seeds > 0].drop_duplicates("variant").itertuples():
        counts = f"{row.failed_seeds} of {row.failed_seeds + row.seeds}"
        descriptions[row.variant] = f"{format_variant_name(row)} failed on {counts} seeds. {row.error}"
    return descriptions
