import pytest

from recsys.core.modes import HISTORY_ONLY, RANKING, REVIEW_GIVEN
from recsys.studies.text_benefit import assess_text_benefit
from tests.studies.fake_trials import BASELINE_ERROR_SCALES, write_fake_trials


def get_compared_names(result):
    return result.comparison.model.name, result.comparison.baseline.name


def test_assessment_detects_planted_gain(run_copy):
    write_fake_trials(run_copy, "baselines", BASELINE_ERROR_SCALES)
    history, ranking, review_given = results = assess_text_benefit(run_copy.loaded)
    assert [(result.mode, result.outcome) for result in results] == [
        (HISTORY_ONLY, "gain"),
        (RANKING, "gain"),
        (REVIEW_GIVEN, "apart"),
    ]
    assert [get_compared_names(history), get_compared_names(ranking)] == [("hnner", "bias"), ("dlur", "ease")]
    for comparison in (history.comparison, ranking.comparison):
        assert 0 < comparison.gain.low < comparison.gain.value < comparison.gain.high
        assert (comparison.model.seed_count, comparison.baseline.seed_count) == (2, 2)
    assert review_given.comparison is None


def test_assessment_uses_full_model_when_another_text_model_is_better(run_copy):
    write_fake_trials(run_copy, "baselines", {"hnner": 1, "bias": 1, "narre": 0.3}, only="rating")
    history = assess_text_benefit(run_copy.loaded)[0]
    assert (history.outcome, history.comparison.model.name) == ("no measurable gain", "hnner")
    assert history.comparison.better_model.name == "narre"


def test_assessment_counts_ablation_without_text_as_baseline(run_copy):
    write_fake_trials(run_copy, "baselines", {"dlur": 1, "ease": 2, "popularity": 4}, only="ranking")
    write_fake_trials(run_copy, "ablation", {"dlur-re": 0.3, "dlur-att": 0.1}, only="ranking")
    ranking = assess_text_benefit(run_copy.loaded)[1]
    assert (ranking.outcome, get_compared_names(ranking)) == ("loss", ("dlur", "dlur-re"))
    assert ranking.comparison.gain.high < 0


def test_gain_is_not_attributed_to_text_when_counterpart_is_missing(run_copy):
    write_fake_trials(run_copy, "baselines", {"hnner": 0.5, "bias": 1, "dlur": 0.5, "ease": 2}, seed_count=3)
    for result in assess_text_benefit(run_copy.loaded)[:2]:
        assert (result.outcome, result.unknown_reason) == ("unknown", "no_counterpart")
        assert result.comparison.gain.low > 0


def test_assessment_uses_models_of_the_run_when_there_is_no_study(run):
    comparison = assess_text_benefit(run.loaded)[0].comparison
    rmse = run.evaluate().set_index(["mode", "model"]).rmse[HISTORY_ONLY]
    assert comparison.gain.value == pytest.approx(rmse["bias"] - rmse["hnner"])
    assert comparison.model.seed_count == 1


def test_outcome_is_unknown_when_no_model_uses_text(train, tmp_path):
    (result,) = assess_text_benefit(train(tmp_path / "run", models="bias").loaded)
    assert (result.outcome, result.unknown_reason) == ("unknown", "no_text_model")
