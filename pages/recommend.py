"""The script of the Recommend page."""

from recsys.ui.views.recommend.page import render_page

render_page()
