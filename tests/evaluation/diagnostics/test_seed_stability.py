import numpy as np
import pytest
from scipy import stats

from recsys.core.modes import RANKING, REVIEW_GIVEN
from recsys.evaluation.diagnosis import METRIC_BUILDERS
from recsys.evaluation.diagnostics.faithfulness import SentenceAttributions
from recsys.evaluation.diagnostics.seed_stability import build_seed_diagnostic, compare_attributions


def build_attributions(attention, effects):
    return SentenceAttributions(np.arange(len(effects)), attention, np.asarray(effects))


def compare_pair(first, second):
    return compare_attributions(np.array([7]), [first], [second])


def test_agreement_is_one_when_attributions_are_equal():
    attributions = build_attributions(*np.random.default_rng(0).random((2, 10)))
    assert compare_pair(attributions, attributions).iloc[0].tolist() == pytest.approx([7, 1, 1, 1, 1, 0.2])


def test_agreement_matches_spearman_correlation_and_top_overlap():
    first_effects, second_effects = np.random.default_rng(0).normal(size=(2, 10))
    first = build_attributions(np.arange(10), first_effects)
    second = build_attributions(np.roll(np.arange(10), 1), second_effects)
    agreement = compare_pair(first, second).iloc[0]
    assert agreement.effect_order == pytest.approx(stats.spearmanr(first_effects, second_effects).statistic)
    assert agreement.attention_top == 0.5


@pytest.mark.parametrize("attention", [None, np.ones(3)])
def test_agreement_is_nan_when_attention_is_missing_or_constant(attention):
    attributions = build_attributions(attention, [1, 2, 3])
    assert compare_pair(attributions, attributions)[["attention_order", "attention_top"]].isna().all(axis=None)


def test_pair_is_omitted_when_it_has_too_few_sentences():
    attributions = build_attributions(None, [1, 2])
    assert compare_pair(attributions, attributions).empty


def test_seed_diagnostic_compares_two_different_seeds(demo):
    table = build_seed_diagnostic(demo.loaded, "dlur", RANKING, pair_count=6).compute()
    assert [metric.pair_count for metric in METRIC_BUILDERS["seeds"](demo.data, RANKING, table)] == [6] * 4
    assert table.effect_order.mean() < 1


def test_seed_diagnostic_is_none_when_next_seed_has_no_weights(demo):
    assert build_seed_diagnostic(demo.loaded, "tfidf", REVIEW_GIVEN) is None
