"""The sentences of the verdict on whether review text improves accuracy."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from typing import Any

from recsys.core.modes import RANKING, Mode
from recsys.models.registry import format_model_name
from recsys.reporting.text.labels import MODE_TASK_NAMES
from recsys.studies.text_benefit import Gain, ModelScore, Outcome, TextBenefitResult, TextComparison, UnknownReason

SLIGHT_GAIN_FRACTION = 0.01  # of the baseline's metric; a significant gain below it is called slight
_HEADLINES: dict[Outcome, str] = {
    "gain": "A measurable gain with the text.",
    "no measurable gain": "No measurable gain from the text.",
    "loss": "No: a model with no text does better.",
    "unknown": "This run cannot tell.",
    "apart": "A different question.",
}
_UNKNOWN_DETAILS: dict[UnknownReason | None, str] = {
    "no_text": "No review has text, so no model could use any.",
    "no_histories": "No user has a second review, so there is no history, and every model answers alike for all users.",
    "no_text_model": "It has no model for this question that uses text.",
    "no_baseline": "It has no model for this question that does without text.",
}


@dataclass(frozen=True, kw_only=True)
class TextBenefitVerdict:
    """A `TextBenefitResult` as pages and exports present it. `model` to `high` are set if a gain was tested."""

    mode: Mode
    outcome: Outcome
    headline: str
    detail: str
    notes: tuple[str, ...] = ()
    model: str | None = None
    baseline: str | None = None
    gain: float | None = None
    low: float | None = None
    high: float | None = None
    advice: str = ""  # which model to deploy; empty if the result is inconclusive
    named_models: tuple[str, ...] = ()  # every model that the sentences mention

    @property
    def lead(self) -> str:
        return f"{MODE_TASK_NAMES[self.mode]}. {self.headline}"

    @property
    def body(self) -> str:
        return " ".join(sentence for sentence in (self.advice, self.detail, *self.notes) if sentence)

    @property
    def text(self) -> str:
        return f"{self.lead} {self.body}"

    def to_dict(self) -> dict[str, Any]:
        """Return the exported fields, among which `baseline` is named "rival"."""
        return {"rival" if name == "baseline" else name: value for name, value in asdict(self).items()}


def _get_metric_name(mode: Mode) -> str:
    return "position score (NDCG@10)" if mode == RANKING else "typical error (RMSE)"


def _format_training_time(score: ModelScore) -> str:
    return f"{score.training_seconds:,.0f} s" if score.training_seconds >= 1 else "under a second"


def _format_scores(mode: Mode, comparison: TextComparison) -> str:
    model, baseline = comparison.model, comparison.baseline
    baseline_role = "the best model" if comparison.baseline_count > 1 else "the only model here"
    return (
        f"{format_model_name(model.name)} has a {_get_metric_name(mode)} of {model.value:.4f}, against "
        f"{baseline.value:.4f} for {format_model_name(baseline.name)}, {baseline_role} with no text."
    )


def _format_gain(outcome: Outcome, gain: Gain, baseline: ModelScore) -> str:
    relative_gain = f", or {gain.value / baseline.value:+z.1%}" if baseline.value else ""
    text = f"The gain is {gain.value:+z.4f}{relative_gain} (95% interval {gain.low:+z.4f} to {gain.high:+z.4f})."
    if outcome == "no measurable gain" and not gain.low <= 0 <= gain.high:
        text += f" A second, stricter test finds that this may be chance (p = {gain.p_value:.3f})."
    return text


def _format_headline(result: TextBenefitResult, comparison: TextComparison, gain: Gain) -> str:
    if result.unknown_reason == "no_counterpart":
        return f"{format_model_name(comparison.model.name)} does better, but the text need not be why."
    if result.outcome == "gain" and gain.value < SLIGHT_GAIN_FRACTION * comparison.baseline.value:
        return f"A slight gain with the text: measurable, but under {SLIGHT_GAIN_FRACTION:.0%}."
    return _HEADLINES[result.outcome]


def _list_notes(result: TextBenefitResult, comparison: TextComparison) -> Iterator[str]:
    model, baseline, better_model = comparison.model, comparison.baseline, comparison.better_model
    if result.unknown_reason == "no_counterpart":
        yield "The two differ in more than the text. The baselines study sets like against like."
    yield (
        f"Training takes {_format_training_time(model)} for {format_model_name(model.name)}, "
        f"and {_format_training_time(baseline)} for {format_model_name(baseline.name)}."
    )
    if better_model:
        yield (
            f"{format_model_name(better_model.name)}, which also uses text, reached {better_model.value:.4f}; "
            "as the best of several it may owe that to luck."
        )
    if comparison.has_selection_bias:
        yield f"{format_model_name(model.name)} was picked on these same reviews, which flatters it."
    if names := [format_model_name(score.name) for score in (model, baseline) if score.seed_count == 1]:
        yield f"This rests on one seed of {' and '.join(names)}, so the interval leaves out some luck of training."


def _format_advice(outcome: Outcome, comparison: TextComparison, gain: Gain) -> str:
    model_name, baseline_name = format_model_name(comparison.model.name), format_model_name(comparison.baseline.name)
    baseline_value = comparison.baseline.value
    if outcome == "unknown" or not baseline_value:
        return ""
    if outcome == "gain":
        return f"Use {model_name} if a gain of {gain.value / baseline_value:.1%} is worth its cost."
    if outcome == "loss":
        return f"Use {baseline_name}, which needs no text."
    advice = f"Nothing here justifies {model_name} over {baseline_name}, which needs no text"
    # An insignificant gain does not prove that there is none, so the interval's upper bound is stated.
    if (max_relative_gain := gain.high / baseline_value) >= SLIGHT_GAIN_FRACTION:
        advice += f", but a gain of up to {max_relative_gain:.1%} is not ruled out"
    return f"{advice}."


def _build_comparison_verdict(result: TextBenefitResult, comparison: TextComparison) -> TextBenefitVerdict:
    scores = _format_scores(result.mode, comparison)
    verdict = TextBenefitVerdict(
        mode=result.mode,
        outcome=result.outcome,
        headline=_HEADLINES[result.outcome],
        detail=f"{scores} Too few users were tested to judge that gap.",
        named_models=(comparison.model.name, comparison.baseline.name),
    )
    if (gain := comparison.gain) is None:
        return verdict
    better_model_names = (comparison.better_model.name,) if comparison.better_model else ()
    return replace(
        verdict,
        headline=_format_headline(result, comparison, gain),
        detail=f"{scores} {_format_gain(result.outcome, gain, comparison.baseline)}",
        notes=tuple(_list_notes(result, comparison)),
        model=comparison.model.name,
        baseline=comparison.baseline.name,
        gain=gain.value,
        low=gain.low,
        high=gain.high,
        advice=_format_advice(result.outcome, comparison, gain),
        named_models=verdict.named_models + better_model_names,
    )


def _build_review_given_verdict(result: TextBenefitResult) -> TextBenefitVerdict:
    metric_name, mean_rmse = _get_metric_name(result.mode), result.mean_baseline_rmse
    if mean_rmse is None:
        scores = ", ".join(f"{score.value:.4f} for {format_model_name(score.name)}" for score in result.top_models)
        headline = _HEADLINES[result.outcome]
        detail = f"Given the very review that it rates, a model's {metric_name} is {scores}."
        note = "No such review exists before a purchase, so this is no forecast and is not set against history only."
    else:
        best = result.top_models[0]
        verb = "cuts" if best.value < mean_rmse else "raises"
        headline = f"Reading a review {verb} the typical error from {mean_rmse:.2f} to {best.value:.2f}."
        detail = (
            f"Given the review that it rates, {format_model_name(best.name)} has a {metric_name} of {best.value:.4f}, "
            f"against {mean_rmse:.4f} for always guessing the average. That gap was not tested for significance."
        )
        note = "No such review exists before a purchase, so this is no forecast."
    return TextBenefitVerdict(
        mode=result.mode,
        outcome=result.outcome,
        headline=headline,
        detail=detail,
        notes=(note,),
        named_models=tuple(score.name for score in result.top_models),
    )


def build_verdict(result: TextBenefitResult) -> TextBenefitVerdict:
    if result.comparison:
        return _build_comparison_verdict(result, result.comparison)
    if result.top_models:
        return _build_review_given_verdict(result)
    is_model_missing = result.unknown_reason in ("no_text_model", "no_baseline")
    return TextBenefitVerdict(
        mode=result.mode,
        outcome=result.outcome,
        headline=_HEADLINES[result.outcome],
        detail=_UNKNOWN_DETAILS[result.unknown_reason],
        notes=("Train one, or run the baselines study.",) if is_model_missing else (),
    )


def format_text_benefit(result: TextBenefitResult) -> str:
    """Return the whole verdict on one mode as a paragraph."""
    return build_verdict(result).text


TEXT_BENEFIT_TITLE = "Is the text worth it?"
