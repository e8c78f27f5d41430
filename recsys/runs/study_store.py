"""A run's studies on disk: a list of variants for each study, and a directory of trials for each variant.

A variant's directory is named by a hash of all that its trials depend on, so studies reuse each other's trials.
"""

import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import pandas as pd
from pydantic import BaseModel

from recsys.core.config import ENCODER_KEY
from recsys.core.errors import Message
from recsys.core.io import compute_fingerprint, write_atomically, write_json
from recsys.core.modes import STUDY_TYPES, Mode, StudyType
from recsys.models.registry import MODELS
from recsys.runs.config_resolution import TOPICS_STAGE, build_model_config, find_config_values
from recsys.runs.manifest import Manifest

STUDIES_DIRECTORY = "studies"
_PREDICTION_DTYPES: dict[str, Any] = {"row": "i4", "mode": str, "value": "f4"}


class Variant(BaseModel, frozen=True):
    """A model with one config, as a study lists it. The field names are stored."""

    model: str  # its name in the registry
    config: dict[str, Any]  # values by key
    modes: tuple[Mode, ...]  # those that the study fits and scores
    uses_text: bool
    key: str  # the name of its directory
    setting: str | None = None  # in a sweep, the key whose value differs from the run's config
    revision: str | None = None  # of its encoder

    @property
    def label(self) -> str:
        return self.model if self.setting is None else f"{self.model}.{self.setting}={self.config[self.setting]}"

    @property
    def encoder_name(self) -> str:
        """Empty for a model with no encoder."""
        return self.config.get(ENCODER_KEY, "")

    def has_config(self, values: dict[str, Any]) -> bool:
        """Return whether `values` equal its config. A key that either one lacks takes its default."""
        return build_model_config(self.model, values) == build_model_config(self.model, self.config)


class Study(BaseModel, frozen=True):
    """The field names are stored."""

    kind: StudyType
    topics: str  # the directory name of the topics stage, whose hash also covers the rows and the split
    seeds: int
    variants: tuple[Variant, ...]


@dataclass(frozen=True)
class Trial:
    """The result of fitting one variant with one seed."""

    seed: int
    predictions: pd.DataFrame  # row, mode and value (a rating, or a rank); empty if it failed
    record: dict[str, Any]  # curves, seconds, parameters, peak_bytes, device, diagnostics; or error and remedy

    @classmethod
    def from_failure(cls, seed: int, message: Message) -> Self:
        return cls(seed, pd.DataFrame(), {"error": message.text, "remedy": message.to_dict()["remedy"]})

    @property
    def error(self) -> str | None:
        """The cause of the failure, without its remedy."""
        return self.record.get("error")

    @property
    def error_message(self) -> Message | None:
        """The cause of the failure with its remedy. Older records have no remedy."""
        return Message.from_dict({"text": self.error, "remedy": self.record.get("remedy")}) if self.error else None


def _get_study_path(run_directory: Path, study_type: StudyType) -> Path:
    return run_directory / STUDIES_DIRECTORY / f"{study_type}.json"


def _get_trials_directory(run_directory: Path) -> Path:
    return run_directory / STUDIES_DIRECTORY / "fits"


def _get_variant_directory(run_directory: Path, variant: Variant) -> Path:
    return _get_trials_directory(run_directory) / Path(variant.key).name


def get_weights_directory(run_directory: Path, variant: Variant, seed: int) -> Path:
    return _get_variant_directory(run_directory, variant) / f"seed-{seed}"


def get_trial_path(run_directory: Path, variant: Variant, seed: int) -> Path:
    return _get_variant_directory(run_directory, variant) / f"seed-{seed}.parquet"


def write_trial(run_directory: Path, variant: Variant, trial: Trial) -> None:
    predictions = trial.predictions.reindex(columns=list(_PREDICTION_DTYPES)).astype(_PREDICTION_DTYPES)
    predictions.attrs = trial.record
    with write_atomically(get_trial_path(run_directory, variant, trial.seed)) as temporary_path:
        predictions.to_parquet(temporary_path, compression="zstd", index=False)


