import torch

from recsys.nn.masking import (
    build_causal_mask,
    gather_positions,
    get_compaction_indices,
    masked_softmax,
    normalize_l1,
    scatter_to_padded,
)

MASK = torch.tensor([[False, True, False, True], [False, False, False, False]])
UNIFORM_WEIGHTS = [[0, 0.5, 0, 0.5], [0, 0, 0, 0]]


def test_masked_softmax_is_zero_on_padding():
    assert masked_softmax(torch.ones(2, 4), MASK).tolist() == UNIFORM_WEIGHTS


def test_normalize_l1_keeps_zero_row():
    assert normalize_l1(MASK).tolist() == UNIFORM_WEIGHTS


def test_scatter_to_padded_undoes_compaction():
    values, indices = torch.arange(8.0).view(2, 4) * MASK, get_compaction_indices(MASK)
    compacted = gather_positions(values, indices)
    assert compacted.tolist() == [[1, 3], [0, 0]]
    assert torch.equal(scatter_to_padded(compacted, indices, 4), values)


def test_causal_mask_hides_later_items_and_padding():
    mask = build_causal_mask(torch.tensor([[True, True, False]]))
    assert mask[0].int().tolist() == [[1, 1, 0], [0, 1, 0], [0, 0, 0]]
