"""The tab of the Compare page that explains the selected pair with several variants side by side."""

import streamlit as st

from recsys.core.modes import REVIEW_GIVEN, SIDES_BY_MODE, Mode
from recsys.explain.explainer import ExplanationRequest
from recsys.explain.record import Explanation, Sentence
from recsys.models.registry import MODELS, format_model_name
from recsys.reporting.builders.explanation import build_word_spans
from recsys.reporting.shading import Measure, Shading
from recsys.reporting.text.comparison import STUDY_TITLES, get_model_summary
from recsys.runs.loaded_run import LoadedRun
from recsys.studies.comparison import get_full_model_name
from recsys.ui.cache import get_explanation
from recsys.ui.components.errors import catch_user_errors
from recsys.ui.components.html import render_template
from recsys.ui.components.selectors import select_measure, select_mode, select_pair
from recsys.ui.session import open_page

CARD_WIDTH = 330
MAX_HISTORY_SENTENCES = 4
MAX_REVIEW_SENTENCES = 10  # enough for most reviews, so that the variants can be compared sentence by sentence


def _format_group_title(model_name: str, *, uses_text: bool) -> str:
    study_type = MODELS[model_name].study_type
    if study_type != "baselines":
        return STUDY_TITLES[study_type]
    return f"{STUDY_TITLES[study_type]} with text" if uses_text else f"{STUDY_TITLES[study_type]} with no text"


def group_variants(run: LoadedRun, mode: Mode) -> dict[str, list[str]]:
    """Return the models that have weights, in titled groups small enough to load at once, the full model first."""
    uses_text = {
        name: variant.uses_text for name, (variant, _) in run.list_study_models().items() if mode in variant.modes
    }
    uses_text |= {name: run.get_capabilities(name).uses_text for name in run.list_models(mode)}
    full_models = [name for name in uses_text if name == get_full_model_name(mode)]
    variant_names = [name for name in MODELS if name in uses_text and name not in full_models]
    groups: dict[str, list[str]] = {}
    for name in sorted(variant_names, key=lambda name: not uses_text[name]):
        groups.setdefault(_format_group_title(name, uses_text=uses_text[name]), list(full_models)).append(name)
    if full_models and not groups:
        return {"The full model": full_models}
    return groups


def select_top_sentences(explanation: Explanation, measure: Measure) -> list[Sentence]:
    """Return the sentences with the highest attention or the largest effects, in their original order."""
    weights = [
        abs((sentence.attention if measure == "attention" else sentence.effect) or 0)
        for sentence in explanation.sentences
    ]
    max_count = MAX_REVIEW_SENTENCES if explanation.mode == REVIEW_GIVEN else MAX_HISTORY_SENTENCES
    top_indices = sorted(range(len(weights)), key=lambda index: -weights[index])[:max_count]
    return [explanation.sentences[index] for index in sorted(top_indices)]


def _render_card(run: LoadedRun, request: ExplanationRequest, requested_measure: Measure) -> None:
    explanation = get_explanation(run, request)
    measure: Measure = requested_measure if explanation.has_attention else "effect"
    render_template(
        "compare_card",
        explanation=explanation,
        model_name=format_model_name(explanation.model),
        model_summary=get_model_summary(explanation.model),
        requested_mode=request.mode,
        requested_measure=requested_measure,
        measure=measure,
        shading=Shading(explanation, measure),
        sentences=select_top_sentences(explanation, measure),
        build_word_spans=build_word_spans,
    )
    if run.list_models(explanation.mode) and st.button("Open in Explain", key=f"open-{explanation.model}"):
        open_page("explain", model=explanation.model, mode=explanation.mode)


def render_pair_tab(run: LoadedRun) -> None:
    user_id, item_id = select_pair(run)
    groups_by_mode = {mode: groups for mode in SIDES_BY_MODE if (groups := group_variants(run, mode))}
    with st.container(horizontal=True, vertical_alignment="bottom"):
        mode = select_mode(run, list(groups_by_mode))
        groups = groups_by_mode[mode]
        group_title = st.selectbox("Variants", list(groups), key=f"group-{mode}", width=170, persist_state="session")
        measure = select_measure("compare-measure", "effect")
    requests = [ExplanationRequest(user_id, item_id, model_name, mode) for model_name in groups[group_title]]
    render_template("compare_pair", explanation=get_explanation(run, requests[0]), measure=measure)
    with st.container(horizontal=True):
        for request in requests:
            with st.container(border=True, width=CARD_WIDTH, gap="xsmall"), catch_user_errors():
                _render_card(run, request, measure)
    st.caption("Each variant is from its first seed. A study keeps no weights of settings or of our additions.")
