"""A run directory, opened for inference."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd
import torch

from recsys import __version__
from recsys.core.errors import Remedy, UserError
from recsys.core.io import compute_fingerprint, read_json
from recsys.core.modes import HISTORY_ONLY, RANKING, Mode
from recsys.data.dataset import Dataset
from recsys.data.readers import attributes
from recsys.models.base import Capabilities, Recommender
from recsys.models.inputs import RunContext
from recsys.models.registry import DEFAULT_RANKING_MODEL, DEFAULT_RATING_MODEL, MODELS, get_model_class
from recsys.runs.config_resolution import ATTRIBUTES_STAGE, TOPICS_STAGE, normalize_model_name
from recsys.runs.manifest import read_manifest
from recsys.runs.model_cache import ModelCache
from recsys.runs.stages import CHECKSUMS_FILE, StageReader, is_intact
from recsys.runs.study_store import Variant, find_saved_weights, get_trial_path
from recsys.text.corpus import Corpus
from recsys.text.topics.model import TopicModel


def _join_attributes(data: Dataset, review_attributes: pd.DataFrame) -> pd.DataFrame:
    """Return `review_attributes` with the non-empty attributes of each review's item, indexed by review id."""
    item_attributes = pd.concat([data.items[["brand", "category"]], attributes.get_attributes(data.items)], axis=1)
    column_mask = (item_attributes != "").any() & ~item_attributes.columns.duplicated()
    item_attributes = item_attributes.loc[:, column_mask].iloc[data.item_indices]
    item_attributes = item_attributes.rename(columns=lambda name: f"item {name}" if name in review_attributes else name)
    index = pd.Index(data.reviews.review_id)
    return pd.concat([review_attributes.set_axis(index), item_attributes.set_axis(index)], axis=1)


