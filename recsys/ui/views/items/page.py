"""One item: the themes that raise and lower its rating, with quotes, search and the trend."""

from functools import partial

import streamlit as st

from recsys.core.modes import REVIEW_GIVEN
from recsys.explain.items.analysis import analyze_item
from recsys.explain.items.schema import ItemAnalysis
from recsys.reporting.builders.item_findings import NO_TREND, format_analysis_headline
from recsys.reporting.builders.records import build_document
from recsys.ui.cache import RUN_HASH_FUNCS
from recsys.ui.components.export_menu import render_export_menu
from recsys.ui.components.html import render_template
from recsys.ui.components.layout import render_title
from recsys.ui.components.selectors import select_item, select_model
from recsys.ui.queries import get_item_image_url
from recsys.ui.session import get_current_run
from recsys.ui.views.items import charts
from recsys.ui.views.items.quotes import render_quotes_panel

_get_analysis = st.cache_resource(max_entries=32, hash_funcs=RUN_HASH_FUNCS, show_spinner="Weighing the sentences…")(
    analyze_item
)


def _render_trend(analysis: ItemAnalysis) -> None:
    st.subheader("Over time", anchor=False)
    if not analysis.trend:
        st.caption(NO_TREND)
        return
    st.caption("The mean rating of all the item's reviews. A larger dot stands for more reviews.")
    st.altair_chart(charts.build_rating_trend_chart(analysis), width="stretch")
    if any(any(period.mentions) for period in analysis.trend):
        st.altair_chart(charts.build_theme_trend_chart(analysis), width="stretch")


def render_page() -> None:
    run = get_current_run()
    action_bar = render_title("Items")
    with st.container(horizontal=True, vertical_alignment="bottom"):
        with st.container():
            item_id = select_item(run)
        model = select_model(run, REVIEW_GIVEN) if run.list_models(REVIEW_GIVEN) else None

    analysis = _get_analysis(run, item_id, model=model)
    with action_bar:
        render_export_menu(partial(build_document, run, analysis), f"{analysis.title} findings", key="findings")
    image_url = get_item_image_url(run, item_id)
    render_template("item_heading", analysis=analysis, image_url=image_url, headline=format_analysis_headline(analysis))
    if analysis.notices:
        render_template("notices", notices=analysis.notices)
    if analysis.sentences:
        render_quotes_panel(analysis)
    _render_trend(analysis)
