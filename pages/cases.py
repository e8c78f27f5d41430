"""The script of the Cases page."""

from recsys.ui.views.cases.page import render_page

render_page()
