import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import mean_absolute_error, root_mean_squared_error

from recsys.core.modes import HISTORY_ONLY, RANKING, REVIEW_GIVEN
from recsys.data.indices import TEST, VALID
from recsys.runs.study_store import prune_trials, read_study, read_trials
from recsys.studies.comparison import FAILED, PENDING, REFERENCE, build_study_table, find_pareto_front
from recsys.studies.text_benefit import assess_text_benefit
from tests.studies.fake_trials import FAILURE_MESSAGE, copy_with_baselines_study, write_fake_trials


@pytest.fixture(scope="module")
def studied_run(run, tmp_path_factory):
    return copy_with_baselines_study(run, tmp_path_factory.mktemp("studied"))


@pytest.fixture(scope="module")
def history_table(studied_run):
    return build_study_table(studied_run.loaded, "baselines").set_index(["mode", "variant"]).loc[HISTORY_ONLY]


@pytest.fixture(scope="module")
def demo_table(demo):
    return build_study_table(demo.loaded, "baselines")


def test_study_table_averages_metrics_over_seeds(studied_run, history_table):
    data, study = studied_run.data, read_study(studied_run.path, studied_run.manifest, "baselines")
    variant = next(variant for variant in study.variants if variant.model == "bias")
    rmse_values, mae_values = [], []
    for trial in read_trials(studied_run.path, variant):
        predictions = trial.predictions[data.partitions[trial.predictions.row] == TEST]
        rmse_values.append(root_mean_squared_error(data.ratings[predictions.row], predictions.value))
        mae_values.append(mean_absolute_error(data.ratings[predictions.row], predictions.value))
    expected = [np.mean(rmse_values), np.std(rmse_values, ddof=1), np.mean(mae_values)]
    assert history_table.loc["bias", ["rmse", "rmse_sd", "mae"]].tolist() == pytest.approx(expected)


def test_study_table_tests_difference_from_full_model(history_table):
    bias, hnner = history_table.loc["bias"], history_table.loc["hnner"]
    assert bias.difference == pytest.approx(bias.rmse - hnner.rmse)
    assert bias.low < bias.difference < bias.high
    assert bias.p < bias.p_holm < 0.05


def test_study_table_has_a_finding_for_each_variant(history_table):
    expected = {
        "hnner": REFERENCE,
        "bias": "worse",
        "safmr": "no measurable difference",
        "narre": FAILED,
        "pmf": PENDING,
    }
    assert history_table.finding[list(expected)].to_dict() == expected
    assert history_table.loc["narre", ["error", "failed_seeds"]].tolist() == [FAILURE_MESSAGE, 2]


def test_study_table_cost_excludes_epochs_of_other_modes(history_table):
    assert history_table.loc["hnner", ["seconds_per_pass", "seconds"]].tolist() == [6, 14]
    assert history_table.seconds["bias"] == 20


def test_study_table_flags_reconstructions_and_text_models(history_table):
    flags = history_table.loc[["safmr", "bias"], ["reconstruction", "uses_text"]]
    assert flags.to_numpy().tolist() == [[True, True], [False, False]]


@pytest.mark.parametrize("metric", ["mae", "ndcg@20", "hr@10", "mrr@10"])
def test_study_table_tests_the_preferred_metric(studied_run, metric):
    table = build_study_table(studied_run.loaded, "baselines", [metric])
    table = table[(table.metric == metric) & (table["mode"] != REVIEW_GIVEN)]
    reference, tested = table[table.finding == REFERENCE].iloc[0], table.dropna(subset="difference")
    assert len(tested)
    assert tested.difference.tolist() == pytest.approx((tested[metric] - reference[metric]).tolist())


def test_study_table_is_empty_when_study_was_never_run(run):
    assert build_study_table(run.loaded, "hyperparameters").empty


def test_hyperparameter_table_uses_validation_partition(run_copy):
    write_fake_trials(run_copy, "hyperparameters", {"hnner": 1, "hnner.heads=4": 0.5}, only="rating")
    table = build_study_table(run_copy.loaded, "hyperparameters")
    assert (set(table.split), set(table["mode"])) == ({"valid"}, {REVIEW_GIVEN})
    assert table.rows[0] <= len(run_copy.data.get_partition_indices(VALID))
    assert table.loc[0, ["setting", "value", "finding"]].tolist() == ["heads", "4", "better"]


def test_pareto_front_has_rows_that_cost_less_than_every_better_row():
    table = pd.DataFrame({"seconds": [9, 12, 3, 3, 1]})
    assert find_pareto_front(table, "seconds").tolist() == [True, False, True, False, True]


def test_finding_follows_overall_p_value_when_seeds_vary(demo_table):
    table = demo_table.dropna(subset="p")
    assert table.query("variant == 'ssg' and mode == 'ranking'").p_holm.item() < 0.001
    assert ((table.p_overall >= 0.05) == (table.finding == "no measurable difference")).all()


def test_study_table_is_unchanged_when_another_study_file_is_corrupt(demo_copy, demo_table):
    trial_directories = set((demo_copy.path / "studies" / "fits").iterdir())
    (demo_copy.path / "studies" / "fusion.json").write_text("{")
    prune_trials(demo_copy.path)
    assert set((demo_copy.path / "studies" / "fits").iterdir()) == trial_directories
    assert build_study_table(demo_copy.loaded, "baselines").equals(demo_table)


@pytest.mark.slow
def test_variant_has_the_same_values_in_every_table_and_the_text_benefit(demo, demo_table):
    baselines = demo_table.set_index(["mode", "variant"]).sort_index()
    ablation = build_study_table(demo.loaded, "ablation").set_index(["mode", "variant"]).sort_index()
    key, columns = (RANKING, "dlur-re"), ["ndcg@10", "low", "high", "p_holm"]
    assert baselines.loc[key, columns].tolist() == pytest.approx(ablation.loc[key, columns].tolist(), abs=1e-10)
    comparison, expected = assess_text_benefit(demo.loaded)[0].comparison, baselines.loc[HISTORY_ONLY, "leanings"]
    assert comparison.baseline.name == "leanings"
    assert (comparison.gain.low, comparison.gain.high) == pytest.approx((expected.low, expected.high))
