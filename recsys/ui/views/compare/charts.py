"""The charts of the Compare page. Series differ in marker shape as well as in color."""

from collections.abc import Mapping
from itertools import cycle
from typing import NamedTuple

import pandas as pd
import plotly.graph_objects as go

from recsys.core.colors import ACCENT, GREY, NEGATIVE_EFFECT, POSITIVE_EFFECT, SECONDARY
from recsys.reporting.text.comparison import format_interval, format_metric_name, format_variant_name
from recsys.studies.comparison import FAILED, PENDING, REFERENCE, find_pareto_front
from recsys.ui.components.charts import LEGEND_LAYOUT, build_category_axis, format_hover_text, wrap_label


class SeriesStyle(NamedTuple):
    color: str
    symbol: str
    dash: str = "solid"


SERIES_STYLES = (
    SeriesStyle(ACCENT, "circle"),
    SeriesStyle(SECONDARY, "square"),
    SeriesStyle(GREY, "diamond"),
    SeriesStyle(ACCENT, "triangle-up", "dot"),
    SeriesStyle(SECONDARY, "x", "dot"),
    SeriesStyle(GREY, "triangle-down", "dot"),
)
FINDING_STYLES = {
    "better": SeriesStyle(POSITIVE_EFFECT, "diamond"),
    "worse": SeriesStyle(NEGATIVE_EFFECT, "square"),
    REFERENCE: SeriesStyle(GREY, "star"),
}
DEFAULT_FINDING_STYLE = SeriesStyle(GREY, "circle")
MISSING_POINT_LABELS = {FAILED: "<br>failed", PENDING: "<br>not fitted"}
MAX_HORIZONTAL_LABELS = 4
MIN_PLOTTED_COST = 0.1  # a logarithmic axis has no zero
MAX_FINE_TICK_RATIO = 300  # costs that span a larger ratio get a tick only at each power of ten


def build_sweep_chart(sweep: pd.DataFrame, reference_value: object) -> go.Figure:
    """Plot the study rows of one setting, together with the full model's `reference_value` of that setting."""
    reference_row = {"value": str(reference_value), "difference": 0.0, "finding": REFERENCE}
    rows = pd.concat([sweep, pd.DataFrame([reference_row])])
    rows = rows.sort_values("value", key=lambda values: pd.to_numeric(values, errors="coerce"), kind="stable")
    styles = [FINDING_STYLES.get(finding, DEFAULT_FINDING_STYLE) for finding in rows.finding]
    trace = go.Scatter(
        x=list(range(len(rows))),
        y=rows.difference,
        mode="markers",
        marker={"color": [style.color for style in styles], "symbol": [style.symbol for style in styles], "size": 11},
        error_y={"array": rows.high - rows.difference, "arrayminus": rows.difference - rows.low, "color": GREY},
        hovertext=[
            format_hover_text(f"{row.value}: {row.finding}, {format_interval(row.low, row.high)}")
            for row in rows.itertuples()
        ],
        hoverinfo="text",
    )
    labels = [
        wrap_label(row.value.rpartition("/")[2], 28, line_length=14) + MISSING_POINT_LABELS.get(row.finding, "")
        for row in rows.itertuples()
    ]
    # A long label that Plotly rotates extends past the chart, and is then dropped.
    tick_angle = 0 if len(rows) <= MAX_HORIZONTAL_LABELS else None
    x_axis = build_category_axis(labels, range=[-0.5, len(rows) - 0.5], tickangle=tick_angle)
    y_axis = {"title": f"Change in {sweep.metric.iloc[0].upper()}", "zeroline": True, "zerolinecolor": GREY}
    return go.Figure(trace, {"xaxis": x_axis, "yaxis": y_axis})


def build_learning_curve_chart(curves: Mapping[str, pd.DataFrame], metric: str) -> go.Figure:
    traces = [
        go.Scatter(
            x=curve.passes,
            y=curve.value,
            name=wrap_label(name, 60),
            mode="lines+markers",
            line={"color": style.color, "dash": style.dash},
            marker={"symbol": style.symbol, "size": 7},
            text=curve.task,
            hovertemplate="%{y:.4f} after %{x:.1f} passes (%{text})",
        )
        for (name, curve), style in zip(curves.items(), cycle(SERIES_STYLES))
    ]
    axes = {"xaxis": {"title": "Passes through the training reviews"}, "yaxis": {"title": format_metric_name(metric)}}
    return go.Figure(traces, {**axes, "legend": LEGEND_LAYOUT, "showlegend": True})


def build_cost_chart(table: pd.DataFrame, cost_column: str, cost_title: str) -> go.Figure:
    """Plot the metric against a cost. Only the Pareto front and the full model have labels, which limits overlap."""
    metric, is_on_front = table.metric.iloc[0], find_pareto_front(table, cost_column)
    table = table.assign(
        cost=table[cost_column].clip(lower=MIN_PLOTTED_COST),
        display_name=[format_variant_name(row) for row in table.itertuples()],
        has_label=is_on_front | (table.variant == table.reference),
        front_rank=is_on_front.cumsum(),
    )
    front, line = table[is_on_front], {"color": GREY, "dash": "dot", "width": 1}
    traces = [
        go.Scatter(x=front.cost, y=front[metric], mode="lines", line=line, name="Best for its cost", hoverinfo="skip")
    ]
    for uses_text, rows in table.groupby("uses_text"):
        style = SERIES_STYLES[0 if uses_text else 1]
        traces.append(
            go.Scatter(
                x=rows.cost,
                y=rows[metric],
                name="Uses text" if uses_text else "No text",
                mode="markers+text",
                marker={"color": style.color, "symbol": style.symbol, "size": 11},
                text=[wrap_label(name) for name in rows.display_name.where(rows.has_label, "")],
                textposition=["bottom center" if rank % 2 else "top center" for rank in rows.front_rank],
                cliponaxis=False,
                hovertext=[format_hover_text(name) for name in rows.display_name],
                hovertemplate="%{hovertext}<br>%{y:.4f}<extra></extra>",
            )
        )
    mantissas = (1,) if table.cost.max() > MAX_FINE_TICK_RATIO * table.cost.min() else (1, 2, 5)
    ticks = [mantissa * 10.0**exponent for exponent in range(-1, 11) for mantissa in mantissas]
    x_axis = {"title": f"{cost_title}, on a log scale", "type": "log", "tickformat": ",~r", "tickvals": ticks}
    return go.Figure(traces, {"xaxis": x_axis, "yaxis": {"title": format_metric_name(metric)}, "legend": LEGEND_LAYOUT})
