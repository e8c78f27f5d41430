"""Rebuild checkpoints/demo from the synthetic sample, with its studies and diagnostics.

    python -m benchmarks.demo [--resume]

A stage's name hashes data and settings but not code, so the directory is deleted first.
"""

import argparse
import shutil

import recsys
from recsys.core.modes import StudyType
from recsys.core.paths import DEMO_DIRECTORY, SAMPLE_DIRECTORY
from recsys.evaluation.diagnosis import precompute

SEED_COUNT_BY_STUDY: dict[StudyType, int] = {
    "baselines": 3,
    "fusion": 3,
    "ablation": 3,
    "additions": 2,
    "hyperparameters": 2,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--resume", action="store_true", help="keep the finished stages and trials")
    if not parser.parse_args().resume:
        shutil.rmtree(DEMO_DIRECTORY, ignore_errors=True)
    run = recsys.train(SAMPLE_DIRECTORY / "reviews.csv", DEMO_DIRECTORY, items=SAMPLE_DIRECTORY / "items.csv")
    for study_type, seed_count in SEED_COUNT_BY_STUDY.items():
        run.study(study_type, seeds=seed_count)
    precompute(run)


if __name__ == "__main__":
    main()
