"""The network of DLUR. Equation and section numbers are the paper's.

Eq. 19 is a dot product of concatenated vectors, and so a sum. `forward` computes the terms that are cheap for the
whole catalogue, which retrieve the candidates. `text_factors` (section 3.2, in interactive_attention.py) depends on
the pair, and its score times `text_weight` re-ranks them.

Shapes: B users, L history items with the latest first, N items to score, F rating factors, I implicit factors,
d = `embedding_size`.
"""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

from recsys.models.dlur.config import DlurConfig
from recsys.models.interactive_attention import MeanTextFactors, TextFactors
from recsys.nn.attention import Transformer
from recsys.nn.layers import EMBEDDING_STD, Dropout
from recsys.nn.masking import normalize_l1, pool_vectors

IMPLICIT_DECAY_RATES = (0.95, 0.5)  # per history item, in each of the averages of the implicit factors
SIGNAL_SCALE = 3  # of the co-occurrence counts and of the implicit affinity


@dataclass(frozen=True, kw_only=True)
class DlurSizes:
    item_count: int
    vocabulary_size: int
    time_gap_bucket_count: int
    cooccurrence_view_count: int


@dataclass(frozen=True)
class SparseCounts:
    """The non-zero entries of a (B, N) matrix."""

    coordinates: tuple[Tensor, ...]
    values: Tensor


@dataclass(frozen=True)
class FoldFactors:
    """The item factors for some users of a batch."""

    batch_indices: Tensor  # (b,)
    item_factors: Tensor  # (N, F + I)


@dataclass(frozen=True, kw_only=True)
class DlurBatch:
    history_item_indices: Tensor  # (B, L), padded at the end only
    history_mask: Tensor  # (B, L); True keeps an item
    history_ratings: Tensor  # (B, L, 1), normalized
    history_factors: Tensor  # (B, L, F): rows of Q, zero on padding
    history_implicit_factors: Tensor  # (B, L, I)
    time_gap_buckets: Tensor | None = None  # (B, L)
    use_ids: Tensor  # (B, 1); False masks the user's factors, the item bias and the popularity
    use_sequence: Tensor  # (B, 1); False masks the sequence
    item_indices: Tensor | None = None  # (N,); None for the whole catalogue
    fold_factors: list[FoldFactors]  # each user is in exactly one
    popularity: Tensor  # (B, N)
    cooccurrence: Tensor | list[SparseCounts] | None = None  # (views, B, N), or sparse for each view
    lexical_match: Tensor | None = None  # (B, N)


class SequenceEncoder(nn.Module):
    """Section 3.3: a transformer over the user's items."""

    def __init__(self, config: DlurConfig, content_size: int) -> None:
        super().__init__()
        size = config.embedding_size
        self.projection = nn.Linear(content_size, size, bias=False)
        self.position_embeddings = nn.Parameter(EMBEDDING_STD * torch.randn(config.max_sequence_length, size))
        self.norm = nn.LayerNorm(size)
        self.dropout = Dropout(config.dropout)
        self.transformer = Transformer(config.layers, size, config.heads, config.expansion * size, config.dropout)

    def forward(self, content: Tensor, embeddings: Tensor | float, padding_mask: Tensor) -> tuple[Tensor, Tensor]:
        """Return C_s (B, d) and its attention (B, L), for `content` (B, L, content_size), `embeddings` (B, L, d)."""
        positions = self.position_embeddings[: padding_mask.shape[1]]
        states = self.projection(content) * EMBEDDING_STD + embeddings + positions
        return self.transformer.encode_latest(self.dropout(self.norm(states)), padding_mask)  # Eqs. 15 to 17


class SignalWeights(nn.Module):
    """The weights of the terms that are added to the paper's score."""

    def __init__(self, config: DlurConfig, view_count: int) -> None:
        super().__init__()
        self.cooccurrence = nn.Parameter(torch.full((view_count,), 0.5))
        self.cooccurrence_scales = nn.Parameter(torch.zeros(view_count))  # logarithms
        self.popularity = nn.Parameter(torch.tensor(0.3 if config.cooccurrence else 0.0))
        self.implicit_affinity = nn.Parameter(torch.full((len(IMPLICIT_DECAY_RATES),), 0.5))
        self.lexical_match = nn.Parameter(torch.tensor(0.7))

    def score_cooccurrence(self, counts: Tensor, view_index: int | tuple[slice, None, None]) -> Tensor:
        """Return the scores of `counts`, in their shape. `view_index` selects the views' weights to broadcast."""
        scaled_counts = counts * SIGNAL_SCALE * self.cooccurrence_scales.exp()[view_index]
        return self.cooccurrence[view_index] * scaled_counts.log1p()


def _build_text_factors(config: DlurConfig, word_prior: Tensor) -> TextFactors | MeanTextFactors | None:
    if config.text == "none":
        return None
    if config.text == "mean":
        return MeanTextFactors(config.word_size, config.text_size, config.text_dropout)
    return TextFactors(
        word_prior=word_prior,
        word_size=config.word_size,
        size=config.text_size,
        layer_count=config.layers,
        head_count=config.heads,
        hidden_size=config.expansion * config.text_size,
        dropout=config.text_dropout,
        word_interaction=config.word_interaction,
    )


