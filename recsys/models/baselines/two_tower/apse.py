"""APSE (Xie et al. 2021), and PRL, PRS and PRSL of the DLUR paper. All four are reconstructions.

APSE adds interactive text factors to id factors. PRL has the text factors alone, PRS a GRU over the text of
the user's latest items, and PRSL both. In ranking, mean word vectors retrieve and the attention re-ranks.
Shapes: G groups of A users and N items, B pairs, d the width of a tower's output.
"""

from typing import cast

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional

from recsys.core.modes import Mode
from recsys.models.base import ModelOutput, select_input_groups
from recsys.models.baselines.two_tower.base import (
    SIDES,
    TowerOutput,
    TwoTowerConfig,
    TwoTowerModel,
    TwoTowerNetwork,
    add_sentence_attention,
)
from recsys.models.documents import build_match_output, collate_documents, collate_word_bags, compute_sif_weights
from recsys.models.inputs import ITEM_SIDE, USER_SIDE, ModelInputs, RunContext, collate_history_items, collate_ids
from recsys.models.interactive_attention import TextFactors, TextMatch, compute_mean_vectors, normalize_rms
from recsys.models.losses import InBatchNegatives, compute_bpr_loss
from recsys.models.two_stage import ItemDocuments
from recsys.nn.layers import GRU, Dropout, IdEmbedding, build_mlp

HIDDEN_SIZE = 256


class ApseConfig(TwoTowerConfig):
    use_ids: bool = Field(True, alias="ids", description="Add id embeddings, and the biases or the popularity.")
    long_term: bool = Field(True, description="Use the long-term part: the interactive text factors.")
    max_sequence_length: int = Field(
        0, ge=0, alias="history", description="Number of items in the short-term part, which only ranking uses."
    )
    negatives: int = Field(5, ge=1, description="Number of in-batch negatives for each positive, for the attention.")
    attention_batch_size: int = Field(
        60, ge=2, alias="attended_rows", description="Number of a ranking batch's pairs that also train the attention."
    )
    candidate_count: int = Field(
        30, ge=20, alias="candidates", description="Number of retrieved items that the attention re-ranks."
    )


def _build_projection(config: ApseConfig, output_size: int) -> nn.Module:
    # With no ids, only a hidden layer can separate one item's text from another's.
    sizes = (config.word_size,) if config.use_ids else (config.word_size, HIDDEN_SIZE)
    return nn.Sequential(build_mlp(*sizes, dropout=0), nn.Linear(sizes[-1], output_size))


class ApseNetwork(TwoTowerNetwork):
    """A tower's output is its long-term vector, the text factor plus the id factor, and then its short-term vector."""

    def __init__(self, config: ApseConfig, context: RunContext, item_documents: ItemDocuments) -> None:
        super().__init__()
        self._context, self._item_documents = context, item_documents
        self._item_means: Tensor | None = None
        self.size, self.has_short_term = config.embedding_size, config.max_sequence_length > 0
        self.word_prior = nn.Buffer(compute_sif_weights(context), persistent=False)
        self.dropout = Dropout(config.dropout)
        self.id_embeddings = nn.ModuleList()
        if config.use_ids:
            id_counts = len(context.data.user_ids), len(context.data.item_ids)
            self.id_embeddings.extend(IdEmbedding(id_count, self.size) for id_count in id_counts)
        if config.long_term:
            self.mean_projections = nn.ModuleList(_build_projection(config, self.size) for _ in SIDES)
            self.text_factors = TextFactors(
                word_prior=self.word_prior,
                word_size=config.word_size,
                size=self.size,
                layer_count=0,
                head_count=1,
                hidden_size=0,
                dropout=config.dropout,
                word_interaction="mean",
            )
            self.attention_scale = nn.Parameter(torch.tensor(0.1))
        self.has_long_term = config.long_term
        if self.has_short_term:
            self.content_projection = _build_projection(config, 2 * self.size)
            self.gru = GRU(2 * self.size, 2 * self.size)

    def clear_caches(self) -> None:
        self._item_means = None

    def _compute_means(self, documents: np.ndarray, word_vectors: Tensor) -> Tensor:
        """Return the normalized SIF-weighted mean word vectors (B, word_size) of `documents` (B, S)."""
        bags = collate_word_bags(self._context.corpus, documents, self._context.device)
        return normalize_rms(compute_mean_vectors(word_vectors, bags, self.word_prior))

    def _encode_history(self, inputs: ModelInputs, word_vectors: Tensor) -> Tensor:
        """Return the user's short-term vector, shape (B, 2 * size)."""
        if self._item_means is None:
            self._item_means = self._compute_means(self._item_documents.catalogue, word_vectors)
        history_items = collate_history_items(self._context, inputs)
        distinct_items, inverse = history_items.unique(return_inverse=True)
        embeddings = functional.embedding(inverse, self.content_projection(self._item_means[distinct_items]))
        return self.gru.encode_chronologically(self.dropout(embeddings), history_items >= 0)[:, 0]

    def encode_tower(self, inputs: ModelInputs, side: int, word_vectors: Tensor) -> TowerOutput:
        means = self.dropout(self._compute_means(inputs.sentence_indices[:, side], word_vectors))
        if self.has_long_term:
            long_term = self.mean_projections[side](means) / self.size**0.25
        else:
            long_term = means.new_zeros(len(means), self.size)
        if self.id_embeddings:
            long_term = long_term + self.id_embeddings[side](collate_ids(self._context, inputs, side))
        if not self.has_short_term:
            return TowerOutput(long_term)
        if side == ITEM_SIDE:
            short_term = self.content_projection(means) * means.any(1, keepdim=True)
        else:
            short_term = self._encode_history(inputs, word_vectors)
        return TowerOutput(torch.cat([long_term, short_term], dim=1))

    def score_with_attention(self, user_vectors: Tensor, item_vectors: Tensor, match: TextMatch) -> Tensor:
        """Return scores (G, A, N), with the factors of `match` added to the vectors (G, A, d) and (G, N, d)."""
        factors = functional.pad(self.attention_scale * match.factors, (0, user_vectors.shape[-1] - self.size))
        user_factors, item_factors = factors.unbind(3)
        return ((user_vectors[:, :, None] + user_factors) * (item_vectors[:, None] + item_factors)).sum(-1)


