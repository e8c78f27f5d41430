from types import SimpleNamespace

import numpy as np

from recsys.models.scoring import compute_ranks, iterate_user_batches, select_top_items

CONTEXT = SimpleNamespace(seed=0)


def test_compute_ranks_gives_each_rank_once_when_scores_are_constant():
    assert sorted(compute_ranks(CONTEXT, np.zeros((20, 20)), np.arange(20))) == list(range(1, 21))


def test_select_top_items_follows_compute_ranks_and_omits_excluded_items():
    scores = np.array([1.0, 2.0, 1.0, -np.inf, 1.0])
    top_items = select_top_items(CONTEXT, scores, 10)
    assert compute_ranks(CONTEXT, np.tile(scores, (4, 1)), top_items).tolist() == [1, 2, 3, 4]


def test_user_batches_shrink_when_catalogue_is_large():
    batches = iterate_user_batches(user_count=7, item_count=100, max_scores=250)
    assert [batch.tolist() for batch in batches] == [[0, 1, 2], [3, 4, 5], [6]]
