import numpy as np
import pandas as pd
import pytest

from recsys.models.registry import MODELS

BASELINES = [name for name, spec in MODELS.items() if spec.study_type == "baselines" and name not in ("hnner", "dlur")]


def generate_planted_reviews():
    """Each user reviews one of three categories, and rates its even items 5 and its odd items 2."""
    rng = np.random.default_rng(0)
    rows = [
        (
            f"u{user}",
            f"{group}{item}",
            (5, 2)[item % 2],
            f"{('Great', 'Broken')[item % 2]} {group} number {item}.",
            step,
        )
        for user, group in enumerate(["tent", "coffee", "guitar"] * 20)
        for step, item in enumerate(rng.permutation(12)[:8])
    ]
    return pd.DataFrame(rows, columns=["user_id", "item_id", "rating", "text", "timestamp"])


@pytest.fixture(scope="module")
def metrics(train, tmp_path_factory):
    settings = {}
    for name in BASELINES:
        if "epochs" in MODELS[name].model_class.config_type.model_fields:
            settings |= {f"{name}.epochs": 4, f"{name}.batch_size": 48}
    settings |= {"gru4rec.epochs": 12, "prl.epochs": 6}
    directory = tmp_path_factory.mktemp("planted")
    return train(directory, generate_planted_reviews(), models=BASELINES, items=None, settings=settings).evaluate()


def test_rating_baselines_find_planted_signal(metrics):
    rating_metrics = metrics[metrics["mode"] != "ranking"]
    assert (rating_metrics.rmse < 0.7).all(), rating_metrics  # the mean rating has 1.5


def test_ranking_baselines_find_planted_signal(metrics):
    hit_rates = metrics[metrics["mode"] == "ranking"].set_index("model")["hr@10"]
    hit_rates = hit_rates.drop(["popularity", "deepconn", "apse"])  # none is trained to rank
    assert (hit_rates > 0.7).all(), hit_rates  # chance is a third
