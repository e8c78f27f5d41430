"""Chart helpers. Plotly parses HTML in labels and reads ids as numbers, so text is escaped and axes use indices."""

import textwrap
from collections.abc import Iterable, Sequence
from html import escape

import plotly.graph_objects as go
import streamlit as st

from recsys.reporting.text.explanation import truncate_text

LEGEND_LAYOUT = {"orientation": "h", "yanchor": "bottom", "y": 1.02}


def _join_escaped_lines(lines: Iterable[str]) -> str:
    return "<br>".join(escape(line, quote=False) for line in lines)


def wrap_label(text: str, max_length: int = 34, line_length: int = 80) -> str:
    """Truncate `text` to `max_length` characters, and wrap it into at most two lines of `line_length` characters."""
    return _join_escaped_lines(
        textwrap.wrap(truncate_text(text, max_length), line_length, max_lines=2, placeholder="…")
    )


def format_hover_text(text: str) -> str:
    return _join_escaped_lines(textwrap.wrap(text, 60, max_lines=5, placeholder="…"))


def build_category_axis(names: Sequence[str], **options: object) -> dict[str, object]:
    """Return the layout of an axis that labels the coordinates 0, 1, 2, ... with `names`."""
    ticks = {"tickvals": list(range(len(names))), "ticktext": list(names)}
    return {**ticks, "showgrid": False, "zeroline": False, **options}


def render_chart(figure: go.Figure, height: int, key: str) -> None:
    figure.update_layout(height=height, margin={"l": 0, "r": 30, "t": 10, "b": 0}, dragmode=False)
    st.plotly_chart(figure, key=key, config={"displayModeBar": False})
