"""GRU4Rec (Hidasi et al. 2016) and SASRec (Kang and McAuley 2018), with a softmax loss at every position.

Shapes: B sequences of L items with the latest first, padded with -1; d the width.
"""

from typing import Any, ClassVar

import numpy as np
import torch
from pydantic import Field
from scipy import sparse
from torch import Tensor, nn

from recsys.core import ragged
from recsys.core.modes import RANKING
from recsys.core.ragged import PADDING_INDEX
from recsys.data.dataset import Dataset
from recsys.models.base import Capabilities, Ranker
from recsys.models.inputs import InputLimits, ModelInputs, RunContext, collate_history_items
from recsys.models.losses import compute_sampled_softmax_loss
from recsys.models.task import Trainer, TrainingConfig, TrainingTask
from recsys.models.task_builders import build_validator
from recsys.nn.attention import Transformer
from recsys.nn.layers import EMBEDDING_STD, GRU, Dropout, IdEmbedding
from recsys.nn.masking import build_causal_mask


class SequentialConfig(TrainingConfig):
    embedding_size: int = Field(64, ge=1, description="Width of the item embeddings and of the states.")
    max_sequence_length: int = Field(30, ge=1, alias="history", description="Maximum number of history items.")
    dropout: float = Field(0.4, ge=0, lt=1, description="Dropout rate of the embeddings and of the states.")
    epochs: int = TrainingConfig.override_default("epochs", 60)
    batch_size: int = TrainingConfig.override_default("batch_size", 64)  # an example is a subsequence
    learning_rate: float = TrainingConfig.override_default("learning_rate", 5e-3)
    weight_decay: float = TrainingConfig.override_default("weight_decay", 0.1)
    ema_epochs: float = TrainingConfig.override_default("ema_epochs", 1.0)
    min_relative_improvement: float = TrainingConfig.override_default("min_relative_improvement", 2e-3)


class SASRecConfig(SequentialConfig):
    layers: int = Field(2, ge=1, description="Number of transformer layers.")
    heads: int = Field(1, ge=1, description="Number of attention heads.")


class SequentialNetwork(nn.Module):
    """`initial_bias` has one value for each item."""

    def __init__(self, config: Any, initial_bias: Tensor) -> None:
        super().__init__()
        self.item_embeddings = IdEmbedding(len(initial_bias), config.embedding_size)
        self.bias = nn.Parameter(initial_bias)
        self.dropout = Dropout(config.dropout)

    def encode_embeddings(self, embeddings: Tensor, padding_mask: Tensor) -> Tensor:
        """Return the states (B, L, d) of `embeddings` (B, L, d), each from its own item and the earlier ones."""
        raise NotImplementedError

    def forward(self, sequences: Tensor) -> Tensor:
        """Return the states (B, L, d) of `sequences` (B, L); zero on padding."""
        embeddings, padding_mask = self.item_embeddings(sequences), sequences >= 0
        return self.encode_embeddings(embeddings * embeddings.shape[2] ** 0.5, padding_mask) * padding_mask[..., None]


class GRU4RecNetwork(SequentialNetwork):
    def __init__(self, config: SequentialConfig, initial_bias: Tensor) -> None:
        super().__init__(config, initial_bias)
        self.gru = GRU(config.embedding_size, config.embedding_size)

    def encode_embeddings(self, embeddings: Tensor, padding_mask: Tensor) -> Tensor:
        return self.dropout(self.gru.encode_chronologically(self.dropout(embeddings), padding_mask))


class SASRecNetwork(SequentialNetwork):
    def __init__(self, config: SASRecConfig, initial_bias: Tensor) -> None:
        super().__init__(config, initial_bias)
        size = config.embedding_size
        self.position_embeddings = nn.Parameter(EMBEDDING_STD * torch.randn(config.max_sequence_length, size))
        self.transformer = Transformer(config.layers, size, config.heads, size, config.dropout)

    def encode_embeddings(self, embeddings: Tensor, padding_mask: Tensor) -> Tensor:
        states = self.dropout(embeddings + self.position_embeddings[: embeddings.shape[1]])
        return self.transformer(states, build_causal_mask(padding_mask))


