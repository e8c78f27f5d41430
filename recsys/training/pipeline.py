"""Build the stages of a run, from split reviews to trained models."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import pandas as pd
import torch

from recsys.core.config import Config
from recsys.core.errors import Message, Remedy, UserError
from recsys.core.formatting import pluralize
from recsys.core.progress import log_message, report_finished, report_step
from recsys.data.dataset import Dataset
from recsys.data.readers.items import merge_items
from recsys.data.splitting import PARTITION_NAMES
from recsys.inference.held_out import describe_missing_held_out
from recsys.models.inputs import RunContext
from recsys.parallel.dask import Cluster
from recsys.runs.config_resolution import ATTRIBUTES_STAGE, TOPICS_STAGE, list_encoders
from recsys.runs.manifest import MANIFEST_FILE, Manifest, read_manifest, write_manifest
from recsys.runs.stages import STAGES_DIRECTORY, is_intact, lock_run, prune_stages, write_stage
from recsys.text.cache import CacheContext
from recsys.text.corpus import Corpus
from recsys.text.encoder.files import find_revision
from recsys.text.topics.model import TopicModel
from recsys.text.topics.selection import TopicsConfig, fit_topics
from recsys.training.fit import write_model_stage
from recsys.training.manifest_diff import TrainingPlan, compute_reviews_key, plan_training

STEP_DESCRIPTIONS = {
    "data": "Saving the reviews",
    "items": "Saving the item titles",
    ATTRIBUTES_STAGE: "Saving the attributes",
    "text": "Splitting the text into sentences",
    TOPICS_STAGE: "Finding topics",
}


def _describe_dataset(data: Dataset) -> str:
    partition_sizes = ", ".join(
        f"{len(data.get_partition_indices(partition)):,} {name}" for partition, name in enumerate(PARTITION_NAMES)
    )
    lines = [f"{len(data.user_ids):,} users, {pluralize(len(data.item_ids), 'item')}; reviews: {partition_sizes}"]
    lines += [f"Dropped {count:,}: {reason}" for reason, count in data.dropped_counts.items()]
    return "\n".join(lines)


def _merge_stored_items(output_directory: Path, old: Manifest, data: Dataset) -> None:
    """Fill the empty fields of `data.items` from the items of the run in `output_directory`."""
    directory = output_directory / STAGES_DIRECTORY / old.stages["items"]
    if is_intact(directory):
        data.set_items(merge_items(data.items.reset_index(), pd.read_parquet(directory / "items.parquet")))
    else:
        remedy = Remedy("set_option", "items", purpose="To restore them")
        log_message(Message("The run's item titles are damaged.", remedy))


def _ensure_stage(output_directory: Path, plan: TrainingPlan, name: str, build: Callable[[Path], None]) -> Path:
    """Return the stage's directory, after filling it with `build` unless it is already intact."""
    directory = output_directory / STAGES_DIRECTORY / plan.manifest.stages[name]
    if not is_intact(directory):
        report_step(STEP_DESCRIPTIONS.get(name, f"Training {name}"))
        with write_stage(directory) as temporary_directory:
            build(temporary_directory)
    elif name in plan.configs:
        log_message(f"{name}: already trained")
    return directory


def _build_context(
    output_directory: Path, plan: TrainingPlan, data: Dataset, device: torch.device, cluster: Cluster | None
) -> RunContext:
    """Ensure the stages that every model depends on, and load them."""
    ensure_stage = partial(_ensure_stage, output_directory, plan)
    ensure_stage("data", data.save)
    ensure_stage("items", data.save_items)
    if len(data.attributes.columns):
        ensure_stage(ATTRIBUTES_STAGE, data.save_attributes)

    texts = data.reviews.text.array
    text_directory = ensure_stage("text", lambda directory: Corpus.fit(texts, data.train_indices).save(directory))
    corpus = Corpus.load(text_directory, texts)

    manifest, topics_config = plan.manifest, plan.configs[TOPICS_STAGE]
    assert isinstance(topics_config, TopicsConfig)
    topics_directory = ensure_stage(
        TOPICS_STAGE,
        lambda directory: fit_topics(corpus, data.train_indices, topics_config, manifest.seed).save(directory),
    )
    return RunContext(
        data=data,
        corpus=corpus,
        topics=TopicModel.load(topics_directory, corpus),
        encoder_revisions=manifest.encoders,
        device=device,
        seed=manifest.seed,
        cache_context=CacheContext(output_directory, manifest.data_sha256, cluster),
    )


def _train_models(output_directory: Path, plan: TrainingPlan, old: Manifest | None, context: RunContext) -> None:
    """Write the manifest after each model, so that it is usable; when replacing a run, only after the last."""
    names = [name for name in plan.configs if name != TOPICS_STAGE]
    old_stages = old.stages if old else {}
    for index, name in enumerate(names):
        _ensure_stage(output_directory, plan, name, partial(write_model_stage, name, plan.configs[name], context))
        remaining_names = names[index + 1 :]
        if plan.conflict and remaining_names:
            continue
        untrained_names = set(remaining_names) - old_stages.keys()
        write_manifest(output_directory, plan.manifest.exclude_stages(untrained_names))
        report_finished(name)


def train_run(
    output_directory: Path,
    data_manifest: Manifest,
    data: Dataset,
    configs: dict[str, Config],
    *,
    device: torch.device,
    cluster: Cluster | None,
    overwrite: bool,
    replace_items: bool,
    messages: Sequence[str | Message],
) -> None:
    """Build the stages that `output_directory` lacks.

    Args:
        output_directory: The run's directory.
        data_manifest: A manifest that describes only the data.
        data: The split reviews and their items.
        configs: The result of `resolve_configs`.
        device: Where the models are trained.
        cluster: Where the text is encoded; None for this process.
        overwrite: Whether a run made from other data or settings may be replaced.
        replace_items: If False, a run on the same reviews keeps the item fields that `data` lacks.
        messages: Logged once the training can no longer be refused.

    Raises:
        UserError: The directory is locked, or it holds a conflicting run and `overwrite` is False.
    """
    revisions = {name: find_revision(name) if data.has_text.any() else "" for name in list_encoders(configs)}
    with lock_run(output_directory):
        old = read_manifest(output_directory) if (output_directory / MANIFEST_FILE).exists() else None
        reviews_key = compute_reviews_key(data, data_manifest.seed)
        if old and not replace_items:
            has_same_file = old.data_sha256 == data_manifest.data_sha256
            if has_same_file or old.stages["data"] == f"data-{reviews_key}":
                _merge_stored_items(output_directory, old, data)
        plan = plan_training(
            output_directory,
            old=old,
            data_manifest=data_manifest,
            data=data,
            reviews_key=reviews_key,
            configs=configs,
            revisions=revisions,
        )
        if plan.conflict and not overwrite:
            raise UserError(plan.conflict)

        for message in (*messages, _describe_dataset(data)):
            log_message(message)
        if len(data.train_indices) == len(data.ratings):
            log_message(describe_missing_held_out(data_manifest.split))

        context = _build_context(output_directory, plan, data, device, cluster)
        _train_models(output_directory, plan, old, context)
        prune_stages(output_directory, plan.manifest)
