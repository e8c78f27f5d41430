"""The charts of the Topics page."""

from collections.abc import Mapping, Sequence

import plotly.graph_objects as go

from recsys.core.colors import ACCENT, GRAY, SECONDARY
from recsys.explain.topics import TopicOverview
from recsys.ui.components.charts import LEGEND_LAYOUT, build_category_axis, format_hover_text, wrap_label


def build_coherence_figure(coherence_by_count: Mapping[int, float], selected_count: int) -> go.Figure:
    curve = go.Scatter(
        x=list(coherence_by_count),
        y=list(coherence_by_count.values()),
        mode="lines+markers",
        line={"color": GRAY},
        name="Tried",
        hovertemplate="%{x} topics: %{y:.3f}<extra></extra>",
    )
    selected_point = go.Scatter(
        x=[selected_count],
        y=[coherence_by_count[selected_count]],
        mode="markers",
        marker={"color": ACCENT, "size": 15, "symbol": "diamond"},
        name=f"Chosen: {selected_count} topics",
        hoverinfo="skip",
    )
    layout = {
        "xaxis": {"title": "Number of topics", "dtick": 1 + len(coherence_by_count) // 10},
        "yaxis": {"title": "Coherence"},
        "legend": LEGEND_LAYOUT,
    }
    return go.Figure([curve, selected_point], layout)


def build_profile_figure(
    overview: TopicOverview, user_profile: Sequence[float] | None, item_profile: Sequence[float] | None, user_noun: str
) -> go.Figure:
    """Plot a user's and an item's topic distributions against that of all reviews.

    Args:
        overview: The run's K topics.
        user_profile: K fractions, or None to omit the series.
        item_profile: The same for the item.
        user_noun: Names the first series in the legend: "user" or "review".
    """
    labels = [f"{topic.topic}. {topic.name}" for topic in overview.topics]
    trace_options = {
        "y": list(range(len(labels))),
        "hovertext": [format_hover_text(label) for label in labels],
        "hovertemplate": "%{hovertext}<br>%{x:.0%}",
    }
    hatch_pattern = {"shape": "/", "fillmode": "overlay", "solidity": 0.15}
    series = {
        f"This {user_noun}": (user_profile, {"color": ACCENT}),
        "This item": (item_profile, {"color": SECONDARY, "pattern": hatch_pattern}),
    }
    bars = [
        go.Bar(x=profile, name=name, orientation="h", marker=marker, **trace_options)
        for name, (profile, marker) in series.items()
        if profile
    ]
    mean_marker = {"symbol": "line-ns", "size": 22, "line": {"color": GRAY, "width": 3}}
    mean_trace = go.Scatter(x=overview.profile, name="All reviews", mode="markers", marker=mean_marker, **trace_options)
    layout = {
        "xaxis": {"title": "Share of the text", "tickformat": ".0%", "rangemode": "tozero"},
        "yaxis": build_category_axis([wrap_label(label) for label in labels], range=[len(labels) - 0.5, -0.5]),
        "legend": LEGEND_LAYOUT,
        "showlegend": True,
    }
    return go.Figure([*bars, mean_trace], layout)
