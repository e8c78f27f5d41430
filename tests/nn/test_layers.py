import pytest
import torch

from recsys.nn.layers import GRU, Dropout, IdEmbedding


def test_dropout_preserves_mean():
    torch.manual_seed(0)
    values = Dropout(0.3)(torch.ones(100_001))
    assert float((values == 0).float().mean()) == pytest.approx(0.3, abs=0.01)
    assert float(values.mean()) == pytest.approx(1, abs=0.01)


def test_id_embedding_is_zero_only_for_unknown_id():
    assert IdEmbedding(2, 3)(torch.tensor([-1, 0, 1])).any(1).tolist() == [False, True, True]


def test_encode_packed_ignores_padding():
    gru, inputs = GRU(3, 4, bidirectional=True), torch.randn(2, 5, 3)
    states = gru.encode_packed(inputs, torch.tensor([2, 5]))
    torch.testing.assert_close(states[0, :2], gru(inputs[:1, :2])[0][0])


def test_encode_chronologically_starts_at_earliest_item():
    gru, inputs = GRU(3, 4), torch.randn(1, 4, 3)
    states = gru.encode_chronologically(inputs, torch.tensor([[True, True, True, False]]))
    torch.testing.assert_close(states[:, :3], gru(inputs[:, :3].flip(1))[0].flip(1))
