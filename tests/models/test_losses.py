"""What a ranker's loss depends on, and how much work it takes."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch.nn import functional

from recsys.core.modes import RANKING
from recsys.models.losses import compute_in_chunks, compute_sampled_softmax_loss
from recsys.training.trainer import accumulate_gradients
from tests.models.helpers import CallbackTrainer, build_model

DLUR_OVERRIDES = {"dropout": 0, "text_dropout": 0, "side_sentences": 3, "implicit_factors": 4}


@pytest.mark.parametrize(
    ("name", "overrides"),
    [
        ("dlur", DLUR_OVERRIDES),
        ("dlur", DLUR_OVERRIDES | {"loss": "bpr"}),
        ("prsl", {"side_sentences": 3}),
        ("ssg", {"dropout": 0, "side_sentences": 3}),
    ],
)
def test_in_batch_loss_and_gradients_are_independent_of_micro_batch_size(run, name, overrides):
    results = []

    def record_gradients(task):
        if task.name not in ("text", RANKING):
            return
        task.network.train()
        batch_indices = np.random.default_rng(0).permutation(task.example_count)[:20]
        for micro_batch_size in (20, 7):
            loss = accumulate_gradients(task, batch_indices, micro_batch_size).item()
            gradients = [parameter.grad.flatten() for parameter in task.parameters if parameter.grad is not None]
            results.append((loss, torch.cat(gradients)))

    build_model(name, run.loaded.context, overrides).fit(CallbackTrainer(record_gradients))
    (expected_loss, expected_gradients), (loss, gradients) = results
    assert loss == pytest.approx(expected_loss, rel=1e-5)
    assert expected_gradients.abs().max() > 1e-3
    torch.testing.assert_close(gradients, expected_gradients, atol=1e-5, rtol=1e-3)


def test_compute_in_chunks_recomputes_each_chunk_with_same_dropout():
    weights, row_counts = torch.ones(10, 50, requires_grad=True), []

    def compute_rows(rows):
        row_counts.append(len(weights[rows]))
        return functional.dropout(weights[rows]).square()

    values = compute_in_chunks(compute_rows, 10, 4, torch.device("cpu"))
    values.sum().backward()
    assert sorted(row_counts) == [2, 2, 4, 4, 4, 4]
    assert torch.equal(weights.grad, 2 * values)


def test_sampling_correction_reduces_gradient_error():
    """In-batch targets oversample popular items, which without the correction are pushed down too often."""
    torch.manual_seed(0)
    rng, counts = np.random.default_rng(0), 2000 // np.arange(1, 401)
    data = SimpleNamespace(item_ids=range(400), item_train_counts=counts, train_indices=range(counts.sum()))
    logits, sampled_items = torch.tensor(np.log(counts), dtype=torch.float32, requires_grad=True), []

    def score_items(item_indices):
        sampled_items.append(item_indices)
        return logits[item_indices].expand(64, -1)

    losses = []
    for _ in range(100):
        targets = rng.choice(400, 64, p=counts / counts.sum())
        corrected = compute_sampled_softmax_loss(data, targets, score_items, sample_count=20)
        columns = torch.from_numpy(np.searchsorted(sampled_items[-1], targets))
        uncorrected = functional.cross_entropy(logits[sampled_items[-1]].expand(64, -1), columns)
        exact = functional.cross_entropy(logits.expand(64, -1), torch.from_numpy(targets))
        losses.append(torch.stack([corrected - exact, uncorrected - exact]))
    corrected_error, uncorrected_error = (
        torch.autograd.grad(difference, logits, retain_graph=True)[0].norm() for difference in sum(losses)
    )
    assert max(map(len, sampled_items)) <= 64 + 20
    assert corrected_error < uncorrected_error / 4
