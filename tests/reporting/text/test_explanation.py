from recsys.reporting.text.explanation import format_counterfactual, format_headline
from tests.explain.factories import build_explanation, build_ranking_explanation


def test_headline_states_rating_in_rating_mode():
    assert "predicts 4.41 out of 5" in format_headline(build_explanation())


def test_headline_states_rank_in_ranking_mode():
    assert "number 7 of 1,716" in format_headline(build_ranking_explanation())


def test_counterfactual_states_rating_change_in_rating_mode():
    assert "from 4.41 to 3.90" in format_counterfactual(build_explanation())


def test_counterfactual_states_rank_change_in_ranking_mode():
    assert "to number 14. A smaller set may be enough" in format_counterfactual(build_ranking_explanation())


def test_format_counterfactual_returns_none_when_there_is_none():
    assert format_counterfactual(build_explanation(counterfactual=None)) is None
