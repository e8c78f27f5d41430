import pytest

from recsys.core.paths import get_data_directory
from tests.ui.app_helpers import find_widget, get_html, get_metrics, get_raw_html
from tests.ui.views.data.helpers import AMBIGUOUS_CSV, get_normalized_html, open_reviews_file

pytestmark = pytest.mark.integration


def test_profile_lists_dropped_rows_once_ambiguous_columns_are_selected():
    app = open_reviews_file("odd.csv", AMBIGUOUS_CSV)
    assert "it could be “Customer” or “Buyer”" in get_html(app)
    assert not app.metric
    find_widget(app.selectbox, "Who reviewed").select("Customer")
    find_widget(app.selectbox, "Rating").select("Stars, <b>given").run()
    assert get_metrics(app) == {"Reviews": "2", "Users": "2", "Items": "2", "Mean rating": "2.50", "Pairs rated": "50%"}
    assert get_normalized_html(app).count("Dropped 1 of the file's 4 rows") == 2
    assert "<b>given" not in get_raw_html(app)


def test_profile_is_recomputed_when_file_changes():
    content = "user,item,rating\na,x,5\n"
    app = open_reviews_file("growing.csv", content)
    (get_data_directory() / "growing.csv").write_text(f"{content}b,y,1\n")
    assert get_metrics(app.run())["Reviews"] == "2"


def test_page_shows_message_when_file_is_unreadable():
    assert "Cannot read" in get_html(open_reviews_file("empty.csv", "\n"))
