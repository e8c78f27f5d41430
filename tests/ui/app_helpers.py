"""Helpers that inspect and drive a page in Streamlit's AppTest."""

from html import unescape

from recsys.core.paths import APP_DIRECTORY


def get_raw_html(app):
    """Return the page's HTML fragments as they are sent, with users' text escaped."""
    assert not app.exception
    return "\n".join(element.proto.body for element in app.get("html"))


def get_html(app):
    """Return the page's HTML fragments with entities resolved, for comparison with plain text."""
    return unescape(get_raw_html(app))


def get_metrics(app):
    return {metric.label: metric.value for metric in app.metric}


def find_widget(widgets, label):
    return next(widget for widget in widgets if widget.label == label)


def click_button(app, label):
    return find_widget(app.button, label).click().run()


def switch_page(app, name):
    return app.switch_page(str(APP_DIRECTORY / "pages" / f"{name}.py")).run()


def open_tab(app, key, name):
    """Rerun the page with a tab open. AppTest does not carry the open tab from one run to the next."""
    app.session_state[key] = name
    app.run()
    assert not app.exception
    return app
