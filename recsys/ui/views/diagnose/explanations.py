"""The Explanations tab of the Diagnose page: faithfulness, plausibility and seed stability on held-out pairs."""

import pandas as pd
import streamlit as st

from recsys.core.colors import GRAY, NEGATIVE_EFFECT, POSITIVE_EFFECT
from recsys.core.modes import RANKING, REVIEW_GIVEN, Mode
from recsys.evaluation.diagnosis import METRIC_BUILDERS, compute_verdict_fractions, list_explanation_diagnostics
from recsys.evaluation.diagnostics.cache import CachedDiagnostic
from recsys.models.registry import format_model_name
from recsys.reporting.text.diagnosis import (
    format_assessment,
    format_diagnostic_name,
    format_diagnostic_value,
    format_ratio_terms,
)
from recsys.runs.loaded_run import LoadedRun
from recsys.studies.comparison import get_full_model_name
from recsys.ui.components.errors import catch_user_errors
from recsys.ui.components.html import render_callout, render_template
from recsys.ui.views.diagnose.common import check_held_out_reviews, load_with_progress
from recsys.ui.views.diagnose.tasks import load_on_request

# The title and the definition of each diagnostic.
SECTIONS = {
    "sentences": (
        "Do the highlighted sentences matter?",
        "Faithfulness by deletion: how far the score moves without the top fifth of the sentences, over how far it "
        "moves without a random fifth. Effects are themselves found by removal, so that figure is a yardstick for "
        "the attention, not a test.",
    ),
    "words": (
        "Do the highlighted words matter?",
        "The same with a fifth of the review's words, which are deleted before the text is read again.",
    ),
    "planted": (
        "Is the deciding sentence found?",
        "In about a third of the synthetic reviews, one planted sentence sets the rating.",
    ),
    "reasons": (
        "Do the reasons match what the user then wrote?",
        "ROUGE-1 (F1) of the reason sentences against the held-out review, over that of as many words of the item's "
        "sentences drawn at random.",
    ),
    "seeds": (
        "Would another training highlight the same sentences?",
        "Agreement between two seeds: Spearman's rank correlation, and the overlap of the top fifths.",
    ),
}
VERDICT_COLORS = {
    "supported": POSITIVE_EFFECT,
    "no better than random": NEGATIVE_EFFECT,
    "text barely matters": GRAY,
    "too little text": f"{GRAY}55",
}


def _describe_missing_diagnostics(model_name: str, mode: Mode) -> dict[str, str]:
    """Return the message to show if a diagnostic is unavailable, for each one that is expected in `mode`."""
    display_name, full_model_name = format_model_name(model_name), get_full_model_name(mode)
    messages = {"seeds": "This needs a second seed. A study on the Compare page with two seeds or more trains one."}
    if model_name != full_model_name:
        messages["seeds"] = (
            f"This needs a second seed's weights, which studies keep only of {format_model_name(full_model_name)}."
        )
    if mode == REVIEW_GIVEN:
        messages["words"] = f"{display_name} gives no weight to single words, or the reviews are too short to test."
    if mode == RANKING:
        messages["reasons"] = f"{display_name} has no attention over sentences, so it gives no reasons."
    return messages


def _describe_textless_model(run: LoadedRun, model_name: str, mode: Mode) -> str:
    text_models = [name for name in run.list_models(mode) if run.get_capabilities(name).reads_text]
    if text_models:
        advice = f"Choose one that does, such as {format_model_name(text_models[0])}."
    else:
        advice = "No model here does for this question."
    return f"{format_model_name(model_name)} reads no text, so it has no highlights to test. {advice}"


def _load_table(diagnostic: CachedDiagnostic, key: str, *, runs_encoder: bool) -> pd.DataFrame | None:
    """Return the diagnostic's table, or None if it is pending or has failed."""
    if runs_encoder:  # this is slow and may need a download, so it starts only on request
        return load_on_request(diagnostic, key)
    with catch_user_errors():
        return load_with_progress(diagnostic, "Testing the held-out pairs")
    return None


def _render_results(run: LoadedRun, mode: Mode, key: str, table: pd.DataFrame) -> None:
    if metrics := list(METRIC_BUILDERS[key](run.data, mode, table)):
        render_template(
            "diagnose_metrics",
            metrics=metrics,
            format_name=format_diagnostic_name,
            format_value=format_diagnostic_value,
            format_assessment=format_assessment,
            format_ratio_terms=format_ratio_terms,
        )
    else:
        render_callout("No held-out pair has the text that this test needs.")
    if key != "sentences":
        return
    if fractions := compute_verdict_fractions(table):
        render_template("diagnose_verdicts", fractions=fractions, pair_count=len(table), verdict_colors=VERDICT_COLORS)
    elif metrics:
        st.caption("This model has no attention over sentences, so there is no verdict on it.")


def render_explanations_tab(run: LoadedRun, model_name: str, mode: Mode) -> None:
    if not run.data.has_text.any():
        render_callout("These reviews have no text, so there are no highlights to test.")
        return
    capabilities = run.get_capabilities(model_name)
    if not capabilities.reads_text:
        render_callout(_describe_textless_model(run, model_name, mode))
        return
    if not check_held_out_reviews(run, mode):
        return
    diagnostics = list_explanation_diagnostics(run, model_name, mode)
    missing_messages = _describe_missing_diagnostics(model_name, mode)
    for key, (title, definition) in SECTIONS.items():
        if key in diagnostics:
            st.subheader(title, help=definition, anchor=False)
            table = _load_table(diagnostics[key], key, runs_encoder=key == "words" or capabilities.encodes_each_mask)
            if table is not None:
                _render_results(run, mode, key, table)
        elif key in missing_messages:
            st.subheader(title, help=definition, anchor=False)
            render_callout(missing_messages[key])
