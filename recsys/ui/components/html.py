"""HTML templates. Streamlit parses Markdown in most labels and texts, so users' text is rendered only here."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal
from urllib.parse import quote

import streamlit as st
from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from recsys.core import colors
from recsys.core.colors import GRAY
from recsys.core.formatting import pluralize
from recsys.core.progress import format_duration
from recsys.export.html import render_spans
from recsys.models.registry import format_model_name
from recsys.reporting.text import labels
from recsys.reporting.text.explanation import format_headline, truncate_text
from recsys.ui.session import get_session

Tone = Literal["note", "good", "warning"]

TEMPLATE_DIRECTORY = Path(__file__).parents[1] / "templates"


def read_asset(relative_path: str) -> str:
    return (TEMPLATE_DIRECTORY / relative_path).read_text(encoding="utf-8")


def _build_stylesheet() -> str:
    paths = sorted(TEMPLATE_DIRECTORY.glob("*/*.css"), key=lambda path: path.name)  # the order of the cascade
    variables = f":root {{ --rl-accent: {colors.ACCENT}; --rl-gray: {GRAY}; }}"
    return "\n".join([variables, *(path.read_text(encoding="utf-8") for path in paths)])


def _build_environment() -> Environment:
    loader = FileSystemLoader(list(TEMPLATE_DIRECTORY.iterdir()))
    environment = Environment(loader=loader, autoescape=True, undefined=StrictUndefined)
    environment.globals.update(
        colors=colors,
        labels=labels,
        format_duration=format_duration,
        format_headline=format_headline,
        format_model_name=format_model_name,
        pluralize=pluralize,
        truncate_text=truncate_text,
        are_pictures_enabled=lambda: get_session().are_pictures_enabled,
    )
    environment.filters.update(
        spans=lambda spans: Markup(render_spans(spans)),
        signed=lambda value, decimals=2: f"{value:+z.{decimals}f}".replace("-", "−"),
        css_url=lambda url: quote(url, safe=":/%?=&,+@"),
    )
    return environment


_STYLESHEET = _build_stylesheet()
_ENVIRONMENT = _build_environment()
_CLICKABLE_SCRIPT = read_asset("components/clickable.js")
_PAGE_SCRIPT = read_asset("components/page.js")


def format_template(template: str, **values: Any) -> str:
    return _ENVIRONMENT.get_template(f"{template}.html").render(values)


def render_page_assets() -> None:
    st.html(f"<style>{_STYLESHEET}</style>")
    st.html(f"<script>{_PAGE_SCRIPT}</script>", unsafe_allow_javascript=True)


def render_template(template: str, **values: Any) -> None:
    st.html(format_template(template, **values))


def render_callout(text: str, tone: Tone = "note") -> None:
    render_template("callout", text=text, tone=tone)


def render_heading(text: str, detail: str = "") -> None:
    render_template("heading", text=text, detail=detail)


def render_clickable(
    template: str, *, key: str, on_click: Callable[[str], None] | None = None, **values: Any
) -> str | None:
    """Render a template whose elements with a `data-value` attribute are clickable.

    Args:
        template: The file name without its extension.
        key: The widget key.
        on_click: Called with the clicked `data-value` before the script reruns.
        **values: The template's variables.

    Returns:
        The `data-value` of the element whose click caused this script run, or None.
    """

    def handle_click() -> None:
        if on_click and (value := st.session_state[key].clicked) is not None:
            on_click(value)

    component = st.components.v2.component(
        "clickable", html='<div id="root"></div>', css=_STYLESHEET, js=_CLICKABLE_SCRIPT
    )
    result = component(data={"html": format_template(template, **values)}, key=key, on_clicked_change=handle_click)
    return result.clicked