def build_training_sequences(data: Dataset, max_length: int) -> np.ndarray:
    """Split each user's training items so that every item but the user's first is a target once.

    Returns:
        Item indices, shape (sequence_count, at most `max_length + 1`). Consecutive sequences overlap by one item.
    """
    train_indices = data.train_indices
    reviews = train_indices[np.lexsort((data.time_order[train_indices], data.user_indices[train_indices]))]
    _, first_indices = np.unique(data.duplicate_groups[reviews], return_index=True)  # a duplicate would leak its item
    reviews = reviews[np.sort(first_indices)][::-1]
    review_counts = np.bincount(data.user_indices[reviews])[::-1]
    sequence_counts = np.ceil((review_counts - 1).clip(min=0) / max_length).astype(int)
    offsets = max_length * ragged.concatenate_ranges(np.zeros_like(sequence_counts), sequence_counts)
    lengths = (np.repeat(review_counts, sequence_counts) - offsets).clip(max=max_length + 1)
    starts = np.repeat(ragged.compute_offsets(review_counts)[:-1], sequence_counts) + offsets
    return ragged.pad_sequences(data.item_indices[reviews[ragged.concatenate_ranges(starts, lengths)]], lengths)


class SequentialRanker(Ranker):
    network_type: ClassVar[type[SequentialNetwork]]
    config: SequentialConfig
    network: SequentialNetwork
    capabilities = Capabilities(modes=(RANKING,), input_groups=("ids", "sequence"))

    def __init__(self, config: SequentialConfig, context: RunContext) -> None:
        super().__init__(config, context)
        self.input_limits = InputLimits(history_length=config.max_sequence_length)
        self.network = self.network_type(config, torch.from_numpy(np.log1p(context.data.item_train_counts, dtype="f4")))

    def _compute_loss(self, sequences: np.ndarray) -> Tensor:
        """Return the mean loss of predicting each item of `sequences` (B, L + 1) from the earlier ones."""
        network, data, histories = self.network, self.context.data, sequences[:, 1:]
        states = network(self.to_device(histories)).flatten(0, 1)
        states = states.index_select(0, self.to_device(np.flatnonzero(histories >= 0)))

        def score_items(item_indices: np.ndarray) -> Tensor:
            items = self.to_device(item_indices)
            return states @ network.item_embeddings(items).T + network.bias[items]

        # The items that the user has already reviewed are never recommended, so they are not negatives.
        batch_indices, positions = np.nonzero(histories >= 0)
        is_earlier = np.arange(histories.shape[1]) >= positions[:, None]
        earlier_items = np.where(is_earlier, histories[batch_indices], PADDING_INDEX)
        coordinates = np.nonzero(earlier_items >= 0)[0], earlier_items[earlier_items >= 0]
        shape = len(earlier_items), len(data.item_ids)
        is_seen = sparse.csr_array((np.ones(len(coordinates[0]), bool), coordinates), shape)
        return compute_sampled_softmax_loss(
            data, sequences[batch_indices, positions], score_items, lambda columns: is_seen[:, columns].toarray()
        )

    def fit(self, trainer: Trainer) -> None:
        sequences = build_training_sequences(self.context.data, self.config.max_sequence_length)
        if not len(sequences):
            return
        lengths = (sequences >= 0).sum(1)
        task = TrainingTask(
            name=RANKING,
            network=self.network,
            parameters=list(self.network.parameters()),
            example_count=len(sequences),
            compute_loss=lambda indices: self._compute_loss(sequences[indices, : lengths[indices].max()]),
            validate=build_validator(self, RANKING),
            metric="ndcg@10",
            config=self.config,
            example_sizes=lengths,
        )
        trainer.run_task(task)

    def score_catalogue(self, inputs: ModelInputs) -> Tensor:
        network = self.network
        latest_states = network(collate_history_items(self.context, inputs))[:, 0]
        item_embeddings = network.item_embeddings.weight[1:]  # row 0 is the padding
        return latest_states @ item_embeddings.T + network.bias * self.to_device(inputs.use_ids[:, None])


class GRU4Rec(SequentialRanker):
    config_type = SequentialConfig
    network_type = GRU4RecNetwork


class SASRec(SequentialRanker):
    config_type = SASRecConfig
    network_type = SASRecNetwork
