"""Studies whose trials have planted errors, so that no model has to be fitted."""

import shutil

import numpy as np
import pandas as pd

import recsys
from recsys.core.modes import RANKING
from recsys.data.indices import TRAIN
from recsys.runs.study_store import Trial, write_study, write_trial
from recsys.studies.planning import plan_studies

FAILURE_MESSAGE = "=It diverged."  # a spreadsheet would read it as a formula
BASELINE_ERROR_SCALES = {
    **{"hnner": 0.5, "safmr": 0.5, "bias": 1, "leanings": 1.2, "mf": 1.5, "narre": FAILURE_MESSAGE},
    **{"dlur": 0.5, "ease": 2, "dlur-re": 3, "popularity": 4},
}


def _build_trial(seed, modes, review_indices, ratings, errors):
    ranks = 1 + np.floor(np.abs(8 * errors))
    predictions = pd.concat(
        pd.DataFrame({"row": review_indices, "mode": mode, "value": ranks if mode == RANKING else ratings + errors})
        for mode in modes
    )
    curves = [{"task": mode, "epoch": epoch, "passes": epoch / 2, "seconds": 3.0} for mode in modes for epoch in (1, 2)]
    return Trial(seed, predictions, {"curves": curves, "seconds": 20.0, "parameters": 7, "peak_bytes": 2**20})


def write_fake_trials(run, study_type, error_scales, *, default_scale=None, seed_count=2, only=None):
    """Write a study to `run`.

    Args:
        error_scales: By variant label, the standard deviation of its errors, a failure message, or None for no trial.
        default_scale: The same for the other variants.
    """
    (study,) = plan_studies(run.loaded, [study_type], seed_count, only=only, encoders=()).studies
    write_study(run.path, study)
    review_indices = np.flatnonzero(run.data.partitions != TRAIN)
    common_errors = np.random.default_rng(0).normal(size=len(review_indices))
    for variant_index, variant in enumerate(study.variants):
        if (scale := error_scales.get(variant.label, default_scale)) is None:
            continue
        for seed in range(seed_count):
            if isinstance(scale, str):
                trial = Trial(seed, pd.DataFrame(), {"error": scale})
            else:
                noise = np.random.default_rng([variant_index, seed]).normal(0, 0.05, len(review_indices))
                errors = scale * common_errors + noise
                trial = _build_trial(seed, variant.modes, review_indices, run.data.ratings[review_indices], errors)
            write_trial(run.path, variant, trial)


def copy_with_baselines_study(run, directory):
    """Return a copy of `run` with a baselines study of the BASELINE_ERROR_SCALES."""
    run_copy = recsys.load(shutil.copytree(run.path, directory / "run"), device="cpu")
    write_fake_trials(run_copy, "baselines", BASELINE_ERROR_SCALES)
    return run_copy
