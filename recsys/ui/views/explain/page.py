"""One user and one item: the prediction, its explanation and the faithfulness test."""

from functools import partial

import streamlit as st

from recsys.explain.explainer import ExplanationRequest
from recsys.reporting.builders.records import build_document
from recsys.ui.components.export_menu import render_export_menu
from recsys.ui.components.html import render_template
from recsys.ui.components.layout import render_title
from recsys.ui.components.save_case import render_save_popover
from recsys.ui.components.selectors import select_mode_and_model, select_pair
from recsys.ui.session import get_current_run, get_view
from recsys.ui.views.explain import metrics, panels, review_editor


def render_page() -> None:
    run = get_current_run()
    action_bar = render_title("Explain")
    user_id, item_id = select_pair(run)
    mode, model = select_mode_and_model(run, include_study_models=True)
    get_view()["model"] = model
    with st.container():
        request, explanation = review_editor.render_editor(run, ExplanationRequest(user_id, item_id, model, mode))

    with action_bar:
        review_editor.render_undo_button(run, request, explanation)
        export_name = f"{explanation.title} {model} {explanation.mode}"
        render_export_menu(partial(build_document, run, explanation), export_name, key="explanation")
        render_save_popover(run, explanation)

    metrics.render_metrics(explanation, can_rank=run.data.can_rank)
    metrics.render_edit_toast(explanation)
    with st.container():  # so that the heatmap keeps its index, and its scroll position, when notices change
        if explanation.notices:
            render_template("notices", notices=explanation.notices)

    text_column, attribution_column = st.columns([3, 2], gap="large")
    with text_column:
        panels.render_text_panel(run, request, explanation)
    with attribution_column:
        panels.render_attribution_panel(request, explanation)

    if explanation.sentences:
        st.divider()
        faithfulness_column, matrix_column = st.columns(2, gap="large")
        with faithfulness_column:
            panels.render_faithfulness_panel(explanation)
        with matrix_column:
            panels.render_co_attention_panel(explanation)
