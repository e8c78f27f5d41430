"""Slow measurements over held-out reviews, computed once in batches and stored in the run directory."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from recsys.core.errors import UserError
from recsys.core.io import compute_fingerprint, read_json, write_bytes
from recsys.core.modes import Mode
from recsys.core.ragged import iterate_chunks
from recsys.inference.held_out import get_held_out_indices
from recsys.models.base import Recommender
from recsys.models.inputs import ModelInputs, RunContext
from recsys.runs.loaded_run import LoadedRun
from recsys.runs.stages import CHECKSUMS_FILE

DIAGNOSIS_DIRECTORY = "diagnosis"
METHOD_VERSION = 1  # increment it when a measurement changes, which invalidates the stored tables
SAMPLE_PAIR_COUNT = 500
MAX_OVERSAMPLING_FACTOR = 4  # a sample examines at most this many pairs for each requested one

ProgressCallback = Callable[[float], object]  # receives the completed fraction


@dataclass(frozen=True, kw_only=True)
class CachedDiagnostic:
    """A measurement whose result table is stored on first use.

    Attributes:
        stage: The model, study variant or other stage that the result depends on.
        name: The prefix of the stored file's name.
        select_indices: Returns the indices of the reviews to measure, shape (N,).
        measure_batch: Returns the result rows for up to `batch_size` review indices.
    """

    run: LoadedRun
    stage: str
    name: str
    select_indices: Callable[[], np.ndarray]
    measure_batch: Callable[[np.ndarray], pd.DataFrame]
    batch_size: int = 50

    @property
    def path(self) -> Path:
        if self.stage in self.run.manifest.stages:
            stage_directory = self.run.get_stage_directory(self.stage)
            directory_name = stage_directory.name
        else:
            stage_directory = self.run.list_study_models()[self.stage][1]
            directory_name = stage_directory.parent.name
        # A retrained stage can have the same directory name, so the key includes its checksums.
        key = compute_fingerprint(METHOD_VERSION, read_json(stage_directory / CHECKSUMS_FILE))
        return self.run.path / DIAGNOSIS_DIRECTORY / directory_name / f"{self.name}-{key}.parquet"

    def load_cached(self) -> pd.DataFrame | None:
        """Return the stored table, or None if it is missing or corrupt."""
        path = self.path
        try:
            return pd.read_parquet(path)
        except (OSError, ValueError):
            return self.run.unwritten_diagnostics.get(path)

    def compute(self, on_progress: ProgressCallback | None = None) -> pd.DataFrame:
        """Measure without reading or writing the cache. The table is empty if no review is selected."""
        batches = list(iterate_chunks(self.select_indices(), self.batch_size))
        tables = []
        for batch in batches:
            tables.append(self.measure_batch(batch))
            if on_progress:
                on_progress(len(tables) / len(batches))
        return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame()

    def load_or_compute(self, on_progress: ProgressCallback | None = None) -> pd.DataFrame:
        """Return the stored table, after computing and storing it if necessary."""
        if (table := self.load_cached()) is not None:
            return table
        table = self.compute(on_progress)
        try:
            write_bytes(self.path, table.to_parquet(compression="zstd"))
        except UserError:  # the directory is read-only, so the table stays in memory while the run is open
            self.run.unwritten_diagnostics[self.path] = table
        return table


def shuffle_held_out_indices(context: RunContext, mode: Mode) -> np.ndarray:
    """Return the held-out review indices of `mode`, in a random order that is the same for every model and seed."""
    return np.random.default_rng(0).permutation(get_held_out_indices(context, mode))


def build_review_inputs(model: Recommender, mode: Mode, review_indices: np.ndarray) -> ModelInputs:
    """Return the inputs with which `model` predicts the reviews `review_indices`, shape (B,)."""
    return model.build_inputs(model.context.data.get_review_pairs(review_indices), mode)


def count_input_sentences(inputs: ModelInputs) -> np.ndarray:
    """Return the number of input sentences of each pair, shape (B,)."""
    return (inputs.sentence_indices >= 0).sum(axis=(1, 2))


def sample_review_indices(
    model: Recommender, mode: Mode, is_usable: Callable[[ModelInputs], np.ndarray], pair_count: int
) -> np.ndarray:
    """Draw random held-out reviews until `pair_count` of them are usable.

    Args:
        model: The model whose inputs are examined.
        mode: The prediction mode.
        is_usable: Returns a boolean mask of shape (B,) for a batch of inputs.
        pair_count: The requested number of usable pairs.

    Returns:
        Review indices, including the unusable ones drawn. They are sorted by sentence count to reduce padding.
    """
    review_indices = shuffle_held_out_indices(model.context, mode)[: MAX_OVERSAMPLING_FACTOR * pair_count]
    if not len(review_indices):
        return review_indices
    inputs = build_review_inputs(model, mode, review_indices)
    draw_count = int(np.searchsorted(np.cumsum(is_usable(inputs)), pair_count)) + 1
    return review_indices[:draw_count][np.argsort(count_input_sentences(inputs)[:draw_count], kind="stable")]
