"""The limitations of a run's results. A caveat is listed only if it applies to the run."""

from collections.abc import Iterable, Iterator

import pandas as pd

from recsys.core.formatting import pluralize
from recsys.core.metrics import CUTOFFS
from recsys.core.modes import RANKING, REVIEW_GIVEN
from recsys.data.dataset import Dataset
from recsys.data.indices import TEST
from recsys.data.splitting import count_leaking_duplicates
from recsys.explain import notices
from recsys.inference.held_out import get_held_out_indices, get_held_out_partition
from recsys.models.registry import MODELS, format_model_name
from recsys.runs.loaded_run import LoadedRun

MIN_RELIABLE_REVIEW_COUNT = 1000

_TEMPORAL_LEAKAGE = "The models may have learned from reviews written after the ones that they were tested on"
_SPLIT_CAVEATS = {
    "last": "Each user's last review was held out, and users with fewer than three were not tested. "
    f"{_TEMPORAL_LEAKAGE}, so results in live use can be worse.",
    "random": f"Reviews were held out at random. {_TEMPORAL_LEAKAGE}, so results in live use can be worse.",
    "time": "The latest reviews were held out, so no model learned from a later review. The results describe "
    "that one period.",
    "column": "The file's own split column decided what was held out. Whether that split is fair was not checked.",
}


Caveat = tuple[str, str]  # a title and a text


def describe_small_catalogue(data: Dataset) -> str | None:
    """Return a warning if the whole catalogue fits into a top-K list, which makes that hit rate 1 for every model."""
    item_count = len(data.item_ids)
    metric_names = [f"HR@{cutoff}" for cutoff in CUTOFFS if item_count <= cutoff]
    if not metric_names:
        return None
    verb = "is" if len(metric_names) == 1 else "are"
    return (
        f"With only {pluralize(item_count, 'item')}, {' and '.join(metric_names)} {verb} meaningless: "
        "every item is in the list, whatever the model. So few items also raise MRR and NDCG."
    )


def _list_split_caveats(run: LoadedRun) -> Iterator[Caveat]:
    data = run.data
    yield "The split", _SPLIT_CAVEATS[run.manifest.split]
    if run.manifest.split == "column" and (copy_count := count_leaking_duplicates(data.reviews, data.duplicate_groups)):
        yield "Copies", f"{copy_count:,} held-out reviews repeat a text that their author also wrote in a training row."
    if get_held_out_partition(data) != TEST:
        yield (
            "No test rows",
            "The results are on the validation reviews, which also decided when training stopped, so they "
            "are likely to flatter the models.",
        )


def _join_model_names(model_names: Iterable[str]) -> str:
    return ", ".join(map(format_model_name, dict.fromkeys(model_names)))


def _list_model_caveats(metrics: pd.DataFrame) -> Iterator[Caveat]:
    if (metrics["mode"] == REVIEW_GIVEN).any():
        yield (
            "Review given",
            "In this mode the model reads the very review that it rates. That review does not exist for an "
            "item that the user has not tried, so these errors are no forecast and cannot be set against "
            "those of history only.",
        )
    single_seed_rows = metrics[metrics.seeds == 1] if "seeds" in metrics else metrics
    if names := _join_model_names(single_seed_rows.model):
        yield "One seed", f"{names}: trained only once, so a small gap to another model may be the luck of training."
    reconstructions = [row.model for row in metrics.itertuples() if row.mode in MODELS[row.model].reconstructed_modes]
    if names := _join_model_names(reconstructions):
        yield "Reconstructions", f"{names}. {notices.RECONSTRUCTION}"


def _list_held_out_caveats(run: LoadedRun, *, has_ranking: bool) -> Iterator[Caveat]:
    data = run.data
    review_indices = data.get_partition_indices(get_held_out_partition(data))
    review_count = len(review_indices)
    if review_count < MIN_RELIABLE_REVIEW_COUNT:
        yield "A small test", f"The results rest on {review_count:,} held-out reviews, so they are rough."
    if cold_count := int((data.item_train_counts[data.item_indices[review_indices]] == 0).sum()):
        yield (
            "New items",
            f"{cold_count:,} of the {review_count:,} held-out reviews are of items with no training review.",
        )
    if not has_ranking:
        return
    if (ranked_count := len(get_held_out_indices(run.context, RANKING))) < review_count:
        yield (
            "A sample",
            f"Rankers were tested on a random {ranked_count:,} of the {review_count:,} held-out reviews, the same for "
            "every model. Each was ranked among all the items that its user had not reviewed.",
        )
    if warning := describe_small_catalogue(data):
        yield "A small catalogue", warning
    yield (
        "Ranking",
        "Any item that the user went on to review counts as a hit, even one that they disliked. "
        "No effect on clicks or sales was measured.",
    )


def _list_data_caveats(data: Dataset) -> Iterator[Caveat]:
    if not data.has_histories:
        yield "No history", "No user has a second review, so nothing here predicts or recommends for a particular user."
    if dropped_counts := {reason: count for reason, count in data.dropped_counts.items() if count}:
        reasons = "; ".join(f"{reason} ({count:,})" for reason, count in dropped_counts.items())
        yield "Dropped rows", f"{sum(dropped_counts.values()):,} of the file's rows were left out: {reasons}."
    if undated_count := int(data.reviews.timestamp.isna().sum()):
        partly_undated = f"{undated_count:,} of the reviews have no date, and count as the oldest."
        yield "No dates", partly_undated if data.is_dated else notices.UNDATED
    if not data.has_text.any():
        yield "No text", "No review has text, so every model learned from the ratings alone."
    elif textless_count := int((~data.has_text).sum()):
        yield "No text", f"{textless_count:,} of the reviews have no text, and count only as ratings."


def list_caveats(run: LoadedRun, metrics: pd.DataFrame) -> Iterator[Caveat]:
    """Yield the caveats that apply. `metrics` has a row for each model and mode, and none if nothing was held out."""
    if run.manifest.synthetic:
        yield "Synthetic data", f"{notices.SYNTHETIC} The results say nothing about real customers."
    if len(metrics):
        yield from _list_split_caveats(run)
        yield from _list_model_caveats(metrics)
        yield from _list_held_out_caveats(run, has_ranking=RANKING in set(metrics["mode"]))
    yield from _list_data_caveats(run.data)
    if run.data.has_text.any() and any(run.get_capabilities(name).has_attention for name in run.model_names):
        yield (
            "Explanations",
            "An explanation describes the model, not the customer. What a model looked at need not be what "
            "mattered to its answer, and the saved cases are the analyst's choice, not a fair sample.",
        )
