"""The script of the Data page."""

from recsys.ui.views.data.page import render_page

render_page()
