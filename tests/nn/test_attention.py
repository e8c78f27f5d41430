import pytest
import torch

from recsys.nn import attention
from recsys.nn.attention import Attention, Transformer
from recsys.nn.masking import build_causal_mask, normalize_l1, pool_vectors

PADDING_MASK = torch.arange(4) < torch.tensor([[4], [2], [0]])


@pytest.fixture
def states():
    torch.manual_seed(0)
    return torch.randn(3, 4, 12)


@pytest.mark.parametrize("head_count", [6, 10, 12])
def test_attention_keeps_width_when_head_count_does_not_divide_it(head_count):
    states, mask = torch.randn(2, 3, 64), torch.tensor([[True, True, False], [False, False, False]])
    outputs, weights = Attention(64, head_count)(states, states, mask)
    assert outputs.shape == states.shape
    torch.testing.assert_close(weights.sum(-1), torch.tensor([[1.0, 1, 1], [0, 0, 0]]))


def test_attend_fused_matches_forward(states):
    layer = Attention(12, 5)
    torch.testing.assert_close(layer.attend_fused(states, states, PADDING_MASK), layer(states, states, PADDING_MASK)[0])


def test_attend_single_query_matches_forward(states):
    layer = Attention(12, 5)
    outputs, weights = layer(states, states, PADDING_MASK)
    actual = layer.attend_single_query(states[:, 0], states, PADDING_MASK)
    torch.testing.assert_close(actual, (outputs[:, 0], weights[:, 0]))


def test_attend_and_pool_matches_pooled_forward(states):
    layer, pooling_weights = Attention(12, 5), normalize_l1(PADDING_MASK)
    expected = [pool_vectors(pooling_weights, result) for result in layer(states, states, PADDING_MASK)]
    torch.testing.assert_close(layer.attend_and_pool(states, PADDING_MASK, pooling_weights), expected)


def test_encode_latest_matches_causal_forward(states):
    transformer = Transformer(2, 12, 2, 8, 0.0)
    expected = transformer(states, build_causal_mask(PADDING_MASK))[:, 0] * PADDING_MASK[:, :1]
    torch.testing.assert_close(transformer.encode_latest(states, PADDING_MASK)[0], expected)


def test_transformer_returns_close_float32_states_in_mixed_precision(states, monkeypatch):
    transformer, mask = Transformer(2, 12, 2, 32, 0.0), torch.ones(3, 4).bool()
    expected = transformer(states, mask)
    monkeypatch.setattr(attention, "use_mixed_precision", lambda *_, **__: torch.autocast("cpu", torch.bfloat16))
    actual = transformer(states, mask)
    assert actual.dtype == torch.float32
    assert 0 < (actual - expected).abs().max() < 0.05
