"""An item's mean rating and its theme mentions over time."""

from typing import Any

import altair as alt
import pandas as pd

from recsys.core.colors import GRAY
from recsys.explain.items.schema import ItemAnalysis
from recsys.reporting.builders.item_findings import DIRECTION_COLORS

DIRECTION_ARROWS = {"sinks": "▼", "lifts": "▲"}
LABEL_WIDTH = 210  # pixels; equal in both charts, so that their periods align


def _build_period_encoding(analysis: ItemAnalysis) -> alt.X:
    scale = alt.Scale(domain=[period.name for period in analysis.trend], type="band", padding=0.03)
    return alt.X("Period:N", scale=scale, title=None, axis=alt.Axis(labelAngle=0, labelOverlap=True))


def build_rating_trend_chart(analysis: ItemAnalysis) -> alt.LayerChart:
    frame = pd.DataFrame(
        {"Period": period.name, "Mean rating": period.mean_rating, "Reviews": period.reviews}
        for period in analysis.trend
        if period.reviews
    )
    axis = alt.Axis(minExtent=LABEL_WIDTH, maxExtent=LABEL_WIDTH, tickCount=4, titleX=-40)
    base = alt.Chart(frame).encode(
        _build_period_encoding(analysis),
        alt.Y("Mean rating:Q", scale=alt.Scale(domain=analysis.scale, padding=10, nice=False), axis=axis),
        tooltip=["Period:N", alt.Tooltip("Mean rating:Q", format=".2f"), "Reviews:Q"],
    )
    size = alt.Size("Reviews:Q", scale=alt.Scale(range=[10, 300]), legend=None)
    points = base.mark_circle(color=GRAY, opacity=1).encode(size)
    return (base.mark_line(color=GRAY) + points).properties(height=190)


def build_theme_trend_chart(analysis: ItemAnalysis) -> alt.Chart:
    """Plot mentions by period. Size encodes the count, since the fraction of a one-review period is 0% or 100%."""
    theme_labels = [f"{theme.name} {DIRECTION_ARROWS[theme.direction]}" for theme in analysis.themes]
    frame = pd.DataFrame(
        {
            "Period": period.name,
            "Theme": label,
            "Direction": f"{DIRECTION_ARROWS[theme.direction]} {theme.direction}",
            "Mentions": mention_count,
            "Reviews read": period.read,
            "Share": mention_count / period.read,
        }
        for period in analysis.trend
        for theme, label, mention_count in zip(analysis.themes, theme_labels, period.mentions, strict=True)
        if mention_count
    )
    color_scale = alt.Scale(
        domain=[f"{DIRECTION_ARROWS[direction]} {direction}" for direction in DIRECTION_COLORS],
        range=list(DIRECTION_COLORS.values()),
    )
    axis = alt.Axis(
        minExtent=LABEL_WIDTH, maxExtent=LABEL_WIDTH, labelLimit=LABEL_WIDTH - 10, labelOverlap=False, grid=True
    )
    legend_options: dict[str, Any] = {"orient": "bottom", "symbolFillColor": GRAY, "tickCount": 3}
    return (
        alt.Chart(frame, height=alt.Step(30))
        .mark_circle()
        .encode(
            _build_period_encoding(analysis),
            alt.Y("Theme:N", title=None, axis=axis, scale=alt.Scale(domain=theme_labels)),
            alt.Color("Direction:N", scale=color_scale).legend(orient="bottom", title="Effect on the rating"),
            alt.Size("Mentions:Q", scale=alt.Scale(domain=[0, max(5, frame.Mentions.max())], range=[0, 600])).legend(
                title="Reviews that mention it", format="d", tickMinStep=1, **legend_options
            ),
            alt.Opacity("Share:Q", scale=alt.Scale(domain=[0, 0.5], range=[0.25, 1], clamp=True)).legend(
                title="Their share of the period", format=".0%", **legend_options
            ),
            tooltip=["Theme:N", "Period:N", "Mentions:Q", "Reviews read:Q"],
        )
    )
