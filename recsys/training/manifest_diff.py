"""Plan the manifest of a training, and compare it with that of the run already in the output directory.

A stage's directory is named by a hash of all that it depends on. A repeated training therefore finds its finished
stages, and a changed one builds its stages beside the old ones.
"""

import hashlib
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

import pandas as pd

from recsys import __version__
from recsys.core.config import ENCODER_KEY, Config
from recsys.core.errors import Message, Remedy
from recsys.core.io import compute_fingerprint
from recsys.data.dataset import Dataset
from recsys.runs.config_resolution import ATTRIBUTES_STAGE, TOPICS_STAGE, build_model_config, list_encoders
from recsys.runs.manifest import Manifest
from recsys.text.encoder.files import has_revision

RECORDED_LIBRARIES = ("torch", "transformers", "tomotopy", "gensim", "numpy", "pandas")


@dataclass(frozen=True)
class TrainingPlan:
    manifest: Manifest  # of the finished run, with the old models that it retains
    configs: dict[str, Config]  # of the topics and of the models to train, in training order
    conflict: Message | None = None  # set if the training would replace stages of the old run


def hash_table(table: pd.DataFrame) -> str:
    return hashlib.sha256(table.to_csv(index=False, lineterminator="\n").encode()).hexdigest()


def compute_reviews_key(data: Dataset, seed: int) -> str:
    return compute_fingerprint(hash_table(data.reviews[["review_id", "split", "moment"]]), seed)


def compute_items_key(data: Dataset) -> str:
    return compute_fingerprint(hash_table(data.items.reset_index()))


def _build_manifest(
    data_manifest: Manifest, data: Dataset, reviews_key: str, configs: dict[str, Config], revisions: dict[str, str]
) -> Manifest:
    """Return `data_manifest` with the stages that training `configs` builds."""
    # Models and studies depend on this key. It omits a scale equal to the training range, so that format-1 stages
    # keep their names.
    custom_scale = [] if data.scale == data.training_range else [data.scale]
    topics_key = compute_fingerprint(reviews_key, configs[TOPICS_STAGE].model_dump(), *custom_scale)
    keys = {"data": reviews_key, "text": reviews_key, "items": compute_items_key(data)}
    if len(data.attributes.columns):
        keys[ATTRIBUTES_STAGE] = compute_fingerprint(reviews_key, hash_table(data.attributes))
    for name, config in configs.items():
        keys[name] = compute_fingerprint(topics_key, config.model_dump(), revisions.get(config.encoder_name or ""))
    return data_manifest.model_copy(
        update={
            "configs": {name: config.model_dump(mode="json") for name, config in configs.items()},
            "encoders": revisions,
            "stages": {name: f"{name}-{key}" for name, key in keys.items()},
            "versions": {"reviewlens": __version__, **{name: version(name) for name in RECORDED_LIBRARIES}},
        }
    )


def _match_local_encoders(
    old: Manifest, configs: dict[str, Config], revisions: dict[str, str]
) -> tuple[dict[str, Config], dict[str, str]]:
    """Keep the recorded name and revision of a local encoder whose files are unchanged, even if it has moved.

    The directory names of stages and of trials depend on both.
    """
    configs, revisions = dict(configs), dict(revisions)
    for encoder_name in list(revisions):
        matches = {
            name: revision for name, revision in old.encoders.items() if has_revision(Path(encoder_name), revision)
        }
        revisions |= matches
        for model_name, config in configs.items():
            recorded_name = old.configs.get(model_name, {}).get(ENCODER_KEY)
            if recorded_name in matches and config.encoder_name == encoder_name:
                renamed_config = config.apply_overrides({ENCODER_KEY: recorded_name})
                if renamed_config == build_model_config(model_name, old.configs[model_name]):
                    configs[model_name] = renamed_config
    return configs, {name: revisions[name] for name in list_encoders(configs)}


def _has_same_topics(old: Manifest, new: Manifest) -> bool:
    return old.stages[TOPICS_STAGE] == new.stages[TOPICS_STAGE]


