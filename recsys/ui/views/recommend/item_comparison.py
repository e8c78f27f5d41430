"""The attribution of the score difference between two items."""

from collections.abc import Sequence

import plotly.graph_objects as go
import streamlit as st

from recsys.core.colors import NEGATIVE_EFFECT, POSITIVE_EFFECT
from recsys.explain.explainer import LARGE_RANKING_EFFECT
from recsys.explain.recommendations import Recommendation, compare_items
from recsys.explain.record import GroupAttribution
from recsys.reporting.text.explanation import format_contrast
from recsys.reporting.text.labels import SOURCE_NAMES
from recsys.runs.loaded_run import LoadedRun
from recsys.ui.components.charts import build_category_axis, format_hover_text, render_chart, wrap_label
from recsys.ui.components.html import render_callout
from recsys.ui.components.option_labels import build_item_labels
from recsys.ui.queries import get_item_title, has_items
from recsys.ui.session import get_draft

MAX_HISTORY_BAR_COUNT = 4


def select_items(
    run: LoadedRun, user_id: str, recommendations: Sequence[Recommendation], defaults: Sequence[Recommendation]
) -> tuple[str, str]:
    """Select two item ids, initially the top two of `defaults`. They stay selected if they leave `recommendations`."""
    compared_items = get_draft().compared_items
    selected_ids = compared_items.get(user_id, [])
    if not selected_ids or not has_items(run, selected_ids):  # the run may have been retrained
        selected_ids = [item.item_id for item in defaults[:2]]
    labels = {item.item_id: f"{item.rank}. {item.title}" for item in recommendations}
    for item_id in selected_ids:
        labels.setdefault(item_id, f"Not in the list: {build_item_labels(run)[item_id]}")

    def store_selection(index: int, key: str) -> None:
        item_id = st.session_state[key]
        if item_id in selected_ids:
            compared_items[user_id] = selected_ids[::-1]
        else:
            compared_items[user_id] = [*selected_ids[:index], item_id, *selected_ids[index + 1 :]]

    for index, label in enumerate(["First item", "Second item"]):
        key = f"compared-{index}"
        st.session_state[key] = selected_ids[index]
        st.selectbox(
            label, list(labels), format_func=labels.__getitem__, key=key, on_change=store_selection, args=(index, key)
        )
    return selected_ids[0], selected_ids[1]


def _render_attribution_bars(attributions: Sequence[GroupAttribution], key: str) -> None:
    values = [attribution.value for attribution in attributions]
    trace = go.Bar(
        orientation="h",
        x=values,
        y=list(range(len(values))),
        marker={"color": [POSITIVE_EFFECT if value > 0 else NEGATIVE_EFFECT for value in values]},
        hovertext=[format_hover_text(attribution.name) for attribution in attributions],
        hoverinfo="text",
    )
    axis_limit = 1.05 * max([LARGE_RANKING_EFFECT, *map(abs, values)])
    labels = [f"{wrap_label(entry.name, 36, line_length=18)}  <b>{entry.value:+z.2f}</b>" for entry in attributions]
    axes = {
        "yaxis": build_category_axis(labels, autorange="reversed"),
        "xaxis": {"range": [-axis_limit, axis_limit], "zeroline": True},
    }
    render_chart(go.Figure(trace, axes), 50 + 34 * len(values), key)


def render_comparison(
    run: LoadedRun, user_id: str, item_ids: tuple[str, str], *, model: str, removed_item_ids: tuple[str, ...]
) -> None:
    first_id, second_id = item_ids
    comparison = compare_items(run, user_id, first_id, second_id, model=model, without_history=removed_item_ids)
    first_title, second_title = get_item_title(run, first_id), get_item_title(run, second_id)
    render_callout(format_contrast(first_title, second_title, comparison.gap, comparison.sources))
    sources = [GroupAttribution(name=SOURCE_NAMES[source.name], value=source.value) for source in comparison.sources]
    _render_attribution_bars(sources, "gap")
    if comparison.history:
        st.caption("The earlier items that tip it most. Blue favours the first item, orange the second.")
        _render_attribution_bars(comparison.history[:MAX_HISTORY_BAR_COUNT], "tips")
