"""The row of metrics above an explanation, and how edits have changed them."""

from dataclasses import dataclass

import streamlit as st

from recsys.core.modes import HISTORY_ONLY, RANKING, REVIEW_GIVEN
from recsys.explain.record import Explanation
from recsys.models.registry import format_model_name
from recsys.reporting.text.explanation import describe_change
from recsys.reporting.text.labels import MODE_NAMES, PARTITION_LABELS
from recsys.ui.session import EditState, get_session

MISSING_VALUE = "–"


@dataclass(frozen=True)
class Metric:
    label: str
    value: str
    caption: str
    delta: str | None = None  # caused by the analyst's edits


def _format_prediction_delta(explanation: Explanation) -> str | None:
    return f"{explanation.prediction - explanation.unedited.prediction:+z.2f}" if explanation.unedited else None


def _build_rating_metric(explanation: Explanation) -> Metric:
    if explanation.rating is None or explanation.rating_model is None:
        return Metric("Predicted rating", MISSING_VALUE, "This run has no model that rates")
    mode_name = MODE_NAMES[REVIEW_GIVEN if explanation.reads_review else HISTORY_ONLY].lower()
    caption = f"{format_model_name(explanation.rating_model)}, {mode_name}"
    delta = None if explanation.mode == RANKING else _format_prediction_delta(explanation)
    return Metric("Predicted rating", f"{explanation.rating:.2f}", caption, delta)


def _build_rank_metric(explanation: Explanation) -> Metric:
    if explanation.rank_model is None:
        return Metric("Rank", MISSING_VALUE, "This run has no model that ranks")
    if explanation.rank is None:
        return Metric("Rank", MISSING_VALUE, "Unknown item")
    unedited_rank = explanation.unedited.rank if explanation.unedited else None
    delta = f"{unedited_rank - explanation.rank:+d}" if unedited_rank and unedited_rank != explanation.rank else None
    caption = f"{format_model_name(explanation.rank_model)}, among {explanation.ranked:,} items"
    return Metric("Rank", f"{explanation.rank:,}", caption, delta)


def render_metrics(explanation: Explanation, *, can_rank: bool) -> None:
    actual_rating = MISSING_VALUE if explanation.actual is None else f"{explanation.actual:g}"
    metrics = [
        _build_rating_metric(explanation),
        Metric("Actual rating", actual_rating, PARTITION_LABELS[explanation.split]),
    ]
    if explanation.mode == RANKING or can_rank:
        metrics.append(_build_rank_metric(explanation))
    if explanation.mode == RANKING:
        score = f"{explanation.prediction:z.2f}"
        metrics.append(Metric("Ranking score", score, "Higher ranks first", _format_prediction_delta(explanation)))
    for column, metric in zip(st.columns(len(metrics)), metrics, strict=True):
        with column.container(border=True, height="stretch", gap="xsmall"):
            st.metric(metric.label, metric.value, metric.delta and f"{metric.delta} by edits", delta_color="gray")
            st.caption(metric.caption)


def render_edit_toast(explanation: Explanation) -> None:
    """Announce a removal once, since the metrics may be scrolled out of view. The review box is beside them."""
    session = get_session()
    state = EditState(
        subject=(explanation.user_id, explanation.item_id, explanation.model, explanation.mode, explanation.review),
        removed_flags=[entry.removed for entries in (explanation.sentences, explanation.history) for entry in entries],
    )
    previous_state = session.last_edit_state
    if explanation.unedited and previous_state and state.subject == previous_state.subject and state != previous_state:
        st.toast(describe_change(explanation))
    session.last_edit_state = state
