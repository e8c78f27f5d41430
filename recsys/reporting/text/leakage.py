"""The sentences of the leakage audit."""

from collections.abc import Iterable
from typing import NamedTuple

from recsys.core.formatting import pluralize
from recsys.core.modes import REVIEW_GIVEN
from recsys.evaluation.diagnostics.leakage import Check, PairAudit
from recsys.reporting.text.labels import PARTITION_LABELS


class CheckText(NamedTuple):
    rule: str  # what is true if the check passes
    violation: str  # what is true if it fails


CHECK_TEXTS: dict[Check, CheckText] = {
    "other": CheckText("Only the given review is read", "a review other than the given one is read"),
    "learned": CheckText(
        "The model was not trained on a copy of the given review", "the model was trained on a copy of the given review"
    ),
    "own": CheckText("The pair's own review is not read", "the pair's own review is read"),
    "copy": CheckText("No copy of that review on another item is read", "a copy of the pair's own review is read"),
    "test": CheckText("No other test review is read", "another test review is read"),
    "validation": CheckText(
        "No validation review is read, except in a test pair's sequence", "a validation review is read"
    ),
    "order": CheckText(
        "The user's sequence stops before the target", "the user's history runs up to or past the target"
    ),
}


def format_violations(failed_checks: Iterable[Check]) -> str:
    return "; ".join(CHECK_TEXTS[check].violation for check in failed_checks)


def format_audit_summary(audit: PairAudit) -> str:
    if audit.failed_checks:
        return f"A leak, so do not trust this score: {format_violations(audit.failed_checks)}."
    if audit.review_count:
        sentences = [f"No leak in the {pluralize(audit.review_count, 'review')} that fed this score."]
    else:
        sentences = ["No review is read for this score. It comes from what was fitted on the training rows."]
    if audit.mode == REVIEW_GIVEN:
        sentences.append("This question reads the review that it rates, on purpose, so the answer is no forecast.")
    if audit.target_partition is None:
        sentences.append("The user has not reviewed this item, so there is no answer that could leak.")
    elif audit.target_partition == "train":
        sentences.append("But this pair is a training row, so its rating helped to fit the model.")
    if audit.later_review_count:
        verb = "is" if audit.later_review_count == 1 else "are"
        sentences.append(
            f"{audit.later_review_count:,} {verb} later than the target, which live use would not have. "
            "Only the time split rules that out."
        )
    return " ".join(sentences)


def describe_audit_target(audit: PairAudit) -> str:
    """Return the partition and the date of the target review."""
    date = "no date" if audit.target_date is None else f"{audit.target_date:%Y-%m-%d}"
    text = f"The target: {PARTITION_LABELS[audit.target_partition].lower()}, {date}."
    return text if audit.is_dated else f"{text} The order of the file stands in for time."
