"""DeepCoNN (Zheng et al. 2017): a text CNN for each side, and a factorization machine. SAFMR adds self-attention.

SAFMR (Ma and Liu 2023) is reconstructed from its abstract.
"""

import torch
from pydantic import Field
from torch import Tensor, nn

from recsys.models.baselines.two_tower.base import SIDES, CnnConfig, TowerOutput, TwoTowerModel, TwoTowerNetwork
from recsys.models.baselines.two_tower.text_cnn import TextCNN
from recsys.models.inputs import ITEM_SIDE, USER_SIDE, ModelInputs, RunContext
from recsys.nn.layers import Dropout


class DeepCoNNConfig(CnnConfig):
    factors: int = Field(8, ge=1, description="Number of factors in the factorization machine.")
    self_attention: bool = Field(
        False, description="Apply self-attention to the factorization machine's embeddings, as SAFMR does."
    )
    dropout: float = CnnConfig.override_default("dropout", 0.1)


def _sum_pairwise_products(embeddings: Tensor) -> Tensor:
    """Return the sum of the dot products of all pairs of `embeddings` (..., features, factors), shape (...)."""
    return (embeddings.sum(-2).square() - embeddings.square().sum(-2)).sum(-1) / 2


class DeepCoNNNetwork(TwoTowerNetwork):
    def __init__(self, config: DeepCoNNConfig) -> None:
        super().__init__()
        size, factor_count = config.embedding_size, config.factors
        self.cnns = nn.ModuleList(TextCNN(config.word_size, config.filters) for _ in SIDES)
        self.towers = nn.ModuleList(nn.Linear(config.filters, size) for _ in SIDES)
        self.norms = nn.ModuleList(nn.LayerNorm(config.filters) for _ in SIDES)
        self.dropout = Dropout(config.dropout)
        self.offset = nn.Parameter(torch.zeros(()))
        self.linear = nn.Parameter(0.05 * torch.randn(2, size))
        self.factors = nn.Parameter(0.05 * torch.randn(2, size, factor_count))
        self.attention = nn.Linear(factor_count, 3 * factor_count, bias=False) if config.self_attention else None

    def encode_tower(self, inputs: ModelInputs, side: int, word_vectors: Tensor) -> TowerOutput:
        features = self.cnns[side](word_vectors, inputs.corpus, inputs.sentence_indices[:, side])
        return TowerOutput(self.dropout(self.towers[side](self.norms[side](features))))

    def score_vectors(self, user_vectors: Tensor, item_vectors: Tensor) -> Tensor:
        user_terms = self.offset + (user_vectors @ self.linear[USER_SIDE])[..., None]
        first_order = user_terms + (item_vectors @ self.linear[ITEM_SIDE])[..., None, :]
        user_embeddings = user_vectors[..., None] * self.factors[USER_SIDE]
        item_embeddings = item_vectors[..., None] * self.factors[ITEM_SIDE]
        if self.attention is None:  # the feature pairs within each side, and those across the sides
            within_user, within_item = _sum_pairwise_products(user_embeddings), _sum_pairwise_products(item_embeddings)
            within_sides = within_user[..., None] + within_item[..., None, :]
            return first_order + within_sides + user_embeddings.sum(-2) @ item_embeddings.sum(-2).mT
        sides = torch.broadcast_tensors(user_embeddings.unsqueeze(-3), item_embeddings.unsqueeze(-4))
        embeddings = torch.cat(sides, dim=-2)
        query, key, value = self.attention(embeddings).chunk(3, dim=-1)
        attention_output = (query @ key.mT / key.shape[-1] ** 0.5).softmax(-1) @ value
        return first_order + _sum_pairwise_products(embeddings + attention_output)


class DeepCoNN(TwoTowerModel):
    config_type = DeepCoNNConfig
    config: DeepCoNNConfig

    def __init__(self, config: DeepCoNNConfig, context: RunContext) -> None:
        super().__init__(config, context, input_groups=("text",), has_attention=False)

    def build_network(self) -> DeepCoNNNetwork:
        return DeepCoNNNetwork(self.config)
