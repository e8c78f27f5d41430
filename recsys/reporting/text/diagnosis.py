"""The sentences on calibration, catalogue coverage and explanation quality."""

import pandas as pd

from recsys.evaluation.diagnosis import Assessment, DiagnosticMetric, MetricType
from recsys.evaluation.diagnostics.calibration import Calibration
from recsys.evaluation.diagnostics.coverage import Coverage

# The template of a metric's name, and that of its values.
_METRIC_TEMPLATES: dict[MetricType, tuple[str, str]] = {
    "sentence_removal": ("Sentences by {method}", "{:.2f}×"),
    "word_removal": ("Words by {method}", "{:.2f}×"),
    "planted_sentence": ("Planted sentence first by {method}", "{:.0%}"),
    "reason_overlap": ("Reasons against the real review", "{:.2f}×"),
    "rank_correlation": ("Same order by {method}", "{:z.2f}"),
    "top_overlap": ("Same top fifth by {method}", "{:.0%}"),
}
_ASSESSMENT_PHRASES: dict[Assessment, str] = {
    "inconclusive": "too little to tell",
    "above_chance": "above chance",
    "not_above_chance": "not above chance",
}


def format_calibration_summary(calibration: Calibration) -> str:
    if not calibration.is_conclusive:
        return "Too few ratings are held out to tell whether the predictions run high or low."
    mean_error = (
        f"On average a group's prediction is {calibration.expected_calibration_error:.2f} from its real mean rating."
    )
    miscalibrated = calibration.miscalibrated_bins
    if miscalibrated.empty:
        return f"No group of predictions is clearly too high or too low. {mean_error}"
    worst = miscalibrated.iloc[0]
    direction = "high" if worst.predicted > worst.actual else "low"
    verb = "is" if len(miscalibrated) == 1 else "are"
    return (
        f"Predictions near {worst.predicted:.2f} are too {direction}: those users gave {worst.actual:.2f} on average. "
        f"{len(miscalibrated)} of {len(calibration.bins)} groups {verb} clearly off. {mean_error}"
    )


def format_coverage_summary(coverage: Coverage) -> str:
    return (
        f"The top tens of the users tested ({coverage.user_count:,}) hold {coverage.recommended_item_count:,} of the "
        f"{coverage.catalogue_size:,} items. The most reviewed tenth of the catalogue gets "
        f"{coverage.recommended_distribution[0]:.0%} of the places, and {coverage.target_distribution[0]:.0%} of what "
        f"those users really chose. The commonest item, in {coverage.most_frequent_fraction:.0%} of the lists, is "
        f"“{coverage.most_frequent_title}”."
    )


def format_diagnostic_name(metric: DiagnosticMetric) -> str:
    return _METRIC_TEMPLATES[metric.metric_type][0].format(method=metric.method)


def format_diagnostic_value(metric: DiagnosticMetric, value: float) -> str:
    """Format `value` in the unit of `metric`."""
    return "–" if pd.isna(value) else _METRIC_TEMPLATES[metric.metric_type][1].format(value)


def format_assessment(metric: DiagnosticMetric) -> str:
    """Return a lower-case phrase that compares the metric with chance and with its target."""
    if metric.target is None:
        return _ASSESSMENT_PHRASES[metric.assessment]
    target = format_diagnostic_value(metric, metric.target)
    if metric.assessment == "reaches_target":
        return f"reaches the {target} that we ask of a good explanation"
    return f"{_ASSESSMENT_PHRASES[metric.assessment]}; a good explanation reaches {target}"


def format_ratio_terms(metric: DiagnosticMetric) -> str:
    """Return the numerator and the denominator of a ratio metric, or an empty string for any other metric."""
    if metric.ratio_terms is None:
        return ""
    quantity = "Word overlap" if metric.metric_type == "reason_overlap" else "The score moves by"
    method_mean, random_mean = metric.ratio_terms
    return f"{quantity} {method_mean:.3f}, against {random_mean:.3f} at random"
