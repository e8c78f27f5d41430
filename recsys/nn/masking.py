"""Masked pooling, softmax and compaction of padded tensors. In every mask, True keeps a position."""

import torch
from torch import Tensor


def masked_softmax(scores: Tensor, mask: Tensor) -> Tensor:
    """Return the softmax over the last dimension of `scores`, with zeros where `mask` is False.

    Args:
        scores: Shape (..., N).
        mask: Boolean, broadcastable to `scores`. A row with no True gets only zeros.
    """
    return scores.masked_fill(~mask, -1e9).softmax(-1) * mask


def normalize_l1(weights: Tensor) -> Tensor:
    """Normalize `weights` to sum to 1 along the last dimension.

    Args:
        weights: Non-negative values or a boolean mask, shape (..., N).

    Returns:
        A float tensor of the same shape. An all-zero row stays zero.
    """
    return weights / weights.float().sum(-1, keepdim=True).clamp(min=1e-9)


def apply_gate(weights: Tensor, gate: Tensor | None) -> Tensor:
    """Multiply `weights` (..., N) by a broadcastable `gate` and renormalize. With no gate, return them unchanged."""
    return weights if gate is None else normalize_l1(weights * gate)


def pool_vectors(weights: Tensor, vectors: Tensor) -> Tensor:
    """Return the sum of `vectors` (..., N, d) weighted by `weights` (..., N), shape (..., d)."""
    return (weights.unsqueeze(-2) @ vectors).squeeze(-2)


def get_compaction_indices(mask: Tensor) -> Tensor:
    """Return the indices that move each row's unmasked positions to the front, in their order.

    Args:
        mask: Shape (B, N), on the host: reading the longest row's length would otherwise synchronize the device.

    Returns:
        Shape (B, L), where L is the largest number of unmasked positions in a row, and at least 1.
    """
    max_length = max(1, int(mask.sum(1).max()))
    return (~mask).byte().argsort(dim=1, stable=True)[:, :max_length]


def gather_positions(values: Tensor, indices: Tensor) -> Tensor:
    """Return `values[b, indices[b, l]]`, shape (B, L, ...), for `values` (B, N, ...) and `indices` (B, L)."""
    flat_indices = torch.arange(len(indices), device=indices.device)[:, None] * values.shape[1] + indices
    return values.flatten(0, 1).index_select(0, flat_indices.flatten()).unflatten(0, indices.shape)


def scatter_to_padded(values: Tensor, indices: Tensor, length: int) -> Tensor:
    """Undo a compaction along the last dimension.

    Args:
        values: Shape (B, ..., L).
        indices: The result of `get_compaction_indices`, shape (B, L).
        length: N, the number of positions before the compaction.

    Returns:
        Shape (B, ..., N), with zeros at the positions that `indices` omits.
    """
    middle_sizes = (1 for _ in values.shape[1:-1])
    index = indices.view(len(indices), *middle_sizes, -1).expand_as(values)
    return values.new_zeros(*values.shape[:-1], length).scatter(-1, index, values)


def build_causal_mask(padding_mask: Tensor) -> Tensor:
    """Return the attention mask (B, L, L) that hides later items, for `padding_mask` (B, L) with the latest first."""
    positions = torch.arange(padding_mask.shape[1], device=padding_mask.device)
    return padding_mask[:, None] & (positions >= positions[:, None])
