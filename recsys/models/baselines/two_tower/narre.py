"""NARRE (Chen et al. 2018): attention over each side's reviews, added to an id embedding.

Shapes: B pairs, R reviews a side.
"""

import numpy as np
import torch
from torch import Tensor, nn

from recsys.core.ragged import PADDING_INDEX, take_padded
from recsys.data.dataset import Dataset
from recsys.models.baselines.two_tower.base import SIDES, CnnConfig, TowerOutput, TwoTowerModel, TwoTowerNetwork
from recsys.models.baselines.two_tower.text_cnn import ReviewDocuments, TextCNN
from recsys.models.inputs import USER_SIDE, ModelInputs, RunContext, collate_ids
from recsys.nn.layers import Dropout, IdEmbedding
from recsys.nn.masking import masked_softmax, pool_vectors


def get_counterpart_indices(data: Dataset, review_indices: np.ndarray, side: int) -> np.ndarray:
    """Return the item of each of a user's padded `review_indices`, or the user of each of an item's."""
    return take_padded(data.item_indices if side == USER_SIDE else data.user_indices, review_indices, PADDING_INDEX)


def build_id_embeddings(data: Dataset, size: int) -> nn.ModuleList:
    """Return the user embeddings and the item embeddings, indexed by side."""
    return nn.ModuleList(IdEmbedding(len(ids), size) for ids in (data.user_ids, data.item_ids))


class ReviewSetEncoder(nn.Module):
    """Encodes one side's reviews, and weights each by its usefulness, which does not depend on the other side."""

    def __init__(self, config: CnnConfig, context: RunContext, side: int) -> None:
        super().__init__()
        self._context, self._side = context, side
        size = config.embedding_size
        counterpart_ids = context.data.item_ids if side == USER_SIDE else context.data.user_ids
        self.cnn = TextCNN(config.word_size, config.filters)
        self.norm = nn.LayerNorm(config.filters)
        self.counterpart_embeddings = IdEmbedding(len(counterpart_ids), size)
        self.attention = nn.Sequential(
            nn.Linear(config.filters + size, size), nn.ReLU(), nn.Linear(size, 1, bias=False)
        )

    def forward(self, reviews: ReviewDocuments, word_vectors: Tensor) -> tuple[Tensor, Tensor]:
        """Return the review vectors (B, R, filters) and their attention weights (B, R)."""
        context = self._context
        vectors = self.norm(self.cnn(word_vectors, context.corpus, reviews.sentence_indices))
        counterparts = context.to_device(get_counterpart_indices(context.data, reviews.review_indices, self._side))
        logits = self.attention(torch.cat([vectors, self.counterpart_embeddings(counterparts).relu()], dim=2))[..., 0]
        return vectors, masked_softmax(logits, context.to_device(reviews.review_indices >= 0))


class ProductNetwork(TwoTowerNetwork):
    """NARRE's prediction layer, which SSG shares: a linear layer on the ReLU of the two factors' product."""

    def __init__(self, context: RunContext, feature_count: int, size: int, dropout: float) -> None:
        super().__init__()
        self._context = context
        self.id_embeddings = build_id_embeddings(context.data, size)
        self.projection = nn.ModuleList(nn.Linear(feature_count, size) for _ in SIDES)
        self.dropout = Dropout(dropout)
        self.output = nn.Linear(size, 1)

    def compute_factors(self, inputs: ModelInputs, side: int, features: Tensor) -> Tensor:
        """Return the id embedding plus the projected `features` (B, feature_count), shape (B, size)."""
        id_factors = self.id_embeddings[side](collate_ids(self._context, inputs, side))
        return id_factors + self.projection[side](self.dropout(features))

    def score_vectors(self, user_vectors: Tensor, item_vectors: Tensor) -> Tensor:
        # relu(a * b) = relu(a) * relu(b) + relu(-a) * relu(-b), so one matrix product scores all pairs.
        size, weight = self.output.in_features, self.output.weight[0].repeat(2)
        user_features, item_features = (
            torch.cat([vectors[..., :size], -vectors[..., :size]], dim=-1).relu()
            for vectors in (user_vectors, item_vectors)
        )
        return (user_features * weight) @ item_features.mT + self.output.bias


class NarreNetwork(ProductNetwork):
    def __init__(self, config: CnnConfig, context: RunContext) -> None:
        super().__init__(context, config.filters, config.embedding_size, config.dropout)
        self.set_views = nn.ModuleList(ReviewSetEncoder(config, context, side) for side in SIDES)

    def encode_tower(self, inputs: ModelInputs, side: int, word_vectors: Tensor) -> TowerOutput:
        reviews = ReviewDocuments(inputs.corpus, inputs.sentence_indices[:, side])
        review_vectors, weights = self.set_views[side](reviews, word_vectors)
        factors = self.compute_factors(inputs, side, pool_vectors(weights, review_vectors))
        return TowerOutput(factors, reviews.distribute_attention(weights))


class NARRE(TwoTowerModel):
    config_type = CnnConfig
    config: CnnConfig

    def __init__(self, config: CnnConfig, context: RunContext) -> None:
        super().__init__(config, context, input_groups=("ids", "text"), has_attention=True)

    def build_network(self) -> NarreNetwork:
        return NarreNetwork(self.config, self.context)