class LoadedRun:
    """The data, the text and the topics are read when it is opened; each model is restored on first use."""

    def __init__(self, path: Path, device: torch.device) -> None:
        self.path = path
        self.manifest = read_manifest(path)
        self._stage_reader = StageReader(path, self.manifest)
        self._model_cache = ModelCache()
        self.unwritten_diagnostics: dict[Path, pd.DataFrame] = {}  # those that a read-only run cannot store

        open_stage = self._stage_reader.open_stage
        with open_stage("data") as data_directory, open_stage("items") as items_directory:
            self.data = Dataset.load(data_directory, items_directory, self.manifest.scale)
        with open_stage("text") as directory:
            corpus = Corpus.load(directory, self.data.reviews.text.array)
        with open_stage(TOPICS_STAGE) as directory:
            topics = TopicModel.load(directory, corpus)
            self.topics_fingerprint = compute_fingerprint(read_json(directory / CHECKSUMS_FILE))
        self.context = RunContext(
            data=self.data,
            corpus=corpus,
            topics=topics,
            encoder_revisions=self.manifest.encoders,
            device=device,
            seed=self.manifest.seed,
        )
        self.model_names = [name for name in MODELS if name in self.manifest.configs]

    @property
    def provenance(self) -> dict[str, Any]:
        """The fields that identify the run in an export."""
        manifest_fields = self.manifest.model_dump(include={"data_sha256", "split", "seed"})
        return {"run": self.path.resolve().name, **manifest_fields, "version": __version__}

    def validate_stage_is_current(self, name: str) -> None:
        """Raise UserError if another training has replaced the stage since the run was opened."""
        self._stage_reader.validate_is_current(name)

    def get_stage_directory(self, name: str) -> Path:
        """Return the directory of a stage, whose checksums are verified on first use."""
        return self._stage_reader.get_directory(name)

    def load_held_out(self, name: str) -> pd.DataFrame:
        """Return the stored held-out predictions of model `name`, with the columns row, mode and value."""
        with self._stage_reader.open_stage(name) as directory:
            return pd.read_parquet(directory / "held_out.parquet")

    def load_training_record(self, name: str) -> dict[str, Any]:
        with self._stage_reader.open_stage(name) as directory:
            return read_json(directory / "training.json")

    def get_attributes(self) -> pd.DataFrame:
        """Return the table that `Run.get_attributes` describes."""
        review_attributes = pd.DataFrame(index=self.data.reviews.index)
        if ATTRIBUTES_STAGE in self.manifest.stages:
            with self._stage_reader.open_stage(ATTRIBUTES_STAGE) as directory:
                review_attributes = pd.read_parquet(directory / "attributes.parquet")
        return _join_attributes(self.data, review_attributes)

    def get_variant_context(self, variant: Variant) -> RunContext:
        """Return the run's context with the revision of the variant's encoder."""
        revisions = {} if variant.revision is None else {variant.encoder_name: variant.revision}
        return replace(self.context, encoder_revisions=self.context.encoder_revisions | revisions)

    def list_study_models(self) -> dict[str, tuple[Variant, Path]]:
        """Return each variant whose weights a study has saved for the run's seed, with their directory, by name."""
        return find_saved_weights(self.path, self.manifest, self.manifest.seed)

    def _load_study_model(self, name: str, seed: int) -> Recommender | None:
        """Return None if no study has saved its weights, and raise UserError if they are damaged."""
        saved_weights = find_saved_weights(self.path, self.manifest, seed)
        if name not in saved_weights:
            return None
        variant, directory = saved_weights[name]
        if is_intact(directory):
            context = replace(self.get_variant_context(variant), seed=seed)
            with suppress(FileNotFoundError):
                return self._model_cache.restore_model(name, variant.config, context, directory)
        raise UserError(
            f"The weights that a study kept for {name} are damaged. Copy the run again, or delete "
            f"{get_trial_path(self.path, variant, seed)}.",
            remedy=Remedy("rerun_study", purpose="After deleting it"),
        )

    def get_model(self, name: str) -> Recommender:
        """Return one of the run's models, or a variant whose weights a study has saved."""
        name = normalize_model_name(name)
        if model := self._model_cache.get_restored_model(name, self.manifest.seed):
            return model
        get_model_class(name)  # raises UserError for an unknown name
        if name in self.model_names:
            with self._stage_reader.open_stage(name) as directory:
                return self._model_cache.restore_model(name, self.manifest.configs[name], self.context, directory)
        if model := self._load_study_model(name, self.manifest.seed):
            return model
        self.validate_stage_is_current(name)
        raise UserError(
            f"The run in {self.path} has no model {name}; it has {', '.join(self.model_names)}.",
            remedy=Remedy("add_model", value=name, purpose="To add it"),
        )

    def get_next_seed_model(self, name: str) -> Recommender | None:
        """Return model `name` as fitted with the next seed, if a study has saved it and it is intact."""
        seed = self.manifest.seed + 1
        with suppress(UserError):  # only the diagnostics that compare seeds need it
            return self._model_cache.get_restored_model(name, seed) or self._load_study_model(name, seed)
        return None

    def get_capabilities(self, name: str) -> Capabilities:
        """Return the capabilities of a model. For one of `model_names`, no weights are read."""
        if name in self.model_names:
            return self._model_cache.get_capabilities(name, self.manifest.configs[name], self.context)
        return self.get_model(name).capabilities

    def _iterate_models(self, mode: Mode) -> Iterator[str]:
        default_name = DEFAULT_RANKING_MODEL if mode == RANKING else DEFAULT_RATING_MODEL
        names = self.model_names[::-1]
        names.sort(key=lambda name: name != default_name)
        return (name for name in names if mode in self.get_capabilities(name).modes)

    def list_models(self, mode: Mode) -> list[str]:
        """Return the names of the run's models that support `mode`: the default first, and the simplest last."""
        return list(self._iterate_models(mode))

    def get_default_model_name(self, mode: Mode) -> str | None:
        """Return the first name of `list_models`, without constructing the other models."""
        return next(self._iterate_models(mode), None)

    def resolve_model_name(self, name: str | None, mode: Mode) -> str:
        """Return `name` normalized, or the default. Raise UserError unless it ranks or rates, as `mode` requires."""
        required_mode: Mode = RANKING if mode == RANKING else HISTORY_ONLY
        resolved_name = self.get_default_model_name(required_mode) if name is None else normalize_model_name(name)
        if resolved_name is not None and required_mode in self.get_capabilities(resolved_name).modes:
            return resolved_name
        verb = "ranks" if mode == RANKING else "rates"
        if supported_names := self.list_models(required_mode):
            raise UserError(
                f"This needs a model that {verb}, and {name} is not one. Choose from {', '.join(supported_names)}."
            )
        raise UserError(
            f"The run in {self.path} has no model that {verb}.", remedy=Remedy("add_model", purpose="To add one")
        )
