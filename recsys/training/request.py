"""From the arguments of `recsys.train` to a trained run: validate them, read the files and choose the defaults."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from recsys.core.config import Config
from recsys.core.device import select_device
from recsys.core.errors import Message, Remedy, UserError, translate_memory_errors
from recsys.core.io import hash_file
from recsys.core.paths import parse_path, validate_run_name
from recsys.data.dataset import Dataset
from recsys.data.defaults import needs_multilingual_encoder, select_split
from recsys.data.preparation import build_dataset
from recsys.data.profile import describe_choices, describe_limitations, describe_reading
from recsys.data.readers.attributes import drop_attributes
from recsys.data.readers.cells import ID_FIELDS
from recsys.data.readers.dispatch import TableSource
from recsys.data.readers.items import read_optional_items
from recsys.data.readers.reviews import ReviewTable, read_reviews
from recsys.parallel.dask import connect_cluster
from recsys.runs.config_resolution import (
    describe_unused_arguments,
    list_encoders,
    normalize_model_name,
    resolve_configs,
    select_default_models,
)
from recsys.runs.loaded_run import LoadedRun
from recsys.runs.manifest import MANIFEST_FILE, Manifest
from recsys.training.manifest_diff import hash_table
from recsys.training.pipeline import train_run

MAX_SEED = 2**31 - 1


@dataclass(frozen=True, kw_only=True)
class TrainingRequest:
    """The arguments of `recsys.train`, whose docstring describes them."""

    reviews: TableSource
    out: str | Path
    items: TableSource | None
    columns: Mapping[str, str] | None
    item_columns: Mapping[str, str] | None
    sheet: str | None
    header_row: int | None
    day_first: bool | None
    zero: str | None
    scale: tuple[float, float] | None
    sample: int | None
    min_user_reviews: int
    models: str | Sequence[str] | None
    split: str | None
    preset: str
    seed: int
    encoder: str | Path | None
    device: str | None
    scheduler: str | None
    config: str | Path | None
    settings: Mapping[str, Any]
    overwrite: bool


def _resolve_request_configs(
    request: TrainingRequest, *, has_one_item: bool = False, multilingual: bool = False
) -> dict[str, Config]:
    if request.models is None:
        model_names = select_default_models(has_one_item=has_one_item)
    else:
        names = request.models.split(",") if isinstance(request.models, str) else request.models
        model_names = [normalize_model_name(name) for name in names]
    return resolve_configs(
        model_names, request.preset, request.encoder, request.config, request.settings, multilingual=multilingual
    )


def _validate_request(request: TrainingRequest, output_directory: Path) -> None:
    if not 0 <= request.seed <= MAX_SEED:
        raise UserError(f"seed must be between 0 and {MAX_SEED}, got {request.seed}.")
    if not (output_directory / MANIFEST_FILE).exists():  # an existing run resumes under any name
        validate_run_name(output_directory.name)
    _resolve_request_configs(request)


def _build_data_manifest(request: TrainingRequest, reviews: ReviewTable, data: Dataset, split: str) -> Manifest:
    if isinstance(request.reviews, pd.DataFrame):
        source, data_sha256 = "a DataFrame", hash_table(drop_attributes(reviews.table))
    else:
        source, data_sha256 = Path(request.reviews).name, hash_file(parse_path(request.reviews))
    return Manifest(
        source=source,
        data_sha256=data_sha256,
        synthetic=reviews.is_synthetic,
        split=split,
        seed=request.seed,
        scale=data.scale,
        columns=dict.fromkeys(ID_FIELDS, "") | reviews.columns,
    )


@translate_memory_errors(
    "Lower any size in the settings, or train on fewer users. Finished stages are kept.",
    Remedy("set_option", "sample", purpose="For fewer users"),
)
def run_training(request: TrainingRequest) -> LoadedRun:
    """Train or resume the run that `request` describes, and open it."""
    output_directory = parse_path(request.out)
    _validate_request(request, output_directory)  # before a large file is read
    device = select_device(request.device)

    reviews = read_reviews(
        request.reviews,
        columns=request.columns,
        zero=request.zero,
        sheet=request.sheet,
        header_row=request.header_row,
        day_first=request.day_first,
        min_user_reviews=request.min_user_reviews,
        sample=request.sample,
        seed=request.seed,
    )
    items = read_optional_items(request.items, request.item_columns, reviews.table.item_id)
    split = request.split or select_split(reviews.table)
    data = build_dataset(reviews, items, split=split, seed=request.seed, scale=request.scale)
    multilingual = needs_multilingual_encoder(data.reviews.text.iloc[data.train_indices])
    configs = _resolve_request_configs(request, has_one_item=data.has_one_item, multilingual=multilingual)

    encoders = list_encoders(configs) if data.has_text.any() else []
    inferred_scale = None if request.scale else data.scale
    messages: list[str | Message] = [
        *describe_choices(reviews, items, split=split, scale=data.scale, encoders=encoders),
        *describe_reading(reviews, items),
        *describe_limitations(reviews.table, split=split, scale=inferred_scale),
        *describe_unused_arguments(configs, request.encoder, request.settings),
    ]
    data_manifest = _build_data_manifest(request, reviews, data, split)
    with connect_cluster(request.scheduler) as cluster:
        train_run(
            output_directory,
            data_manifest,
            data,
            configs,
            device=device,
            cluster=cluster,
            overwrite=request.overwrite,
            replace_items=request.overwrite and request.items is not None,
            messages=messages,
        )
    return LoadedRun(output_directory, device)
