"""The box in which the analyst types or edits a review, directly above its predicted rating."""

import streamlit as st

from recsys.core.errors import UserError
from recsys.core.modes import REVIEW_GIVEN
from recsys.explain.draft import get_review_key
from recsys.explain.explainer import ExplanationRequest
from recsys.explain.record import Explanation
from recsys.runs.loaded_run import LoadedRun
from recsys.ui.cache import get_explanation
from recsys.ui.components import draft_fields
from recsys.ui.components.errors import format_page_message
from recsys.ui.components.html import render_callout
from recsys.ui.session import get_draft, get_session


def _undo_edits(run: LoadedRun, request: ExplanationRequest, stored_review: str) -> None:
    get_draft().undo_edits(run, request)
    if request.mode == REVIEW_GIVEN:
        draft_fields.reset_text_area(get_review_key(request), stored_review)


def render_undo_button(run: LoadedRun, request: ExplanationRequest, explanation: Explanation) -> None:
    st.button(
        "Undo my edits",
        icon=":material/undo:",
        disabled=not (explanation.unedited or request.without_sentences or request.text is not None),
        on_click=_undo_edits,
        args=(run, request, explanation.actual_review or ""),
    )


def _render_review_box(text_key: str, stored_review: str) -> None:
    session = get_session()
    if not draft_fields.has_text_area(text_key):  # set once a visit, so that the box does not close during typing
        session.is_editor_open = text_key in get_draft().texts or not stored_review
    label = "Edit the review" if stored_review else "Type a review"
    with (
        st.expander(label, expanded=session.is_editor_open, key=f"box-{text_key}"),
        st.container(horizontal=True, vertical_alignment="bottom"),
    ):
        draft_fields.render_text_area("Review", text_key, stored_review, height=100, label_visibility="collapsed")
        st.button("Rate this text")  # the click moves the focus, which submits the text


def render_editor(run: LoadedRun, unedited_request: ExplanationRequest) -> tuple[ExplanationRequest, Explanation]:
    """Render the review box, and return the request with the draft's edits, and its explanation.

    If the edits cannot be scored, the cause is rendered below the box and the explanation is the unedited one.
    """
    explanation = get_explanation(run, unedited_request)
    if unedited_request.mode == REVIEW_GIVEN:
        _render_review_box(get_review_key(unedited_request), explanation.actual_review or "")
    request = get_draft().apply_edits(run, unedited_request)
    with st.container():  # so that the elements below keep their index
        try:
            with st.spinner("Reading the text…"):
                explanation = get_explanation(run, request)
        except UserError as error:
            render_callout(f"The figures below are without your edits. {format_page_message(error.message)}", "warning")
    return request, explanation
