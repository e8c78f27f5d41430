"""The preview of an export on the page."""

import streamlit as st

from recsys.explain.document import Document
from recsys.export.html import render_fragment


def render_preview(document: Document) -> None:
    st.html(f'<div class="rl-document">{render_fragment(document)}</div>')
