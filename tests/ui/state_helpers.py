"""Helpers that read a page's session and custom components in Streamlit's AppTest."""

import json
from html import unescape

from recsys.ui.session import SESSION_KEY


def get_session(app):
    return app.session_state[SESSION_KEY]


def get_view(app):
    return get_session(app).view


def get_draft(app):
    return get_session(app).drafts[get_view(app)["run"]]


def get_component_html(app, key):
    """Return the HTML of the custom component with the widget key `key`, with users' text escaped."""
    assert not app.exception
    [component] = (element for element in app.get("bidi_component") if element.proto.id.endswith(f"-{key}"))
    return json.loads(component.proto.json)["html"]


def normalize_html(html):
    """Resolve entities and collapse whitespace, as a browser displays it."""
    return " ".join(unescape(html).split())
