"""The Diagnose page: error analysis, explanation quality and the leakage audit of one model in one mode."""

from functools import partial

from recsys.core.modes import RANKING, REVIEW_GIVEN, Mode
from recsys.reporting.text.caveats import describe_small_catalogue
from recsys.runs.loaded_run import LoadedRun
from recsys.ui.components.html import render_callout
from recsys.ui.components.layout import render_tabs, render_title
from recsys.ui.components.selectors import select_mode_and_model
from recsys.ui.session import get_current_run
from recsys.ui.views.diagnose.distributions import render_distribution_tab
from recsys.ui.views.diagnose.errors import render_errors_tab
from recsys.ui.views.diagnose.explanations import render_explanations_tab
from recsys.ui.views.diagnose.leakage import render_leakage_tab

TABS = {
    "Errors": render_errors_tab,
    "Calibration and coverage": render_distribution_tab,
    "Explanations": render_explanations_tab,
    "Leak audit": render_leakage_tab,
}


def _render_data_warnings(run: LoadedRun, mode: Mode) -> None:
    if mode != REVIEW_GIVEN and not run.data.has_histories:
        message = "No user has a second review, so there is no history to answer from."
        if run.get_default_model_name(REVIEW_GIVEN):
            message += " “Rating, review given” needs none."
        render_callout(message)
    if mode == RANKING and (warning := describe_small_catalogue(run.data)):
        render_callout(warning, "warning")


def render_page() -> None:
    run = get_current_run()
    render_title("Diagnose")
    mode, model_name = select_mode_and_model(run, include_study_models=True)
    _render_data_warnings(run, mode)
    render_tabs("diagnose-tab", {title: partial(render, run, model_name, mode) for title, render in TABS.items()})
