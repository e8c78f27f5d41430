"""The script of the Items page."""

from recsys.ui.views.items.page import render_page

render_page()
