"""Whether review text improves accuracy: the default model, fixed in advance, against the best model without text.

Only that baseline is selected on the held-out rows, so selection bias counts against the text and never for it.
Every value is read from the leaderboards. `reporting.text.text_benefit` formats the results.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

import pandas as pd

from recsys.core.modes import HISTORY_ONLY, RANKING, REVIEW_GIVEN, SIDES_BY_MODE, Mode
from recsys.evaluation.accuracy import evaluate_mean_baseline
from recsys.inference.held_out import get_held_out_partition
from recsys.models.registry import MODELS
from recsys.runs.loaded_run import LoadedRun
from recsys.studies.comparison import build_leaderboards, compare_variants, get_full_model_name
from recsys.studies.results import collect_variant_results

# In review-given mode the outcome is "apart" if the run has user histories, and "untested" if it has none.
Outcome = Literal["gain", "no measurable gain", "loss", "unknown", "apart", "untested"]
UnknownReason = Literal["no_text", "no_histories", "no_text_model", "no_baseline", "too_few_users", "no_counterpart"]
TOP_MODEL_COUNT = 3
_OUTCOMES_BY_BASELINE_FINDING: dict[str, Outcome] = {
    "worse": "gain",
    "better": "loss",
    "no measurable difference": "no measurable gain",
}


@dataclass(frozen=True, kw_only=True)
class ModelScore:
    """One model's RMSE or NDCG@10, averaged over its seeds."""

    name: str
    value: float
    seed_count: int
    training_seconds: float


@dataclass(frozen=True, kw_only=True)
class Gain:
    """A metric difference with its 95% interval. It is positive if the model with text is better."""

    value: float
    low: float
    high: float
    p_value: float


@dataclass(frozen=True, kw_only=True)
class TextComparison:
    """A model with text against the best model without text.

    Attributes:
        model: The full model if it is fitted, otherwise the best model with text.
        baseline: The best model without text.
        baseline_count: The number of fitted models without text.
        gain: None if there are too few users for a significance test.
        better_model: Another model with text that outranks both `model` and `baseline`.
        has_selection_bias: Whether `model` was selected among several on the held-out rows.
    """

    model: ModelScore
    baseline: ModelScore
    baseline_count: int
    gain: Gain | None
    better_model: ModelScore | None = None
    has_selection_bias: bool = False


@dataclass(frozen=True, kw_only=True)
class TextBenefitResult:
    """The assessment of one mode.

    Attributes:
        unknown_reason: Set if `outcome` is "unknown".
        comparison: Set in history-only and ranking mode if there is a model with text and one without.
        top_models: In review-given mode, the most accurate models, best first.
        mean_baseline_rmse: The RMSE of predicting the training mean. Set if `outcome` is "untested".
    """

    mode: Mode
    outcome: Outcome
    unknown_reason: UnknownReason | None = None
    comparison: TextComparison | None = None
    top_models: tuple[ModelScore, ...] = ()
    mean_baseline_rmse: float | None = None


def _build_model_score(row: pd.Series) -> ModelScore:
    return ModelScore(
        name=row.model, value=float(row[row.metric]), seed_count=int(row.seeds), training_seconds=float(row.seconds)
    )


def _compare_baseline_with_model(run: LoadedRun, model_row: pd.Series, baseline_row: pd.Series) -> pd.Series:
    """Return the baseline's row with `model_row` as its reference. Leaderboards refer only to the full model."""
    if model_row.variant == model_row.reference:
        return baseline_row
    results = [
        result
        for result in collect_variant_results(run, "baselines")
        if result.mode == model_row["mode"] and result.label in (model_row.variant, baseline_row.variant)
    ]
    table = compare_variants(run, results, model_row.variant, model_row.metric, get_held_out_partition(run.data))
    return table[table.variant == baseline_row.variant].iloc[0]


def _build_gain(mode: Mode, baseline_row: pd.Series) -> Gain:
    """Convert the baseline's difference from the model into the model's gain."""
    sign = -1 if mode == RANKING else 1
    low, high = sorted([float(sign * baseline_row.low), float(sign * baseline_row.high)])
    return Gain(value=float(sign * baseline_row.difference), low=low, high=high, p_value=float(baseline_row.p_overall))