class DlurNetwork(nn.Module):
    """The buffers are fitted before training, and stay frozen.

    Args:
        word_prior: Each word's weight before attention, shape (vocabulary_size,). By default, all are 1.
    """

    def __init__(self, config: DlurConfig, sizes: DlurSizes, word_prior: Tensor | None = None) -> None:
        super().__init__()
        self.config = config
        size, item_count, has_text = config.embedding_size, sizes.item_count, config.text != "none"
        content_size = config.word_size if has_text and config.sequence_input == "content" else 0
        implicit_size = config.implicit_factors if config.use_sequence else 0
        self.item_factors = nn.Buffer(torch.zeros(item_count, config.factors))  # Q
        self.implicit_factors = nn.Buffer(torch.zeros(item_count, implicit_size))
        self.item_text_vectors = nn.Buffer(torch.zeros(item_count, content_size))
        self.word_vectors = nn.Buffer(torch.zeros(sizes.vocabulary_size if has_text else 0, config.word_size))  # Eq. 3
        self.text_weight = nn.Buffer(torch.tensor(1.0))  # selected on the validation set

        self.item_embeddings = nn.Parameter(EMBEDDING_STD * torch.randn(item_count, size))
        self.item_bias = nn.Parameter(torch.zeros(1, item_count))  # a matrix, so that weight decay applies to it
        self.time_gap_embeddings = nn.Parameter(torch.zeros(sizes.time_gap_bucket_count, size))
        self.user_projection = nn.Linear(config.factors, size, bias=False)
        self.item_projection = nn.Linear(config.factors, size, bias=False)
        self.sequence_encoder = None
        if config.use_sequence:
            self.sequence_encoder = SequenceEncoder(config, 1 + config.factors + content_size)
            rates = torch.tensor(IMPLICIT_DECAY_RATES, dtype=torch.float64)[:, None]
            self.decay_weights = nn.Buffer(
                (rates ** torch.arange(config.max_sequence_length)).float(), persistent=False
            )
        self.signal_weights = SignalWeights(config, sizes.cooccurrence_view_count)
        if word_prior is None:
            word_prior = torch.ones(sizes.vocabulary_size)
        self.text_factors = _build_text_factors(config, word_prior)

    def solve_user_factors(self, batch: DlurBatch) -> Tensor:
        """Eqs. 1 and 2, solved for P (B, F) with Q fixed. Only the history is used, which ends before the target."""
        factors = batch.history_factors
        penalty = self.config.factor_penalty * torch.eye(factors.shape[-1], device=factors.device)
        return torch.linalg.solve_ex(factors.mT @ factors + penalty, factors.mT @ batch.history_ratings).result[..., 0]

    def encode_sequence(self, batch: DlurBatch) -> tuple[Tensor, Tensor]:
        """Eqs. 15 to 17. Return C_s (B, d) and the attention over the history (B, L)."""
        assert self.sequence_encoder is not None
        items = batch.history_item_indices
        embeddings = functional.embedding(items, self.item_embeddings) if self.config.sequence_input == "ids" else 0.0
        if batch.time_gap_buckets is not None:
            embeddings = embeddings + functional.embedding(batch.time_gap_buckets, self.time_gap_embeddings)
        content = torch.cat([batch.history_ratings, batch.history_factors, self.item_text_vectors[items]], dim=-1)
        return self.sequence_encoder(content, embeddings, batch.history_mask)

    def pool_implicit_factors(self, batch: DlurBatch) -> Tensor:
        """Not in the paper. Return a weighted sum of recency-weighted means of the history's factors, (B, I)."""
        mask = batch.history_mask
        mean_weights = normalize_l1(self.decay_weights[:, : mask.shape[1]] * mask[:, None])
        weights = SIGNAL_SCALE * self.signal_weights.implicit_affinity @ mean_weights
        return pool_vectors(weights, batch.history_implicit_factors)

    def score_items(self, batch: DlurBatch, user_vectors: Tensor, implicit_vectors: Tensor) -> Tensor:
        """Eq. 19 without its text term. Return (B, N), for `user_vectors` (B, d) and `implicit_vectors` (B, I)."""
        weights = self.signal_weights
        popularity_scores = weights.popularity * batch.popularity
        item_embeddings: Tensor = self.item_embeddings
        item_bias: Tensor = self.item_bias
        if batch.item_indices is not None:
            item_embeddings = functional.embedding(batch.item_indices, item_embeddings)
            item_bias = item_bias[:, batch.item_indices]
        scores = user_vectors @ item_embeddings.T + (item_bias + popularity_scores) * batch.use_ids

        if isinstance(batch.cooccurrence, Tensor):
            scores += weights.score_cooccurrence(batch.cooccurrence, (slice(None), None, None)).sum(0)
        elif batch.cooccurrence is not None:
            for view, counts in enumerate(batch.cooccurrence):
                scores.index_put_(counts.coordinates, weights.score_cooccurrence(counts.values, view), accumulate=True)

        # The user is projected to the factors' space, which is cheaper than projecting every item's factors.
        factor_queries = user_vectors @ self.item_projection.weight / user_vectors.shape[1] ** 0.5
        factor_queries = torch.cat([factor_queries, implicit_vectors], dim=1)
        for fold in batch.fold_factors:
            scores = scores.index_add(0, fold.batch_indices, factor_queries[fold.batch_indices] @ fold.item_factors.T)

        if batch.lexical_match is not None:
            scores = scores + weights.lexical_match * batch.lexical_match
        return scores

    def forward(self, batch: DlurBatch) -> tuple[Tensor, Tensor | None]:
        """Return the retrieval scores (B, N), and the attention over the history (B, L) if there is a sequence."""
        user_vectors = self.user_projection(self.solve_user_factors(batch)) * batch.use_ids  # Eq. 14
        if self.sequence_encoder is None:
            return self.score_items(batch, user_vectors, user_vectors.new_zeros(len(user_vectors), 0)), None
        sequence_vectors, history_attention = self.encode_sequence(batch)
        user_vectors = user_vectors + sequence_vectors * batch.use_sequence  # Eq. 18
        implicit_vectors = self.pool_implicit_factors(batch) * batch.use_sequence
        return self.score_items(batch, user_vectors, implicit_vectors), history_attention  # Eq. 19
