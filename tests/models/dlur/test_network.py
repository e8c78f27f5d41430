"""DLUR's equations, for one user with two history items and a catalogue of three."""

import math
from dataclasses import replace

import pytest
import torch

from recsys.models.dlur.config import DlurConfig
from recsys.models.dlur.network import DlurBatch, DlurNetwork, DlurSizes, FoldFactors

SIZES = DlurSizes(item_count=3, vocabulary_size=1, time_gap_bucket_count=2, cooccurrence_view_count=1)
BATCH = DlurBatch(
    history_item_indices=torch.tensor([[0, 1, 2]]),
    history_mask=torch.tensor([[True, True, False]]),
    history_ratings=torch.tensor([[[1.0], [2.0], [9.0]]]),
    history_factors=torch.tensor([[[1.0], [2.0], [0.0]]]),
    history_implicit_factors=torch.tensor([[[1.0], [0.0], [9.0]]]),
    use_ids=torch.tensor([[True]]),
    use_sequence=torch.tensor([[True]]),
    fold_factors=[FoldFactors(torch.tensor([0]), torch.tensor([[1.0, 1.0], [2.0, 0.0], [-1.0, 0.5]]))],
    popularity=torch.tensor([[1.0, 0.0, -1.0]]),
)
USER_VECTORS, IMPLICIT_VECTORS = torch.tensor([[1.0, 2.0, 0.0, 0.0]]), torch.tensor([[2.0]])


@pytest.fixture
def network():
    torch.manual_seed(0)
    config = DlurConfig(embedding_size=4, factors=1, factor_penalty=5, implicit_factors=1, heads=1, text="none")
    return DlurNetwork(config, SIZES).eval().requires_grad_(False)


def test_solve_user_factors_is_ridge_solution_of_equations_1_and_2(network):
    # (q . r) / (q . q + penalty)
    assert network.solve_user_factors(BATCH).item() == pytest.approx((1 + 4) / (1 + 4 + 5))


def test_encode_sequence_follows_equations_15_to_17(network):
    encoder, (block,) = network.sequence_encoder, network.sequence_encoder.transformer
    content = torch.tensor([[1.0, 1.0], [2.0, 2.0]])  # each history item's rating and factor
    states = 0.02 * encoder.projection(content) + network.item_embeddings[:2] + encoder.position_embeddings[:2]
    states = encoder.norm(states)
    key, value = block.attention.key_value(states).chunk(2, dim=1)
    weights = (key @ block.attention.query(states[0]) / math.sqrt(4)).softmax(0)
    hidden = block.norms[0](states[0] + block.attention.output(weights @ value))

    sequence_vectors, attention = network.encode_sequence(BATCH)
    torch.testing.assert_close(sequence_vectors[0], block.norms[1](hidden + block.feed_forward(hidden)))
    torch.testing.assert_close(attention[0], torch.cat([weights, torch.zeros(1)]))


def test_pool_implicit_factors_weights_latest_item_most(network):
    assert network.pool_implicit_factors(BATCH).item() == pytest.approx(3 * 0.5 * (1 / 1.95 + 1 / 1.5))


def test_score_items_follows_equation_19(network):
    network.item_embeddings.copy_(torch.eye(3, 4))
    network.item_projection.weight.fill_(2)
    network.item_bias.copy_(torch.tensor([[0.0, 0.0, 10.0]]))
    terms = [
        [1, 2, 0],  # the item embeddings
        [3, 6, -3],  # the rating factors, projected and divided by sqrt(d)
        [2, 0, 1],  # the implicit factors
        [0.3, 0, -0.3],  # the popularity
        [0, 0, 10],  # the item bias
    ]
    torch.testing.assert_close(
        network.score_items(BATCH, USER_VECTORS, IMPLICIT_VECTORS)[0], torch.tensor(terms).sum(0)
    )


def test_score_items_adds_weighted_count_features(network):
    batch = replace(BATCH, cooccurrence=torch.tensor([[[1.0, 0, 0]]]), lexical_match=torch.tensor([[0, 1.0, 0]]))
    scores, base_scores = (network.score_items(each, USER_VECTORS, IMPLICIT_VECTORS) for each in (batch, BATCH))
    torch.testing.assert_close((scores - base_scores)[0], torch.tensor([0.5 * math.log(1 + 3), 0.7, 0]))


def test_user_vector_is_sum_of_equation_18(network):
    user_vectors = network.user_projection(torch.tensor([[0.5]])) + network.encode_sequence(BATCH)[0]
    expected = network.score_items(BATCH, user_vectors, network.pool_implicit_factors(BATCH))
    torch.testing.assert_close(network(BATCH)[0], expected)


def test_scores_are_zero_when_ids_and_sequence_are_masked(network):
    mask = torch.tensor([[False]])
    assert not network(replace(BATCH, use_ids=mask, use_sequence=mask))[0].any()