def _find_outdated_models(old: Manifest, new: Manifest) -> dict[str, Config]:
    """Return the configs of the models that would be retained although their encoder has a new revision."""
    if not _has_same_topics(old, new):
        return {}
    changed_encoders = {name for name, revision in old.encoders.items() if new.encoders.get(name, revision) != revision}
    return {
        name: build_model_config(name, values)
        for name, values in old.configs.items()
        if name not in new.configs and values.get(ENCODER_KEY) in changed_encoders
    }


def _describe_difference(old: Manifest, new: Manifest, training_range: tuple[float, float]) -> str | None:
    """Return the first input of `old` that `new` changes, with its old value, or None if `new` only adds stages."""
    if old.data_sha256 != new.data_sha256 and old.stages["data"] != new.stages["data"]:
        return "other reviews"  # first, since another file can also change the default split
    if old.split != new.split:
        return f"split={old.split}"
    if old.seed != new.seed:
        return f"seed={old.seed}"
    if old.stages["data"] != new.stages["data"]:
        return "other reviews"
    if (old_scale := old.scale or training_range) != new.scale:
        return f"the rating scale {old_scale[0]:g},{old_scale[1]:g}"
    for name, values in new.configs.items():
        if name in old.stages and old.stages[name] != new.stages[name]:
            changes = [f"{name}.{key}={value}" for key, value in old.configs[name].items() if values.get(key) != value]
            return ", ".join(changes) or f"another version of {name} or of its encoder"
    return None


def _merge_manifests(old: Manifest, new: Manifest) -> Manifest:
    """Return `new` with the models of `old`, if those were trained on the same topics."""
    if not _has_same_topics(old, new):
        return new
    return new.model_copy(
        update={
            "configs": old.configs | new.configs,
            "encoders": old.encoders | new.encoders,
            "stages": old.stages | new.stages,
        }
    )


def _describe_conflict(
    output_directory: Path, difference: str, deleted_names: list[str], retrained_names: list[str]
) -> Message:
    text = (
        f"{output_directory} holds a run made with {difference}. "
        "Give the same to resume it or add to it, or choose another name for the run."
    )
    if deleted_names:
        text += f" Replacing it deletes {', '.join(deleted_names)}."
    if retrained_names:
        text += f" Replacing it retrains {', '.join(retrained_names)}."
    return Message(text, Remedy("set_option", "overwrite", True, purpose="To replace it"))


def plan_training(
    output_directory: Path,
    *,
    old: Manifest | None,
    data_manifest: Manifest,
    data: Dataset,
    reviews_key: str,
    configs: dict[str, Config],
    revisions: dict[str, str],
) -> TrainingPlan:
    """Decide which stages the run will have.

    Args:
        output_directory: The run's directory, for the conflict's message.
        old: The manifest that is already there.
        data_manifest: A manifest that describes only the data.
        data: The split reviews and their items.
        reviews_key: The result of `compute_reviews_key`.
        configs: The result of `resolve_configs`.
        revisions: The revision of each encoder in `configs`, by name.
    """
    if old is None:
        return TrainingPlan(_build_manifest(data_manifest, data, reviews_key, configs, revisions), configs)

    configs, revisions = _match_local_encoders(old, configs, revisions)
    new = _build_manifest(data_manifest, data, reviews_key, configs, revisions)
    if outdated_configs := _find_outdated_models(old, new):  # a run records one revision for each encoder
        configs = configs | outdated_configs
        new = _build_manifest(data_manifest, data, reviews_key, configs, revisions)
    merged = _merge_manifests(old, new)
    difference = _describe_difference(old, new, data.training_range)
    if difference is None:
        return TrainingPlan(merged, configs)
    deleted_names = [name for name in old.configs if name not in merged.configs]
    conflict = _describe_conflict(output_directory, difference, deleted_names, list(outdated_configs))
    return TrainingPlan(merged, configs, conflict)