def read_trials(run_directory: Path, variant: Variant) -> list[Trial]:
    """Return the variant's trials in seed order, failed ones included. A damaged file counts as not yet fitted."""
    trials = []
    for path in _get_variant_directory(run_directory, variant).glob("seed-*.parquet"):
        try:
            predictions = pd.read_parquet(path)
            seed = int(path.stem.removeprefix("seed-"))
        except (OSError, ValueError):
            continue
        record, predictions.attrs = predictions.attrs, {}
        trials.append(Trial(seed, predictions, record))
    return sorted(trials, key=lambda trial: trial.seed)


def _read_study_file(run_directory: Path, study_type: StudyType) -> Study | None:
    """Return None for a missing or damaged file. Repeating the study rewrites it, and reuses its trials."""
    try:
        return Study.model_validate_json(_get_study_path(run_directory, study_type).read_bytes())
    except (OSError, ValueError):
        return None


def find_damaged_studies(run_directory: Path) -> list[StudyType]:
    return [
        study_type
        for study_type in STUDY_TYPES
        if _get_study_path(run_directory, study_type).exists() and _read_study_file(run_directory, study_type) is None
    ]


def _is_current(variant: Variant, manifest: Manifest) -> bool:
    """Return whether the variant still has the config and the encoder revision that the run implies for it."""
    if variant.model not in MODELS:
        return False
    values = find_config_values(manifest, variant.model)
    if values is None:
        return True
    if variant.setting:
        values = values | {variant.setting: variant.config[variant.setting]}
    revision = manifest.encoders.get(variant.encoder_name, variant.revision)
    return variant.has_config(values) and revision == variant.revision


def read_study(run_directory: Path, manifest: Manifest, study_type: StudyType) -> Study | None:
    """Return the study without the variants that a retraining has outdated, or None if no variant remains."""
    study = _read_study_file(run_directory, study_type)
    if study is None or study.topics != manifest.stages[TOPICS_STAGE]:
        return None
    variants = tuple(variant for variant in study.variants if _is_current(variant, manifest))
    return study.model_copy(update={"variants": variants}) if variants else None


def write_study(run_directory: Path, study: Study) -> None:
    write_json(_get_study_path(run_directory, study.kind), study.model_dump(mode="json"))


def find_saved_weights(run_directory: Path, manifest: Manifest, seed: int) -> dict[str, tuple[Variant, Path]]:
    """Return each current variant whose weights from `seed` are saved, with their directory, by model name."""
    saved_weights = {}
    for study_type in STUDY_TYPES:
        if study := read_study(run_directory, manifest, study_type):
            for variant in study.variants:
                directory = get_weights_directory(run_directory, variant, seed)
                if directory.is_dir():
                    saved_weights[variant.model] = variant, directory
    return saved_weights


def prune_trials(run_directory: Path) -> None:
    """Delete the trials that no study lists. Nothing is deleted while a study's file is damaged."""
    if find_damaged_studies(run_directory):
        return
    studies = (_read_study_file(run_directory, study_type) for study_type in STUDY_TYPES)
    listed_keys = {variant.key for study in studies if study for variant in study.variants}
    for directory in _get_trials_directory(run_directory).glob("*"):
        if directory.name not in listed_keys:
            shutil.rmtree(directory, ignore_errors=True)


def compute_studies_fingerprint(run_directory: Path) -> str:
    """Return a hash that changes whenever a study or a trial is written."""
    study_paths = (run_directory / STUDIES_DIRECTORY).glob("[!.]*.json")
    trial_paths = _get_trials_directory(run_directory).glob("*/seed-*.parquet")
    return compute_fingerprint([(str(path), path.stat().st_mtime_ns) for path in sorted([*study_paths, *trial_paths])])
