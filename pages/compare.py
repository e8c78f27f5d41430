"""The Compare page."""

from recsys.ui.views.compare.page import render_page

render_page()
