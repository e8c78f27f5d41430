from dataclasses import replace

import pytest

from recsys.core.modes import HISTORY_ONLY, REVIEW_GIVEN
from recsys.reporting.text.text_benefit import build_verdict, format_text_benefit
from recsys.studies.text_benefit import Gain, ModelScore, TextBenefitResult, TextComparison

HNNER = ModelScore(name="hnner", value=0.9, seed_count=3, training_seconds=1200)
BIAS = ModelScore(name="bias", value=1.0, seed_count=3, training_seconds=0.2)


def build_result(outcome, gain, low, high, *, unknown_reason=None, **overrides):
    gain = Gain(value=gain, low=low, high=high, p_value=0.07)
    comparison = replace(TextComparison(model=HNNER, baseline=BIAS, baseline_count=1, gain=gain), **overrides)
    return TextBenefitResult(mode=HISTORY_ONLY, outcome=outcome, unknown_reason=unknown_reason, comparison=comparison)


def test_format_text_benefit_states_advice_scores_interval_and_cost():
    assert format_text_benefit(build_result("gain", 0.1, 0.05, 0.15)) == (
        "Rating, history only. A measurable gain with the text. Use HNNER if a gain of 10.0% is worth its cost. "
        "HNNER has a typical error (RMSE) of 0.9000, against 1.0000 for BIAS, the only model here with no text. "
        "The gain is +0.1000, or +10.0% (95% interval +0.0500 to +0.1500). "
        "Training takes 1,200 s for HNNER, and under a second for BIAS."
    )


@pytest.mark.parametrize(
    ("result", "expected"),
    [
        (build_result("gain", 0.005, 0.001, 0.009), "A slight gain with the text"),
        (build_result("loss", -0.1, -0.2, -0.05), "Use BIAS, which needs no text."),
        (build_result("no measurable gain", 0, -0.005, 0.005), "justifies HNNER over BIAS, which needs no text."),
        (build_result("no measurable gain", 0, -0.05, 0.05), "a gain of up to 5.0% is not ruled out"),
        (build_result("no measurable gain", 0.02, 0.01, 0.03), "may be chance (p = 0.070)"),
        (build_result("gain", 0.1, 0.05, 0.15, baseline=replace(BIAS, seed_count=1)), "one seed of BIAS,"),
        (build_result("gain", 0.1, 0.05, 0.15, has_selection_bias=True), "HNNER was picked on these same reviews"),
        (
            build_result("gain", 0.1, 0.05, 0.15, better_model=replace(HNNER, name="safmr")),
            "SAFMR (reconstruction), which also uses text",
        ),
        (TextBenefitResult(mode=HISTORY_ONLY, outcome="unknown", unknown_reason="no_baseline"), "Train one"),
        (
            TextBenefitResult(mode=REVIEW_GIVEN, outcome="untested", top_models=(HNNER,), mean_baseline_rmse=1.2),
            "cuts the typical error from 1.20 to 0.90",
        ),
    ],
)
def test_format_text_benefit_qualifies_the_result(result, expected):
    assert expected in format_text_benefit(result)


def test_verdict_gives_no_advice_when_counterpart_is_missing():
    verdict = build_verdict(build_result("unknown", 0.1, 0.05, 0.15, unknown_reason="no_counterpart"))
    assert verdict.headline == "HNNER does better, but the text need not be why."
    assert verdict.advice == ""


def test_verdict_has_no_gain_when_users_are_too_few():
    comparison = TextComparison(model=HNNER, baseline=BIAS, baseline_count=1, gain=None)
    verdict = build_verdict(
        TextBenefitResult(mode=HISTORY_ONLY, outcome="unknown", unknown_reason="too_few_users", comparison=comparison)
    )
    assert (verdict.gain, verdict.named_models) == (None, ("hnner", "bias"))
    assert verdict.detail.endswith("Too few users were tested to judge that gap.")


def test_verdict_serializes_with_the_documented_fields():
    fields = build_verdict(build_result("gain", 0.1, 0.05, 0.15)).to_dict()
    assert " ".join(fields) == "mode outcome headline detail notes model rival gain low high advice named_models"
    assert (fields["model"], fields["rival"], fields["gain"]) == ("hnner", "bias", 0.1)
