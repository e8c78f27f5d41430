import numpy as np
import pandas as pd
import pytest

import recsys
from recsys.data.indices import TEST
from recsys.evaluation.case_selection import MAX_CASES_PER_GROUP, CaseGroup, Prediction, select_case_groups
from recsys.reporting.text.case_selection import (
    describe_case_rule,
    describe_empty_group,
    format_prediction_label,
    format_prediction_value,
)


@pytest.fixture
def mutable_run(run):
    """A separate instance of the shared run, whose attributes a test may replace."""
    return recsys.load(run.path, device="cpu").loaded


def select_groups_by_rule(run, model, mode):
    return {group.rule: group for group in select_case_groups(run, model, mode)}


def set_predictions(run, values_by_model_mode):
    """Replace the stored predictions with four test reviews of distinct items, and return their user ids."""
    review_indices = run.data.get_partition_indices(TEST)
    _, first_indices = np.unique(run.data.item_indices[review_indices], return_index=True)
    review_indices = review_indices[np.sort(first_indices)][:4]

    def load_held_out(model):
        return pd.concat(
            pd.DataFrame({"row": review_indices, "mode": mode, "value": values_by_model_mode.get((model, mode), 3.0)})
            for mode in run.get_model(model).capabilities.modes
        )

    run.load_held_out = load_held_out
    return list(run.data.user_ids[run.data.user_indices[review_indices]])


def set_train_counts(run, count):
    run.data.user_train_counts[:] = count
    run.data.item_train_counts[:] = count


@pytest.mark.parametrize(("model", "mode"), [("hnner", "review-given"), ("bias", "history-only"), ("dlur", "ranking")])
def test_cases_are_held_out_and_match_explain(run, model, mode):
    for group in select_case_groups(run.loaded, model, mode):
        assert len({case.item_id for case in group.cases}) == len(group.cases) <= MAX_CASES_PER_GROUP
        for case in group.cases[:1]:
            prediction = case.predictions[0]
            explanation = run.explain(case.user_id, case.item_id, model=prediction.model, mode=prediction.mode)
            assert (explanation.split, explanation.title) == ("test", case.title)
            assert explanation.actual == case.actual_rating
            expected = explanation.rank if prediction.mode == "ranking" else explanation.prediction
            assert prediction.value == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(("rule", "reduce_errors"), [("best", np.min), ("worst", np.max)])
def test_first_case_has_extreme_error(run, rule, reduce_errors):
    held_out = run.loaded.load_held_out("hnner").query("mode == 'review-given'")
    errors = np.abs(held_out.value.to_numpy() - run.data.ratings[held_out.row])
    case = select_groups_by_rule(run.loaded, "hnner", "review-given")[rule].cases[0]
    assert abs(case.predictions[0].value - case.actual_rating) == reduce_errors(errors)


def test_best_cases_have_distinct_ratings(run):
    cases = select_groups_by_rule(run.loaded, "hnner", "review-given")["best"].cases
    assert len({case.actual_rating for case in cases}) == MAX_CASES_PER_GROUP


def test_worst_cases_have_highest_ranks(mutable_run):
    set_predictions(mutable_run, {("dlur", "ranking"): [1, 11, 90, 40]})
    cases = select_groups_by_rule(mutable_run, "dlur", "ranking")["worst"].cases
    assert [case.predictions[0].value for case in cases] == [90, 40, 11]


def test_rankings_disagree_only_across_top_ten(mutable_run):
    ranks = {"dlur": [1, 11, 90, 40], "popularity": [1, 11, 90, 40], "ease": [10, 99, 3, 8]}
    user_ids = set_predictions(mutable_run, {(model, "ranking"): values for model, values in ranks.items()})
    group = select_groups_by_rule(mutable_run, "dlur", "ranking")["disagreement"]
    assert [case.user_id for case in group.cases] == user_ids[2:]


def test_disagreement_falls_back_to_later_mode_without_mixing_modes(mutable_run):
    ratings = {("hnner", "review-given"): [3.4, 1.0, 3.5, 3.0], ("bias", "history-only"): [3.0, 3.0, 3.0, 4.0]}
    user_ids = set_predictions(mutable_run, ratings)
    group = select_groups_by_rule(mutable_run, "hnner", "review-given")["disagreement"]
    assert (group.mode, group.is_fallback) == ("history-only", True)
    [case] = group.cases
    assert (case.user_id, {prediction.mode for prediction in case.predictions}) == (user_ids[3], {"history-only"})


def test_text_shift_compares_both_rating_modes_of_one_model(mutable_run):
    user_ids = set_predictions(mutable_run, {("hnner", "review-given"): [3.4, 1.0, 3.5, 3.0]})
    cases = select_groups_by_rule(mutable_run, "hnner", "review-given")["text_shift"].cases
    assert [case.user_id for case in cases] == user_ids[1:3]
    assert cases[0].predictions == [
        Prediction(model="hnner", mode="review-given", value=1.0),
        Prediction(model="hnner", mode="history-only", value=3.0),
    ]


def test_cold_start_is_empty_when_all_counts_exceed_limit(mutable_run):
    set_train_counts(mutable_run, 3)
    group = select_groups_by_rule(mutable_run, "bias", "history-only")["cold_start"]
    assert (group.cases, group.lacks_model) == ([], False)


def test_cold_start_selects_item_without_training_reviews(mutable_run):
    data = mutable_run.data
    set_train_counts(mutable_run, 3)
    item_index = data.item_indices[data.get_partition_indices(TEST)[5]]
    data.item_train_counts[item_index] = 0
    [case] = select_groups_by_rule(mutable_run, "bias", "history-only")["cold_start"].cases
    assert (case.item_id, case.item_train_count) == (data.item_ids[item_index], 0)


def test_groups_lack_model_when_run_has_only_bias(mutable_run):
    mutable_run.model_names = ["bias"]
    groups = select_case_groups(mutable_run, "bias", "history-only")
    assert [group.rule for group in groups if group.lacks_model] == ["disagreement", "text_shift"]


@pytest.mark.parametrize(
    ("rule", "lacks_model", "expected"),
    [
        ("cold_start", False, "No held-out pair fits this rule."),
        ("disagreement", True, "No other model of this run answers in this mode."),
        ("text_shift", True, "This run has no model that reads the review."),
    ],
)
def test_describe_empty_group_states_cause(rule, lacks_model, expected):
    assert describe_empty_group(CaseGroup(rule=rule, mode="history-only", lacks_model=lacks_model)) == expected


def test_describe_case_rule_names_fallback_mode():
    description = describe_case_rule(CaseGroup(rule="disagreement", mode="ranking", is_fallback=True))
    assert description.startswith("None do here, so these are in ranking mode. Two models fall on opposite sides")


@pytest.mark.parametrize(
    ("prediction", "expected"),
    [
        (Prediction(model="hnner", mode="review-given", value=3.456), ("HNNER, review given", "3.46")),
        (Prediction(model="ease", mode="ranking", value=1090), ("EASE, ranking", "No. 1,090")),
    ],
)
def test_prediction_is_formatted_by_mode(prediction, expected):
    assert (format_prediction_label(prediction), format_prediction_value(prediction)) == expected
