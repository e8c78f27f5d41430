"""Fit HNNER or DLUR with `--preset best`, on an existing run's split and topics.

    python -m benchmarks.best RUN {rating,ranking}

The predictions are stored in RUN/best, where `benchmarks.tables` reads them.
"""

import argparse
from dataclasses import replace

import pandas as pd

import recsys
from recsys.core.io import compute_fingerprint, write_atomically
from recsys.inference.held_out import predict_held_out
from recsys.models.registry import DEFAULT_RANKING_MODEL, DEFAULT_RATING_MODEL
from recsys.runs.config_resolution import TOPICS_STAGE, resolve_configs
from recsys.runs.study_store import Trial
from recsys.text.encoder.files import find_revision
from recsys.training.fit import fit_recommender

SEED_COUNT = 3
MODEL_BY_TASK = {"rating": DEFAULT_RATING_MODEL, "ranking": DEFAULT_RANKING_MODEL}


def fit_best_trials(run: recsys.Run, task: str) -> list[Trial]:
    """Return a trial for each seed, fitting only those that are not stored yet."""
    model_name = MODEL_BY_TASK[task]
    config = resolve_configs([model_name], "best", None, None, {})[model_name]
    key = compute_fingerprint(run.manifest.stages[TOPICS_STAGE], config.model_dump())
    trials = []
    for seed in range(SEED_COUNT):
        path = run.path / "best" / f"{key}-{seed}.parquet"
        if not path.exists():
            revisions = {config.encoder_name: find_revision(config.encoder_name)} if config.encoder_name else {}
            context = replace(run.loaded.context, seed=seed, encoder_revisions=revisions)
            model, _ = fit_recommender(model_name, config, context)
            predictions, _ = predict_held_out(model)
            with write_atomically(path) as temporary_path:
                predictions.to_parquet(temporary_path)
        trials.append(Trial(seed, pd.read_parquet(path), {"curves": [], "seconds": 0}))  # costs are not compared
    return trials


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run")
    parser.add_argument("task", choices=MODEL_BY_TASK)
    arguments = parser.parse_args()
    fit_best_trials(recsys.load(arguments.run), arguments.task)


if __name__ == "__main__":
    main()
