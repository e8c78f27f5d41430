"""The estimated time and disk space of a training."""

import shutil
from collections.abc import Mapping
from pathlib import Path

from recsys.core.config import Config
from recsys.core.paths import get_cache_directory, get_runs_directory
from recsys.data.splitting import filter_users
from recsys.training.cost_estimate import estimate_cost
from recsys.ui.components.html import render_callout, render_template
from recsys.ui.views.data.file_summary import FileSummary, round_row_count


def format_size(byte_count: float) -> str:
    return f"{byte_count / 1e9:,.1f} GB" if byte_count >= 1e9 else f"{max(1, byte_count / 1e6):.0f} MB"


def _get_free_bytes(directory: Path) -> int:
    existing_directory = next(path for path in (directory, *directory.parents) if path.exists())
    return shutil.disk_usage(existing_directory).free


def render_cost_estimate(
    summary: FileSummary, file_row_count: int, sample_size: int | None, configs: Mapping[str, Config]
) -> None:
    """Render the estimate, and a warning for each disk that lacks the space.

    Args:
        summary: The summary of the file, or of its first batch.
        file_row_count: The estimated row count of the entire file.
        sample_size: The number of users to sample, or None for all.
        configs: The config of each stage to train, by name.
    """
    reviews = summary.review_lengths
    if sample_size:
        reviews, _ = filter_users(reviews, min_review_count=1, sample=sample_size, seed=0)
    row_count, qualifier = len(reviews), ""
    if summary.is_partial and sample_size:  # the sampled users may have more reviews in the unread rows
        sampled_row_count = sample_size * len(summary.review_lengths) // summary.profile["users"]
        row_count, qualifier = min(file_row_count, sampled_row_count), "at least "
    elif summary.is_partial:
        row_count, qualifier = round_row_count(file_row_count), "about "
    cost = estimate_cost(row_count, round(row_count * reviews.word_count.mean()), configs)
    render_template("data_estimate", row_count=row_count, qualifier=qualifier, cost=cost, format_size=format_size)
    required_bytes = {
        get_runs_directory(): cost.run_bytes,
        get_cache_directory().resolve(): cost.peak_bytes if cost.cache_bytes else 0,
    }
    for directory, byte_count in required_bytes.items():
        if (free_bytes := _get_free_bytes(directory)) < byte_count:
            render_callout(
                f"Only {format_size(free_bytes)} are free in {directory}. Make room, or train on a sample.", "warning"
            )
