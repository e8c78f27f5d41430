"""The script of the Explain page."""

from recsys.ui.views.explain.page import render_page

render_page()