class APSE(TwoTowerModel):
    config_type = ApseConfig
    config: ApseConfig

    def __init__(self, config: ApseConfig, context: RunContext) -> None:
        super().__init__(
            config,
            context,
            input_groups=select_input_groups(ids=config.use_ids, sequence=config.max_sequence_length > 0, text=True),
            has_attention=config.long_term,
            history_length=config.max_sequence_length,
        )
        self.candidate_count = config.candidate_count if config.long_term and self.capabilities.can_rank else None

    def build_network(self) -> ApseNetwork:
        return ApseNetwork(self.config, self.context, self.item_documents)

    def get_network(self, mode: Mode) -> ApseNetwork:
        return cast(ApseNetwork, super().get_network(mode))

    def score_batch(
        self, inputs: ModelInputs, word_gate: Tensor | None = None, *, out_of_fold: bool = False
    ) -> ModelOutput:
        if not self.config.long_term:
            return super().score_batch(inputs, word_gate, out_of_fold=out_of_fold)
        network = self.get_network(inputs.mode)
        user_documents, item_documents = np.split(inputs.sentence_indices, 2, axis=1)
        batch = collate_documents(self.context, user_documents, item_documents)
        match = network.text_factors(self.network.word_vectors, batch, word_gate)
        user_vectors, item_vectors = (self.encode_tower(inputs, side).vectors[:, None] for side in SIDES)
        scores = network.score_with_attention(user_vectors, item_vectors, match)
        score = self.add_pair_bias_terms(scores, inputs, out_of_fold=out_of_fold)
        output = build_match_output(score, match, include_word_attention=word_gate is not None)
        return add_sentence_attention(output, match.sentence_attention[:, 0, 0], inputs.mode)

    def compute_rerank_scores(self, inputs: ModelInputs, candidates: np.ndarray, retrieval_scores: Tensor) -> Tensor:
        network = self.get_network(inputs.mode)
        user_vectors = self.encode_tower(inputs, USER_SIDE).vectors[:, None]
        item_vectors = self.get_item_vectors(inputs, candidates)
        batch = collate_documents(self.context, *self.build_candidate_documents(inputs, candidates))
        scores = [
            network.score_with_attention(user_vectors[rows], item_vectors[rows], match)[:, 0]
            for rows, match in network.text_factors.iterate_matches(self.network.word_vectors, batch)
        ]
        return self.add_bias_terms(torch.cat(scores), inputs, candidates) - retrieval_scores

    def compute_rating_loss(self, inputs: ModelInputs) -> Tensor:
        return self.compute_squared_error(self.score_batch(inputs, out_of_fold=True).score, inputs)

    def _compute_attention_loss(self, inputs: ModelInputs, micro_batch_size: int) -> Tensor:
        network = self.get_network(inputs.mode)

        def score_groups(groups: np.ndarray) -> Tensor:
            documents = inputs.sentence_indices[groups]
            batch = collate_documents(self.context, documents[:, :, USER_SIDE], documents[:, :, ITEM_SIDE])
            match = network.text_factors(self.network.word_vectors, batch)
            batch_indices, inverse = np.unique(groups, return_inverse=True)
            rows = self.to_device(inverse.reshape(groups.shape))
            user_vectors, item_vectors = (
                self.encode_tower(inputs[batch_indices], side).vectors[rows] for side in SIDES
            )
            return network.score_with_attention(user_vectors, item_vectors, match)

        negatives = InBatchNegatives(self.context.data, inputs.pairs, self.config.negatives)
        scores = negatives.compute_scores(score_groups, micro_batch_size, self.context.device)
        scores = self.add_bias_terms(scores, inputs[negatives.groups.ravel()], negatives.item_indices)
        user_indices = inputs.pairs.user_indices[negatives.anchor_indices]
        return compute_bpr_loss(scores, self.compute_negative_weights(user_indices, negatives.item_indices))

    def compute_ranking_loss(self, inputs: ModelInputs, micro_batch_size: int) -> Tensor:
        loss = super().compute_ranking_loss(inputs, micro_batch_size)
        if not self.config.long_term:
            return loss
        return loss + self._compute_attention_loss(inputs[: self.config.attention_batch_size], micro_batch_size)
