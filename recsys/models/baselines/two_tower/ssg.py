"""SSG (Gao et al. 2020): each side's reviews as a set, as a sequence and as the edges of a graph.

Shapes: B pairs, R reviews a side, M neighbors of a node.
"""

from functools import cached_property
from itertools import combinations

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional

from recsys.core.modes import RANKING
from recsys.core.ragged import PADDING_INDEX, ceil_div
from recsys.data.dataset import Dataset
from recsys.models.baselines.two_tower.base import SIDES, CnnConfig, TowerOutput, TwoTowerModel
from recsys.models.baselines.two_tower.narre import (
    ProductNetwork,
    ReviewSetEncoder,
    build_id_embeddings,
    get_counterpart_indices,
)
from recsys.models.baselines.two_tower.text_cnn import ReviewDocuments
from recsys.models.inputs import ModelInputs, RunContext, collate_ids, normalize_ratings
from recsys.nn.layers import GRU
from recsys.nn.masking import gather_positions, get_compaction_indices, masked_softmax, pool_vectors

MAX_TIME_GAP = 100  # in multiples of the side's smallest gap


class SsgConfig(CnnConfig):
    factors: int = Field(8, ge=1, description="Width of the factors in the prediction layer.")
    heads: int = Field(2, ge=1, description="Number of heads in the first graph attention layer.")
    neighbor_count: int = Field(3, ge=1, alias="neighbours", description="Number of second-hop neighbors.")
    decorrelation: float = Field(0.01, ge=0, description="Weight of the penalty on the covariance of the three views.")