def _assess_against_baseline(run: LoadedRun, mode: Mode, leaderboard: pd.DataFrame) -> TextBenefitResult:
    text_models, baselines = leaderboard[leaderboard.uses_text], leaderboard[~leaderboard.uses_text]
    if text_models.empty:
        return TextBenefitResult(mode=mode, outcome="unknown", unknown_reason="no_text_model")
    if baselines.empty:
        return TextBenefitResult(mode=mode, outcome="unknown", unknown_reason="no_baseline")

    full_model = text_models[text_models.model == get_full_model_name(mode)]
    best_text_row, baseline_row = text_models.iloc[0], baselines.iloc[0]
    model_row = best_text_row if full_model.empty else full_model.iloc[0]
    # The leaderboard is sorted best first, so a row's `name`, which is its index, increases with its rank.
    has_better_model = best_text_row.model != model_row.model and best_text_row.name < baseline_row.name

    test_row = _compare_baseline_with_model(run, model_row, baseline_row)
    outcome = _OUTCOMES_BY_BASELINE_FINDING.get(test_row.finding)
    comparison = TextComparison(
        model=_build_model_score(model_row),
        baseline=_build_model_score(baseline_row),
        baseline_count=len(baselines),
        gain=_build_gain(mode, test_row) if outcome else None,
        better_model=_build_model_score(best_text_row) if has_better_model else None,
        has_selection_bias=full_model.empty and len(text_models) > 1,
    )
    if outcome is None:
        return TextBenefitResult(mode=mode, outcome="unknown", unknown_reason="too_few_users", comparison=comparison)
    if outcome == "gain" and MODELS[model_row.model].no_text_counterpart not in set(baselines.model):
        # The two models differ in more than the text, so the gain cannot be attributed to it.
        return TextBenefitResult(mode=mode, outcome="unknown", unknown_reason="no_counterpart", comparison=comparison)
    return TextBenefitResult(mode=mode, outcome=outcome, comparison=comparison)


def _assess_review_given(run: LoadedRun, leaderboard: pd.DataFrame) -> TextBenefitResult:
    top_models = tuple(_build_model_score(row) for _, row in leaderboard.head(TOP_MODEL_COUNT).iterrows())
    if run.data.has_histories:
        return TextBenefitResult(mode=REVIEW_GIVEN, outcome="apart", top_models=top_models)
    # Without histories this mode is the run's purpose, so it is compared with predicting the mean.
    mean_baseline_rmse = evaluate_mean_baseline(run, REVIEW_GIVEN)["rmse"]
    return TextBenefitResult(
        mode=REVIEW_GIVEN, outcome="untested", top_models=top_models[:1], mean_baseline_rmse=mean_baseline_rmse
    )


def _assess_mode(run: LoadedRun, mode: Mode, leaderboard: pd.DataFrame) -> TextBenefitResult:
    data = run.data
    if not data.has_text.any():
        return TextBenefitResult(mode=mode, outcome="unknown", unknown_reason="no_text")
    if mode == REVIEW_GIVEN:
        return _assess_review_given(run, leaderboard)
    if not data.has_histories and (data.has_one_item or mode == RANKING):
        return TextBenefitResult(mode=mode, outcome="unknown", unknown_reason="no_histories")
    return _assess_against_baseline(run, mode, leaderboard)


def assess_text_benefit(run: LoadedRun, leaderboards: pd.DataFrame | None = None) -> list[TextBenefitResult]:
    """Assess each mode that has fitted models and held-out rows.

    Args:
        run: The run with its studies.
        leaderboards: The result of `build_leaderboards(run)`, if the caller has it.

    Returns:
        History only, ranking and then review given. If the run has no user histories, review given is first.
    """
    if leaderboards is None:
        leaderboards = build_leaderboards(run)
    leaderboards_by_mode = dict(list(leaderboards[leaderboards.seeds > 0].groupby("mode")))
    modes: Iterable[Mode] = (HISTORY_ONLY, RANKING, REVIEW_GIVEN) if run.data.has_histories else SIDES_BY_MODE
    return [_assess_mode(run, mode, leaderboards_by_mode[mode]) for mode in modes if mode in leaderboards_by_mode]
