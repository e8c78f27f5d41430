import numpy as np
import pandas as pd

from recsys.ui.components.selectors import MAX_MATCH_COUNT
from tests.ui.state_helpers import get_view


def test_user_search_finds_last_of_100000_users(open_page, train, tmp_path):
    user_indices = np.arange(100_000)
    user_ids = [f"{index:06}" for index in user_indices]
    reviews = pd.DataFrame({"user_id": user_ids, "item_id": user_indices % 50, "rating": user_indices % 5 + 1})
    app = open_page(train(tmp_path / "large", reviews, models="bias", items=None))
    assert len(app.selectbox(key="pick-user").options) <= MAX_MATCH_COUNT + 1
    app.text_input(key="search-user").set_value("099999").run()
    assert (get_view(app)["user"], app.query_params["item"]) == ("099999", "49")
