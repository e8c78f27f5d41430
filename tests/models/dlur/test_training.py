from dataclasses import replace

import numpy as np
import pytest
import torch

from recsys.core.modes import RANKING
from recsys.data.visibility import Visibility
from recsys.models.dlur.training import group_hard_negatives


def test_retrieval_loss_excludes_seen_items_without_listing_them_for_each_pair(run, monkeypatch):
    model, data = run.loaded.get_model("dlur"), run.data
    inputs = model.build_inputs(data.get_review_pairs(data.train_indices[:50]), RANKING)
    scores = model.compute_retrieval_scores(inputs).detach()
    scores[data.visibility.get_seen_items(inputs.pairs)] = -torch.inf
    expected = torch.nn.functional.cross_entropy(scores, torch.from_numpy(inputs.pairs.item_indices))
    monkeypatch.setattr(Visibility, "get_seen_items", lambda *_: pytest.fail("It is quadratic in a user's reviews."))
    losses = replace(model.build_losses(), score_items=model.compute_retrieval_scores)  # a loaded model has no folds
    assert losses.compute_retrieval_loss(inputs).item() == pytest.approx(expected.item(), rel=1e-5)


def test_group_hard_negatives_groups_pairs_with_high_mutual_scores():
    scores = np.array([[0.0, 0, 5, 0], [0, 0, 0, 5], [5, 0, 0, 0], [0, 5, 0, 0]])
    assert group_hard_negatives(scores, negative_count=1).tolist() == [0, 2, 1, 3]
