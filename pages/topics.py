"""The script of the Topics page."""

from recsys.ui.views.topics.page import render_page

render_page()
