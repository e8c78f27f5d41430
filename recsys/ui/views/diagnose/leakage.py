"""The Leak audit tab of the Diagnose page: the inputs of the selected pair, and the checks over all held-out pairs."""

import pandas as pd
import streamlit as st

from recsys.core.modes import Mode
from recsys.evaluation.diagnostics.leakage import (
    SEQUENCE_ROLE,
    PairAudit,
    audit_user_item,
    build_leakage_diagnostic,
    find_violations,
)
from recsys.reporting.text.leakage import CHECK_TEXTS, describe_audit_target, format_audit_summary, format_violations
from recsys.runs.loaded_run import LoadedRun
from recsys.ui.components.html import render_callout, render_heading, render_template
from recsys.ui.components.selectors import select_pair
from recsys.ui.views.diagnose.common import check_held_out_reviews, load_with_progress, render_pair_list

MAX_PAIRS_PER_CHECK = 8
ROLE_NAMES = {"review": "Given review", "user": "User's text", "item": "Item's text", SEQUENCE_ROLE: "Sequence"}
COLUMN_TITLES = {
    "failed_checks": "Leak",
    "role": "Read as",
    "split": "Split",
    "date": "Date",
    "later": "Later",
    "sentences": "Sentences",
    "rating": "Rating",
    "title": "Item",
    "user_id": "User",
}


def _render_pair_audit(audit: PairAudit) -> None:
    render_callout(format_audit_summary(audit), "warning" if audit.failed_checks else "good")
    if audit.target_partition:
        st.caption(describe_audit_target(audit))
    if len(reviews := audit.input_reviews):
        st.dataframe(
            reviews.assign(
                role=reviews.role.map(ROLE_NAMES), failed_checks=reviews.failed_checks.map(format_violations)
            ),
            hide_index=True,
            column_order=[column for column in COLUMN_TITLES if column != "failed_checks" or audit.failed_checks],
            column_config=COLUMN_TITLES,
        )


def render_leakage_tab(run: LoadedRun, model_name: str, mode: Mode) -> None:
    st.subheader(
        "What fed this score?",
        help="Data leakage: the checks look at the sentences and the sequence that the model is handed for a pair. "
        "They do not look into its weights.",
        anchor=False,
    )
    if pair_audit := audit_user_item(run, model_name, mode, *select_pair(run)):
        _render_pair_audit(pair_audit)
    else:
        render_callout("This pair has no review to read, so it is rated from history. Choose that question above.")

    st.subheader("The checks", anchor=False)
    table = pd.DataFrame()
    if check_held_out_reviews(run, mode):
        table = load_with_progress(build_leakage_diagnostic(run, model_name, mode), "Auditing every held-out pair")
    violations, pair_checks = find_violations(table), pair_audit.checks if pair_audit else ()
    render_template(
        "diagnose_checks",
        rules={check: text.rule for check, text in CHECK_TEXTS.items() if check in pair_checks or check in violations},
        pair_audit=pair_audit,
        violation_counts={check: len(review_indices) for check, review_indices in violations.items()},
        pair_count=len(table),
        later_pair_count=int((table.later > 0).sum()) if len(table) else None,
    )
    notes = {
        review_index: f"leak: {CHECK_TEXTS[check].violation}"
        for check, review_indices in violations.items()
        for review_index in review_indices[:MAX_PAIRS_PER_CHECK]
    }
    if notes:
        render_heading("Pairs that fail", "Click one to explain it.")
        render_pair_list(run, model_name, mode, notes, key="leaking")
