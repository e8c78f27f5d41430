"""Layers that the models share. Shapes: B rows, L positions."""

from itertools import pairwise
from typing import Self

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from recsys.core.device import to_device
from recsys.nn.masking import gather_positions

EMBEDDING_STD = 0.02  # of the initial id and position embeddings


def build_mlp(*sizes: int, dropout: float) -> nn.Sequential:
    """Return a linear layer, a ReLU and dropout between each two consecutive `sizes`."""
    layers: list[nn.Module] = []
    for input_size, output_size in pairwise(sizes):
        layers += [nn.Linear(input_size, output_size), nn.ReLU(), Dropout(dropout)]
    return nn.Sequential(*layers)


def build_feed_forward(size: int, hidden_size: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(size, hidden_size), nn.ReLU(), nn.Linear(hidden_size, size))


class IdEmbedding(nn.Embedding):
    """An embedding that maps index -1, an unknown or masked id, to the zero vector."""

    def __init__(self, id_count: int, size: int) -> None:
        super().__init__(id_count + 1, size, padding_idx=0)
        nn.init.normal_(self.weight[1:], std=EMBEDDING_STD)

    def forward(self, indices: Tensor) -> Tensor:
        return super().forward(indices + 1)


class Dropout(nn.Dropout):
    """Dropout from one random byte for each value. On a CPU, torch's sampling costs more than the adjacent layers."""

    def forward(self, values: Tensor) -> Tensor:
        if not (self.training and self.p):
            return values
        threshold = min(255, round(256 * self.p))
        random_integers = values.new_empty(values.numel() // 8 + 1, dtype=torch.int64).random_(-(2**63), None)
        random_bytes = random_integers.view(torch.uint8)[: values.numel()].view(values.shape)
        return values * (random_bytes >= threshold).to(values.dtype).mul_(256 / (256 - threshold))


class GRU(nn.GRU):
    """A single-layer, batch-first GRU. If bidirectional, each direction has half of `output_size`."""

    def __init__(self, input_size: int, output_size: int, *, bidirectional: bool = False) -> None:
        hidden_size = output_size // 2 if bidirectional else output_size
        super().__init__(input_size, hidden_size, batch_first=True, bidirectional=bidirectional)

    def train(self, mode: bool = True) -> Self:
        # cuDNN computes gradients, which word effects need, only in training mode. A single layer has no dropout.
        return self

    def encode_packed(self, inputs: Tensor, lengths: Tensor) -> Tensor:
        """Return the state at each position, shape (B, L, output_size).

        Args:
            inputs: Shape (B, L, input_size), padded at the end only.
            lengths: Shape (B,), on the host. They are sorted here, because torch's sort synchronizes the device.
        """
        sorted_lengths, order = lengths.clamp(min=1).sort(descending=True)
        sorted_inputs = inputs.index_select(0, to_device(order, inputs.device))
        packed_states, _ = self(pack_padded_sequence(sorted_inputs, sorted_lengths, batch_first=True))
        states, _ = pad_packed_sequence(packed_states, batch_first=True, total_length=inputs.shape[1])
        return states.index_select(0, to_device(order.argsort(), inputs.device))

    def encode_chronologically(self, inputs: Tensor, padding_mask: Tensor) -> Tensor:
        """Return each position's state after it and all earlier items, shape (B, L, output_size).

        Args:
            inputs: Shape (B, L, input_size), with the latest item first, padded at the end only.
            padding_mask: Shape (B, L); True keeps a position.
        """
        positions = torch.arange(padding_mask.shape[1], device=padding_mask.device)
        reversal = (padding_mask.sum(1, keepdim=True) - 1 - positions).clamp(min=0)
        states, _ = self(gather_positions(inputs, reversal))
        return gather_positions(states, reversal) * padding_mask[..., None]
