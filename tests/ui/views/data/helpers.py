"""Helpers that drive the Data page in Streamlit's AppTest."""

from streamlit.testing.v1 import AppTest

from recsys.core.paths import APP_DIRECTORY
from recsys.ui.views.data.page import RUNS_TAB, TABS_KEY
from recsys.ui.views.data.uploads import save_upload
from tests.ui.app_helpers import get_raw_html, switch_page
from tests.ui.state_helpers import get_session, normalize_html

AMBIGUOUS_CSV = """\
Customer,Buyer,Item,"Stars, <b>given",Comment
a,x,007,5,Fine.
a,x,007,4,Still fine.
b,y,007,,No rating.
c,z,008,1,
"""


def open_data_page(**parameters):
    app = AppTest.from_file(APP_DIRECTORY / "recsys" / "ui" / "router.py", default_timeout=60)
    app.query_params.update(parameters)
    assert not switch_page(app.run(), "data").exception
    return app


def open_runs_tab(app):
    get_session(app).requested_tabs[TABS_KEY] = RUNS_TAB  # AppTest does not send the open tab back, as a browser does
    return app.run()


def open_reviews_file(name, content=None):
    """Open the Data page with the file `name` selected, after uploading `content` if it is given."""
    if content:
        save_upload(name, content.encode())
    return open_data_page().selectbox(key="file-reviews").select(name).run()


def get_normalized_html(app):
    return normalize_html(get_raw_html(app))
