"""The Diagnose page."""

from recsys.ui.views.diagnose.page import render_page

render_page()
