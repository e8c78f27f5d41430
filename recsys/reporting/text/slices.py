"""The names of slices, and the summary of an error analysis."""

from collections.abc import Iterator

from recsys.core.formatting import pluralize
from recsys.core.modes import RANKING, Mode
from recsys.evaluation.diagnostics.slices import (
    MIN_PAIR_COUNT,
    Category,
    CountRange,
    Dimension,
    ErrorAnalysis,
    RatingLevel,
    Slice,
    Topic,
)
from recsys.models.registry import format_model_name

DIMENSION_NAMES: dict[Dimension, str] = {
    "user_activity": "User activity",
    "item_popularity": "Item popularity",
    "cold_start": "Cold start",
    "true_rating": "True rating",
    "review_length": "Review length",
    "topic": "Topic",
}
_CATEGORY_NAMES: dict[Category, str] = {
    "new_item": "items with no training review",
    "new_user": "users with no training review",
    "cold_user_and_item": "cold users on cold items",
    "cold_item": "cold items",
    "cold_user": "cold users",
    "warm": "known users on known items",
    "no_topic": "reviews with no topic",
    "all": "all held-out pairs",
}
# The words before a count, and the noun that is counted.
_COUNT_PHRASES: dict[Dimension | None, tuple[str, str]] = {
    "user_activity": ("users with", "training review"),
    "item_popularity": ("items with", "training review"),
    "review_length": ("reviews of", "word"),
}


def format_slice_name(data_slice: Slice) -> str:
    """Return a lower-case noun phrase that is unique within the slice's dimension."""
    key = data_slice.key
    if isinstance(key, CountRange):
        prefix, noun = _COUNT_PHRASES[data_slice.dimension]
        lower_bound = "" if key.low == key.high else f"{key.low:,} to "
        return f"{prefix} {lower_bound}{pluralize(key.high, noun)}"
    if isinstance(key, RatingLevel):
        return f"reviews rated about {key.rating:g}" if key.is_rounded else f"reviews rated {key.rating:g}"
    if isinstance(key, Topic):
        return f"topic {key.number} ({key.name})"
    return _CATEGORY_NAMES[key]


def format_slice_metric(mode: Mode, value: float | None) -> str:
    if value is None:
        return "–"
    return f"{value:.1%}" if mode == RANKING else f"{value:.2f}"


def _describe_slice(mode: Mode, data_slice: Slice) -> str:
    metric = format_slice_metric(mode, data_slice.metric.value)
    return f"{format_slice_name(data_slice)} ({metric}, {pluralize(data_slice.pair_count, 'pair')})"


def _describe_overall_metric(analysis: ErrorAnalysis) -> str:
    name, pair_count = format_model_name(analysis.model_name), analysis.overall.pair_count
    metric = format_slice_metric(analysis.mode, analysis.overall.metric.value)
    if analysis.mode == RANKING:
        return f"{name} puts {metric} of the {pair_count:,} held-out items in the top ten."
    return f"{name} is typically off by {metric} on the {pair_count:,} held-out ratings."


def _describe_weaknesses(analysis: ErrorAnalysis) -> Iterator[str]:
    if weak_slices := analysis.select_main_weaknesses():
        descriptions = [_describe_slice(analysis.mode, data_slice) for data_slice in weak_slices]
        yield f"It is measurably weak on {', and also on '.join(descriptions)}."
        if worse_slice := analysis.find_worse_slice(weak_slices[0]):
            description = _describe_slice(analysis.mode, worse_slice)
            yield f"It looks even worse on {description}, but that is too few to be sure."
    elif analysis.overall.pair_count < 2 * MIN_PAIR_COUNT:
        yield "That is too few to say where it fails."
    else:
        yield f"No slice of {MIN_PAIR_COUNT} pairs or more is worse than the rest by more than chance."


def _describe_baseline_advantage(analysis: ErrorAnalysis) -> Iterator[str]:
    slices = analysis.list_slices_behind_baseline()
    if not analysis.baseline_name or not slices:
        return
    role = "from history only" if analysis.baseline_name == analysis.model_name else "the run's simplest model"
    count_phrase = f"{len(slices)} slices, most of all on " if len(slices) > 1 else ""
    baseline_metric = format_slice_metric(analysis.mode, slices[0].baseline_metric)
    model_metric = format_slice_metric(analysis.mode, slices[0].metric.value)
    yield (
        f"{format_model_name(analysis.baseline_name)}, {role}, does better on "
        f"{count_phrase}{format_slice_name(slices[0])} ({baseline_metric} against {model_metric})."
    )


def format_error_summary(analysis: ErrorAnalysis) -> str:
    """Return a paragraph on the overall metric, the weak slices, and those on which the baseline is better."""
    return " ".join(
        [_describe_overall_metric(analysis), *_describe_weaknesses(analysis), *_describe_baseline_advantage(analysis)]
    )