def _compute_time_gaps(data: Dataset, inputs: ModelInputs, review_indices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each review's relative time before the target, and the mask of the reviews that precede it: (B, R)."""
    targets = inputs.pairs.target_indices[:, None]
    has_target_time = (targets >= 0) & (inputs.mode != RANKING)  # otherwise the target follows the latest review
    is_earlier = (review_indices >= 0) & (
        ~has_target_time | (data.time_order[review_indices] < data.time_order[targets])
    )
    days = np.nan_to_num(data.days[review_indices])
    target_days = np.where(has_target_time, np.nan_to_num(data.days[targets]), days[:, :1])
    gaps = np.where(is_earlier, (target_days - days).clip(min=0), 0)
    min_gaps = np.where(gaps > 0, gaps, np.inf).min(1, keepdims=True).clip(min=1)
    return (gaps // min_gaps).clip(max=MAX_TIME_GAP).astype(int), is_earlier


class SequenceView(nn.Module):
    def __init__(self, config: SsgConfig) -> None:
        super().__init__()
        size = config.embedding_size
        self.gru = GRU(config.filters, size)
        self.query = nn.Linear(size, size, bias=False)
        # The paper takes a weighted sum of each embedding, which is one scalar for each gap and each position.
        self.time_gap_embeddings = nn.Parameter(torch.zeros(MAX_TIME_GAP + 1))
        self.position_embeddings = nn.Parameter(torch.zeros(config.max_sentences_per_side))

    def forward(self, review_vectors: Tensor, time_gaps: Tensor, padding_mask: Tensor) -> Tensor:
        """Return shape (B, embedding_size).

        Args:
            review_vectors: Shape (B, L, filters), with the latest first, padded at the end only.
            time_gaps: Shape (B, L), like `padding_mask`.
        """
        states = self.gru.encode_chronologically(review_vectors, padding_mask)
        logits = (states @ self.query(states[:, :1]).mT)[..., 0] / states.shape[2] ** 0.5
        logits = logits + functional.embedding(time_gaps, self.time_gap_embeddings[:, None])[..., 0]
        return pool_vectors(masked_softmax(logits + self.position_embeddings[: states.shape[1]], padding_mask), states)


class GraphAttention(nn.Module):
    """A node plus its neighbors, each weighted from the two nodes and the edge between them."""

    def __init__(self, size: int, head_count: int, edge_size: int) -> None:
        super().__init__()
        self.head_count = head_count
        self.projection = nn.Linear(size, head_count * ceil_div(size, head_count), bias=False)
        self.node_score = nn.Linear(self.projection.out_features, head_count, bias=False)
        self.neighbor_score = nn.Linear(self.projection.out_features, head_count, bias=False)
        self.edge_score = nn.Linear(edge_size, head_count, bias=False)

    def forward(self, nodes: Tensor, neighbors: Tensor, edges: Tensor, padding_mask: Tensor) -> Tensor:
        """Return the new states of `nodes`, in their shape.

        Args:
            nodes: Shape (B, width), after `projection`.
            neighbors: Shape (B, M, width), after `projection`.
            edges: Shape (B, M, edge_size).
            padding_mask: Shape (B, M).
        """
        logits = self.node_score(nodes).unsqueeze(-2) + self.neighbor_score(neighbors) + self.edge_score(edges)
        weights = masked_softmax(functional.leaky_relu(logits, 0.25).mT, padding_mask.unsqueeze(-2)).mT
        return nodes + (weights[..., None] * neighbors.unflatten(-1, (self.head_count, -1))).sum(-3).flatten(-2)


class SsgNetwork(ProductNetwork):
    """A tower's output is its factors, and then its three views for the decorrelation penalty."""

    def __init__(self, config: SsgConfig, context: RunContext) -> None:
        size = config.embedding_size
        super().__init__(context, config.filters + 2 * size, config.factors, config.dropout)
        self._config = config
        self.set_views = nn.ModuleList(ReviewSetEncoder(config, context, side) for side in SIDES)
        self.sequence_views = nn.ModuleList(SequenceView(config) for _ in SIDES)
        self.node_embeddings = build_id_embeddings(context.data, size)
        self.first_layer = GraphAttention(size, config.heads, 1)
        self.head_projection = nn.Linear(self.first_layer.projection.out_features, size)
        self.second_layer = GraphAttention(size, 1, 1 + config.filters)

    @cached_property
    def _latest_edges(self) -> list[np.ndarray]:
        """By side, the latest training reviews of each node, shape (nodes, M). A target is never a second hop."""
        data, edges = self._context.data, []
        for groups, ids in ((data.reviews_by_user, data.user_ids), (data.reviews_by_item, data.item_ids)):
            nodes, no_targets = np.arange(len(ids)), np.full(len(ids), PADDING_INDEX)
            rule, count = data.visibility.get_input_mask, self._config.neighbor_count
            edges.append(groups.select_latest(nodes, no_targets, rule, count, before_target=False))
        return edges

    def _encode_sequence(self, inputs: ModelInputs, side: int, review_indices: np.ndarray, vectors: Tensor) -> Tensor:
        to_device = self._context.to_device
        time_gaps, is_earlier = _compute_time_gaps(self._context.data, inputs, review_indices)
        order = to_device(get_compaction_indices(torch.from_numpy(is_earlier)))
        tensors = vectors, to_device(time_gaps), to_device(is_earlier)
        return self.sequence_views[side](*(gather_positions(tensor, order) for tensor in tensors))

    def _collate_edge_ratings(self, review_indices: np.ndarray) -> Tensor:
        return self._context.to_device(normalize_ratings(self._context.data, review_indices)[..., None])

    def _apply_first_layer(self, side: int, nodes: Tensor, review_indices: np.ndarray) -> Tensor:
        """Return the input (n, size) of the second layer, for `nodes` (n,) of `side` with edges `review_indices`."""
        context, layer = self._context, self.first_layer
        neighbor_indices = context.to_device(get_counterpart_indices(context.data, review_indices, side))
        neighbors = self.node_embeddings[1 - side](neighbor_indices)
        states = layer(
            layer.projection(self.node_embeddings[side](nodes)),
            layer.projection(neighbors),
            self._collate_edge_ratings(review_indices),
            context.to_device(review_indices >= 0),
        )
        return self.second_layer.projection(self.head_projection(functional.elu(states)))

    def _encode_graph(self, inputs: ModelInputs, side: int, review_indices: np.ndarray, vectors: Tensor) -> Tensor:
        """The edges of the first hop are the input reviews. Those of the second hop have only a rating."""
        context = self._context
        neighbor_indices = get_counterpart_indices(context.data, review_indices, side)
        distinct_indices, inverse = np.unique(neighbor_indices, return_inverse=True)
        second_hop = self._latest_edges[1 - side][distinct_indices]
        second_hop[distinct_indices < 0] = PADDING_INDEX
        distinct_states = self._apply_first_layer(1 - side, context.to_device(distinct_indices), second_hop)
        neighbors = functional.embedding(context.to_device(inverse.reshape(neighbor_indices.shape)), distinct_states)
        nodes = self._apply_first_layer(side, collate_ids(context, inputs, side), review_indices)
        edges = torch.cat([self._collate_edge_ratings(review_indices), vectors], dim=2)
        return self.second_layer(nodes, neighbors, edges, context.to_device(review_indices >= 0))

    def encode_tower(self, inputs: ModelInputs, side: int, word_vectors: Tensor) -> TowerOutput:
        reviews = ReviewDocuments(inputs.corpus, inputs.sentence_indices[:, side])
        review_vectors, weights = self.set_views[side](reviews, word_vectors)
        sequence_view = self._encode_sequence(inputs, side, reviews.review_indices, review_vectors)
        set_view = pool_vectors(weights, review_vectors)
        graph_view = self._encode_graph(inputs, side, reviews.review_indices, review_vectors)
        views = torch.cat([set_view, sequence_view, graph_view], dim=1)
        vectors = torch.cat([self.compute_factors(inputs, side, views), views], dim=1)
        return TowerOutput(vectors, reviews.distribute_attention(weights))

    def compute_penalty(self, user_vectors: Tensor, item_vectors: Tensor) -> Tensor | float:
        """Penalize the covariance between each two views of a side."""
        config = self._config
        widths = [config.factors, config.filters, config.embedding_size, config.embedding_size]
        penalty: Tensor | float = 0.0
        for vectors in (user_vectors, item_vectors):
            _, *views = (vectors - vectors.mean(0)).split(widths, 1)
            for first, second in combinations(views, 2):
                penalty = penalty + (first.T @ second / len(first)).square().sum() / 2
        return config.decorrelation * penalty


class SSG(TwoTowerModel):
    config_type = SsgConfig
    config: SsgConfig

    def __init__(self, config: SsgConfig, context: RunContext) -> None:
        super().__init__(config, context, input_groups=("ids", "text"), has_attention=True)

    def build_network(self) -> SsgNetwork:
        return SsgNetwork(self.config, self.context)
