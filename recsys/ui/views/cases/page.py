"""Cases selected by rule, saved cases, the papers' tables and the report."""

from functools import partial

from recsys.ui.components.export_menu import render_report_menu
from recsys.ui.components.layout import render_tabs, render_title
from recsys.ui.components.save_case import CASES_TABS_KEY, SAVED_CASES_TAB
from recsys.ui.session import get_current_run
from recsys.ui.views.cases.gallery import render_gallery
from recsys.ui.views.cases.saved_cases import render_saved_cases
from recsys.ui.views.cases.tables import render_tables


def render_page() -> None:
    run = get_current_run()
    with render_title("Cases"):
        render_report_menu(run)
    panels = {"Gallery": render_gallery, SAVED_CASES_TAB: render_saved_cases, "Tables": render_tables}
    render_tabs(CASES_TABS_KEY, {name: partial(render_panel, run) for name, render_panel in panels.items()})
