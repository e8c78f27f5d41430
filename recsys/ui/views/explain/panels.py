"""The panels of an explanation."""

from collections.abc import Callable
from functools import partial

import streamlit as st

from recsys.core.modes import RANKING, REVIEW_GIVEN
from recsys.explain.explainer import ExplanationRequest
from recsys.explain.record import Explanation
from recsys.reporting.builders.explanation import build_word_spans
from recsys.reporting.shading import Measure, Shading
from recsys.reporting.text.explanation import (
    describe_missing_counterfactual,
    format_counterfactual,
    format_reason,
    format_verdict,
    get_score_name,
)
from recsys.runs.loaded_run import LoadedRun
from recsys.text.segmentation import has_words
from recsys.ui.components.charts import render_chart
from recsys.ui.components.history import render_history
from recsys.ui.components.html import Tone, render_callout, render_clickable, render_template
from recsys.ui.components.selectors import select_measure
from recsys.ui.session import get_draft
from recsys.ui.views.explain import charts

VERDICT_TONES: dict[str, Tone] = {"supported": "good", "no better than random": "warning"}


def _render_heatmap(explanation: Explanation, on_click: Callable[[int], None]) -> None:
    """Render the shaded sentences. `on_click` receives the index of a clicked one."""
    measure: Measure = "effect"
    granularity: str | None = "Sentences"
    if explanation.has_attention:
        with st.container(horizontal=True, gap="medium"):
            measure = select_measure("measure", "attention")
            granularity = st.segmented_control(
                "Highlight",
                ["Words", "Sentences"],
                default="Words",
                required=True,
                key="level",
                persist_state="session",
            )
    unread_text = explanation.review[explanation.sentences[-1].end :] if explanation.review else ""
    render_clickable(
        "sentences",
        key="sentences",
        on_click=lambda index: on_click(int(index)),
        explanation=explanation,
        shading=Shading(explanation, measure),
        highlights_words=granularity == "Words",
        build_word_spans=build_word_spans,
        unread_text=unread_text if has_words(unread_text) else "",
    )


def _render_counterfactual(run: LoadedRun, request: ExplanationRequest, explanation: Explanation) -> None:
    st.subheader("What would change the answer", anchor=False)
    if counterfactual := explanation.counterfactual:
        render_callout(format_counterfactual(explanation) or "")
        st.button(
            "Take it out" if len(counterfactual.sentences) == 1 else "Take them out",
            on_click=partial(get_draft().remove_sentences, run, request, counterfactual.sentences),
        )
    else:
        st.caption(describe_missing_counterfactual(explanation))


def render_text_panel(run: LoadedRun, request: ExplanationRequest, explanation: Explanation) -> None:
    if explanation.sentences:
        st.subheader("What the model read", anchor=False)
        _render_heatmap(explanation, partial(get_draft().toggle_sentence, run, request, explanation))
    if request.mode != REVIEW_GIVEN and explanation.actual_review:
        with st.expander("The real review, which the model did not read", expanded=not explanation.sentences):
            st.text(explanation.actual_review)
    if explanation.sentences:
        _render_counterfactual(run, request, explanation)


def render_attribution_panel(request: ExplanationRequest, explanation: Explanation) -> None:
    """Render the attributions to input groups, history items and topics."""
    st.subheader(
        f"Where the {get_score_name(explanation)} comes from",
        help="Exact Shapley values of the model's groups of input. They add up.",
        anchor=False,
    )
    render_callout(format_reason(explanation))
    render_chart(charts.build_waterfall_figure(explanation), 60 + 34 * len(explanation.sources), "sources")
    if request.mode == RANKING and explanation.history:
        st.subheader("Earlier items", help="The latest first, with each one's effect on the score.", anchor=False)
        st.caption("Click an item to leave it out.")
        render_history(request.user_id, explanation.history, explanation.large_effect)
    if explanation.topics:
        st.subheader("Topics", help="LDA topics of the text that was read, with each one's effect.", anchor=False)
        render_template("topics", explanation=explanation)


def render_faithfulness_panel(explanation: Explanation) -> None:
    st.subheader(
        "Is the attention true of the model?",
        help="A faithfulness test: the most attended sentences are removed, and compared with random ones.",
        anchor=False,
    )
    faithfulness = explanation.faithfulness
    tone = VERDICT_TONES.get(faithfulness.verdict, "note") if faithfulness else "note"
    render_callout(format_verdict(explanation), tone)
    if faithfulness and faithfulness.curve:
        render_chart(charts.build_deletion_figure(faithfulness, explanation.large_effect), 260, "deletion")


def render_co_attention_panel(explanation: Explanation) -> None:
    if not (matrix := explanation.co_attention):
        return
    if matrix.kind == "topic-by-sentence":
        st.subheader(
            "Which sentences each topic looks at", help="HNNER's co-attention. Each row adds up to one.", anchor=False
        )
    else:
        st.subheader(
            "How the user's sentences match the item's",
            help="DLUR's interactive attention: blue where two sentences agree, orange where they differ.",
            anchor=False,
        )
    render_chart(charts.build_co_attention_figure(explanation), 110 + 26 * max(3, len(matrix.rows)), "matrix")
