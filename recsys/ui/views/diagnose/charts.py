"""The calibration and coverage charts. Series differ in shape or position as well as in color."""

from collections.abc import Mapping

import numpy as np
import plotly.graph_objects as go

from recsys.core.colors import ACCENT, GRAY, SECONDARY
from recsys.evaluation.diagnostics.calibration import Calibration
from recsys.evaluation.diagnostics.coverage import DECILE_COUNT, Coverage
from recsys.models.registry import format_model_name
from recsys.ui.components.charts import LEGEND_LAYOUT, build_category_axis


def build_calibration_chart(calibration: Calibration, model_name: str) -> go.Figure:
    bins, margin = calibration.bins, calibration.rating_unit / 10
    values = bins[["predicted", "actual", "low", "high"]].to_numpy()
    limits = [np.nanmin(values) - margin, np.nanmax(values) + margin]
    curve = go.Scatter(
        x=bins.predicted,
        y=bins.actual,
        name=f"{format_model_name(model_name)}, with 95% intervals",
        mode="lines+markers",
        line={"color": ACCENT},
        marker={"size": 8},
        error_y={"array": bins.high - bins.actual, "thickness": 1.5},
        customdata=bins.pair_count,
        hovertemplate="%{customdata:,} pairs<br>predicted %{x:.2f}<br>rated %{y:.2f}<extra></extra>",
    )
    dashed_line = {"color": GRAY, "dash": "dash"}
    diagonal = go.Scatter(x=limits, y=limits, name="Right on average", mode="lines", line=dashed_line, hoverinfo="skip")
    axes = {"xaxis": {"title": "Mean predicted rating"}, "yaxis": {"title": "Mean real rating"}}
    return go.Figure([curve, diagonal], {**axes, "legend": LEGEND_LAYOUT})


def build_coverage_chart(coverages: Mapping[str, Coverage]) -> go.Figure:
    """Plot the popularity deciles. `coverages` holds the model's coverage and then any baseline's, by model name."""
    deciles = list(range(DECILE_COUNT))
    bars = [
        go.Bar(
            x=deciles,
            y=coverage.recommended_distribution,
            name=f"{format_model_name(model_name)}'s top tens",
            marker={"color": color},
            hovertemplate="%{y:.1%}",
        )
        for (model_name, coverage), color in zip(coverages.items(), (ACCENT, GRAY), strict=False)
    ]
    targets = go.Scatter(
        x=deciles,
        y=next(iter(coverages.values())).target_distribution,
        name="What the users chose",
        mode="lines+markers",
        line={"color": SECONDARY},
        hovertemplate="%{y:.1%}",
    )
    labels = [str(decile + 1) for decile in deciles]
    x_axis = build_category_axis(labels, title="Tenth of the catalogue, the most reviewed first")
    y_axis = {"title": "Share", "tickformat": ".0%"}
    return go.Figure([*bars, targets], {"xaxis": x_axis, "yaxis": y_axis, "legend": LEGEND_LAYOUT})
