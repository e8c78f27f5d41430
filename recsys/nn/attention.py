"""Multi-head attention and the transformer encoder.

Shapes: B rows, Q queries, L keys or positions, d the width. In every mask, True keeps a position.
"""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from recsys.core.device import use_mixed_precision
from recsys.nn.layers import Dropout, build_feed_forward
from recsys.nn.masking import build_causal_mask, masked_softmax


class Attention(nn.Module):
    """Multi-head attention. Unlike torch's, `head_count` need not divide `size`: HNNER's sweep has 6, 10 and 12."""

    def __init__(self, size: int, head_count: int) -> None:
        super().__init__()
        self.head_count = head_count
        inner_size = head_count * math.ceil(size / head_count)
        self.query = nn.Linear(size, inner_size, bias=False)
        self.key_value = nn.Linear(size, 2 * inner_size, bias=False)
        self.output = nn.Linear(inner_size, size, bias=False)

    def _split_heads(self, queries: Tensor, keys: Tensor, mask: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Return the projected queries, keys and values, and the mask, each with the heads as dimension 1."""
        query = self.query(queries).unflatten(-1, (self.head_count, -1)).transpose(1, 2)
        key, value = self.key_value(keys).unflatten(-1, (2, self.head_count, -1)).permute(2, 0, 3, 1, 4)
        return query, key, value, mask[:, None, None] if mask.dim() == 2 else mask[:, None]

    def _merge_heads(self, heads: Tensor) -> Tensor:
        return self.output(heads.transpose(1, 2).flatten(2))

    def _compute_weights(self, queries: Tensor, keys: Tensor, attention_mask: Tensor) -> tuple[Tensor, Tensor]:
        """Return the attention weights (B, heads, Q, L) and the projected values (B, heads, L, head size)."""
        query, key, value, mask = self._split_heads(queries, keys, attention_mask)
        return masked_softmax(query / math.sqrt(key.shape[-1]) @ key.mT, mask), value

    def forward(self, queries: Tensor, keys: Tensor, attention_mask: Tensor) -> tuple[Tensor, Tensor]:
        """Attend from `queries` to `keys`.

        Args:
            queries: Shape (B, Q, d).
            keys: Shape (B, L, d). They are the values too.
            attention_mask: Shape (B, L) or (B, Q, L).

        Returns:
            The outputs (B, Q, d), and the weights (B, Q, L) averaged over the heads.
        """
        weights, value = self._compute_weights(queries, keys, attention_mask)
        return self._merge_heads(weights @ value), weights.mean(1)

    def attend_fused(self, queries: Tensor, keys: Tensor, attention_mask: Tensor) -> Tensor:
        """Return the outputs of `forward` from one kernel, which does not expose the weights."""
        heads = functional.scaled_dot_product_attention(*self._split_heads(queries, keys, attention_mask))
        return self._merge_heads(heads)

    def attend_single_query(self, query: Tensor, keys: Tensor, padding_mask: Tensor) -> tuple[Tensor, Tensor]:
        """Return the outputs (B, d) and the weights (B, L) of `forward` for one `query` (B, d) in each row.

        The key projection is applied to the query, which is equivalent to projecting every key, and cheaper.
        """
        key_weight, value_weight = self.key_value.weight.unflatten(0, (2, self.head_count, -1))
        query_heads = self.query(query).unflatten(-1, (self.head_count, -1))
        projected_query = torch.einsum("bhf,hfd->bhd", query_heads, key_weight)
        weights = masked_softmax(projected_query @ keys.mT / math.sqrt(key_weight.shape[1]), padding_mask[:, None])
        heads = torch.einsum("bhd,hfd->bhf", weights @ keys, value_weight)
        return self.output(heads.flatten(1)), weights.mean(1)

    def attend_and_pool(self, states: Tensor, padding_mask: Tensor, pooling_weights: Tensor) -> tuple[Tensor, Tensor]:
        """Apply self-attention, and average the result over the queries.

        Args:
            states: Shape (B, L, d).
            padding_mask: Shape (B, L).
            pooling_weights: Each query's weight in the average, shape (B, L).

        Returns:
            The pooled output (B, d), and the attention that each position receives (B, L).
        """
        weights, value = self._compute_weights(states, states, padding_mask)
        weights = pooling_weights[:, None, None] @ weights
        return self._merge_heads(weights @ value)[:, 0], weights.mean(1)[:, 0]


class TransformerBlock(nn.Module):
    """A post-norm encoder block."""

    def __init__(self, size: int, head_count: int, hidden_size: int, dropout: float) -> None:
        super().__init__()
        self.attention = Attention(size, head_count)
        self.feed_forward = build_feed_forward(size, hidden_size)
        self.norms = nn.ModuleList([nn.LayerNorm(size), nn.LayerNorm(size)])
        self.dropout = Dropout(dropout)

    def apply_residuals(self, states: Tensor, attention_output: Tensor) -> Tensor:
        """Add `attention_output` to `states`, both (..., d), and apply the feed-forward sublayer."""
        states = self.norms[0](states + self.dropout(attention_output))
        with use_mixed_precision(states, training=self.training):
            feed_forward_output = self.feed_forward(states)
        return self.norms[1](states + self.dropout(feed_forward_output.float()))

    def forward(self, states: Tensor, attention_mask: Tensor) -> Tensor:
        return self.apply_residuals(states, self.attention.attend_fused(states, states, attention_mask))


class Transformer(nn.ModuleList):
    def __init__(self, layer_count: int, size: int, head_count: int, hidden_size: int, dropout: float) -> None:
        super().__init__(TransformerBlock(size, head_count, hidden_size, dropout) for _ in range(layer_count))

    def forward(self, states: Tensor, attention_mask: Tensor) -> Tensor:
        """Encode `states` (B, L, d) under `attention_mask`, which is (B, L) or (B, L, L)."""
        for block in self:
            states = block(states, attention_mask)
        return states

    def encode_latest(self, states: Tensor, padding_mask: Tensor) -> tuple[Tensor, Tensor]:
        """Encode causally, computing the last block for the latest position only.

        Args:
            states: Shape (B, L, d), with the latest item first, padded at the end only.
            padding_mask: Shape (B, L).

        Returns:
            The latest position's state (B, d), zero for an empty row, and its attention weights (B, L).
        """
        *earlier_blocks, last_block = self
        assert isinstance(last_block, TransformerBlock)
        for block in earlier_blocks:
            states = block(states, build_causal_mask(padding_mask))
        attention_output, weights = last_block.attention.attend_single_query(states[:, 0], states, padding_mask)
        return last_block.apply_residuals(states[:, 0], attention_output) * padding_mask[:, :1], weights
