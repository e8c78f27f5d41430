"""The charts of one explanation."""

import plotly.graph_objects as go

from recsys.core.colors import ATTENTION, GREY, NEGATIVE_EFFECT, POSITIVE_EFFECT
from recsys.explain.record import Explanation, Faithfulness
from recsys.reporting.shading import compute_attention_ceiling
from recsys.reporting.text.explanation import get_score_name, get_source_label
from recsys.ui.components.charts import LEGEND_LAYOUT, build_category_axis, format_hover_text, wrap_label

ZERO_COLOR = "rgba(138,143,152,0.08)"
MAX_TICK_COUNT = 15


def build_waterfall_figure(explanation: Explanation) -> go.Figure:
    """Plot the group attributions as steps from the base value to the prediction."""
    sources = [source for source in explanation.sources if source.name != "clipping" or abs(source.value) > 1e-6]
    values = [source.value for source in sources]
    labels = [get_source_label(explanation, source.name) for source in sources]
    labels.append(get_score_name(explanation).capitalize())
    cumulative_sums = [sum(values[: index + 1]) for index in range(len(values))]
    min_sum, max_sum = min(cumulative_sums), max(cumulative_sums)
    min_span = 2 * explanation.large_effect  # so that small steps look small
    padding = 0.4 * max(max_sum - min_sum, min_span)
    axis_min, axis_max = min_sum - padding, max(max_sum, min_sum + min_span) + padding
    trace = go.Waterfall(
        orientation="h",
        base=axis_min,
        measure=["absolute", *("relative" for _ in values[1:]), "total"],
        x=[values[0] - axis_min, *values[1:], 0],
        y=list(range(len(labels))),
        text=[f"{values[0]:z.2f}", *(f"{value:+z.2f}" for value in values[1:]), f"{explanation.prediction:z.2f}"],
        textposition="outside",
        cliponaxis=False,
        hoverinfo="skip",
        increasing={"marker": {"color": POSITIVE_EFFECT}},
        decreasing={"marker": {"color": NEGATIVE_EFFECT}},
        totals={"marker": {"color": GREY}},
        connector={"line": {"color": GREY, "width": 1}},
    )
    y_axis = build_category_axis([wrap_label(label, line_length=18) for label in labels], autorange="reversed")
    return go.Figure(trace, {"yaxis": y_axis, "xaxis": {"range": [axis_min, axis_max]}})


def build_deletion_figure(faithfulness: Faithfulness, large_effect: float) -> go.Figure:
    """Plot the score change against the number of sentences removed, by attention and at random."""
    removed_counts = [0, *(step.removed for step in faithfulness.curve)]
    curves = {
        "Most attended first": ([0, *(step.top for step in faithfulness.curve)], {"color": ATTENTION}),
        "At random": ([0, *(step.random for step in faithfulness.curve)], {"color": GREY, "dash": "dash"}),
    }
    max_change = max(large_effect / 2, *(max(changes) for changes, _ in curves.values()))
    traces = [
        go.Scatter(x=removed_counts, y=changes, name=name, line=style, mode="lines+markers", hovertemplate="%{y:.3f}")
        for name, (changes, style) in curves.items()
    ]
    layout = {
        "xaxis": {"title": "Sentences removed", "tickvals": removed_counts},
        "yaxis": {"title": "Change in the score", "range": [0, 1.1 * max_change]},
        "legend": LEGEND_LAYOUT,
    }
    return go.Figure(traces, layout)


def build_co_attention_figure(explanation: Explanation) -> go.Figure:
    """Plot topics against sentences, or the user's sentences against the item's."""
    matrix, topics = explanation.co_attention, explanation.topics
    assert matrix is not None

    def format_sentence(index: int) -> str:
        return f"{index + 1}. {explanation.sentences[index].text}"

    if matrix.kind == "topic-by-sentence":
        row_labels = [f"{topics[index].topic}. {topics[index].name}" for index in matrix.rows]
        x_title, color_scale = "Sentence", [[0, ZERO_COLOR], [1, ATTENTION]]
        min_value, max_value = 0, max(map(compute_attention_ceiling, matrix.values))
    else:
        row_labels = [format_sentence(index) for index in matrix.rows]
        x_title = "Sentence about the item"
        color_scale = [[0, NEGATIVE_EFFECT], [0.5, ZERO_COLOR], [1, POSITIVE_EFFECT]]
        min_value, max_value = -1, 1
    column_texts = [format_hover_text(format_sentence(index)) for index in matrix.columns]
    trace = go.Heatmap(
        z=matrix.values,
        text=[[f"<b>{format_hover_text(label)}</b><br>{text}" for text in column_texts] for label in row_labels],
        hovertemplate="%{text}<br>%{z:.2f}<extra></extra>",
        colorscale=color_scale,
        zmin=min_value,
        zmax=max_value,
        xgap=1,
        ygap=1,
        colorbar={"thickness": 10, "outlinewidth": 0},
    )
    tick_step = 1 + len(matrix.columns) // MAX_TICK_COUNT
    tick_labels = [
        str(sentence_index + 1) if column_index % tick_step == 0 else ""
        for column_index, sentence_index in enumerate(matrix.columns)
    ]
    layout = {
        "yaxis": build_category_axis([wrap_label(label, 28) for label in row_labels], autorange="reversed"),
        "xaxis": build_category_axis(tick_labels, title=x_title, tickangle=0),
    }
    return go.Figure(trace, layout)
