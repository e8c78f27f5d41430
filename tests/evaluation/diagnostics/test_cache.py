import shutil

import numpy as np
import pandas as pd

import recsys
from recsys.core.modes import RANKING
from recsys.evaluation.diagnosis import list_explanation_diagnostics
from recsys.evaluation.diagnostics.cache import DIAGNOSIS_DIRECTORY, CachedDiagnostic
from recsys.evaluation.diagnostics.coverage import build_top_k_diagnostic
from recsys.evaluation.diagnostics.leakage import build_leakage_diagnostic
from recsys.evaluation.diagnostics.slices import build_topic_diagnostic
from tests.evaluation.helpers import TEXT_MODEL_MODES


def build_counting_diagnostic(run, batch_sizes):
    """Return a diagnostic of five reviews that appends the size of each measured batch to `batch_sizes`."""

    def measure_batch(review_indices):
        batch_sizes.append(len(review_indices))
        return pd.DataFrame({"row": review_indices})

    return CachedDiagnostic(
        run=run.loaded,
        stage="bias",
        name="count",
        select_indices=lambda: np.arange(5),
        measure_batch=measure_batch,
        batch_size=3,
    )


def test_diagnostic_is_computed_once_when_run_is_moved(demo_copy, tmp_path):
    batch_sizes, fractions = [], []
    diagnostic = build_counting_diagnostic(demo_copy, batch_sizes)
    assert list(diagnostic.load_or_compute(fractions.append).row) == [0, 1, 2, 3, 4]
    assert fractions == [0.5, 1]
    assert diagnostic.path.parent == demo_copy.path / DIAGNOSIS_DIRECTORY / demo_copy.manifest.stages["bias"]
    moved_run = recsys.load(shutil.move(demo_copy.path, tmp_path / "moved"))
    assert len(build_counting_diagnostic(moved_run, batch_sizes).load_or_compute()) == 5
    assert batch_sizes == [3, 2]


def test_diagnostic_is_recomputed_when_its_file_is_corrupt(demo_copy):
    batch_sizes = []
    diagnostic = build_counting_diagnostic(demo_copy, batch_sizes)
    diagnostic.path.write_bytes(b"truncated")
    assert len(diagnostic.load_or_compute()) == 5
    assert batch_sizes == [3, 2]


def test_diagnostic_is_cached_in_memory_when_directory_is_unwritable(demo_copy):
    directory, batch_sizes = demo_copy.path / DIAGNOSIS_DIRECTORY, []
    shutil.rmtree(directory)
    directory.touch()  # unlike permissions, a file in the directory's position also stops the root user
    for _ in range(2):
        assert len(build_counting_diagnostic(demo_copy, batch_sizes).load_or_compute()) == 5
    assert batch_sizes == [3, 2]


def test_cache_keys_match_the_tables_stored_in_the_demo(demo):
    diagnostics = [build_topic_diagnostic(demo.loaded), build_top_k_diagnostic(demo.loaded, "dlur")]
    for model_name, mode in TEXT_MODEL_MODES:
        diagnostics.append(build_leakage_diagnostic(demo.loaded, model_name, mode))
        diagnostics += list_explanation_diagnostics(demo.loaded, model_name, mode).values()
    assert f"{RANKING}-seeds-500" in [diagnostic.name for diagnostic in diagnostics]
    assert [diagnostic.name for diagnostic in diagnostics if not diagnostic.path.is_file()] == []
