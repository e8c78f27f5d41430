import numpy as np
import pytest

from recsys.core.modes import HISTORY_ONLY, RANKING, REVIEW_GIVEN
from recsys.evaluation.diagnosis import (
    METRIC_BUILDERS,
    DiagnosticMetric,
    compute_verdict_fractions,
    list_explanation_diagnostics,
    precompute,
)
from recsys.evaluation.diagnostics.cache import DIAGNOSIS_DIRECTORY
from recsys.evaluation.diagnostics.coverage import build_top_k_diagnostic
from recsys.evaluation.diagnostics.leakage import build_leakage_diagnostic
from recsys.evaluation.diagnostics.slices import build_topic_diagnostic
from recsys.evaluation.statistics.intervals import IntervalEstimate


@pytest.mark.parametrize(
    ("value", "low", "expected"),
    [
        (2.0, 0.9, "reaches_target"),
        (1.5, 1.1, "above_chance"),
        (1.5, 0.9, "not_above_chance"),
        (1.5, np.nan, "inconclusive"),
    ],
)
def test_assessment_compares_estimate_with_target_and_chance(value, low, expected):
    estimate = IntervalEstimate(value, low, 3.0)
    metric = DiagnosticMetric(
        metric_type="word_removal", method="effect", estimate=estimate, pair_count=50, chance_value=1, target=2.0
    )
    assert metric.assessment == expected


def test_only_effects_are_measured_when_model_has_no_attention(demo):
    diagnostics = list_explanation_diagnostics(demo.loaded, "tfidf", REVIEW_GIVEN, pair_count=6)
    table = diagnostics["sentences"].compute()
    assert "words" not in diagnostics
    assert compute_verdict_fractions(table) == {}
    metrics = METRIC_BUILDERS["sentences"](demo.data, REVIEW_GIVEN, table)
    assert [(metric.metric_type, metric.method) for metric in metrics] == [("sentence_removal", "effect")]


def test_precompute_stores_every_diagnostic_and_deletes_stale_ones(run_copy):
    run = run_copy.loaded
    run.model_names = ["bias", "ease", "dlur"]  # HNNER's word test is slow
    stale_directory = run.path / DIAGNOSIS_DIRECTORY / "dlur-old"
    stale_directory.mkdir(parents=True)
    precompute(run_copy)
    diagnostics = [
        build_topic_diagnostic(run),
        build_leakage_diagnostic(run, "bias", HISTORY_ONLY),
        build_top_k_diagnostic(run, "ease"),
        *list_explanation_diagnostics(run, "dlur", RANKING).values(),
    ]
    assert [diagnostic.name for diagnostic in diagnostics if not diagnostic.path.is_file()] == []
    assert not stale_directory.exists()
