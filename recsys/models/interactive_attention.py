"""DLUR's text factors (its section 3.2): word and sentence transformers with interactive attention. Tensors only.

With no transformer layers, they are the text factors of APSE and PRL. Equation numbers are the DLUR paper's.

Documents are matched in groups: each of a group's A users with each of its N items.
Shapes: G groups, S sentences a document, W words a sentence, U distinct sentences, V vocabulary entries, d the width.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn import functional

from recsys.nn.attention import Transformer
from recsys.nn.layers import EMBEDDING_STD, Dropout
from recsys.nn.masking import apply_gate, masked_softmax, normalize_l1, pool_vectors
from recsys.text.segmentation import MAX_SENTENCE_WORDS

MAX_MATCH_VALUES = 1_000_000  # elements of word states in memory at once during re-ranking


@dataclass(frozen=True, kw_only=True)
class DocumentBatch:
    """Documents as indices into their distinct sentences. A padding slot has a sentence of no words."""

    word_indices: Tensor  # (U, W), into the vocabulary
    word_mask: Tensor  # (U, W); True keeps a word
    length_buckets: list[tuple[Tensor, int]]  # sentences of similar length, and their maximum length
    user_sentences: Tensor  # (G, A, S), in range(U)
    item_sentences: Tensor  # (G, N, S), in range(U)
    attention_prior: Tensor | None = None  # (G, N, S), added to the attention logits of the items' sentences


@dataclass(frozen=True)
class WordBags:
    """The words of documents, concatenated."""

    word_indices: Tensor  # (words,), into the vocabulary
    offsets: Tensor  # (...): the start of each document


@dataclass(frozen=True)
class WordStates:
    """The word transformer's output, which does not depend on the pair."""

    states: Tensor  # (U, W, d)
    prior: Tensor  # (U, W): each word's weight before attention; zero on padding

    def gather_sentences(self, sentences: Tensor) -> tuple[Tensor, Tensor]:
        """Return the states (..., W, d) and the prior (..., W) of `sentences` (...)."""
        return self.states.index_select(0, sentences.flatten()).unflatten(0, sentences.shape), self.prior[sentences]


@dataclass(frozen=True, kw_only=True)
class TextMatch:
    factors: Tensor  # (G, A, N, 2, d): the user's and the item's text factor
    sentence_attention: Tensor  # (G, A, N, 2, S)
    word_attention: tuple[Tensor, Tensor]  # (G, A, N, S, W), of the user and of the item
    interaction: Tensor  # (G, A, N, S, S)

    @property
    def score(self) -> Tensor:
        """The scaled dot product of the two factors, shape (G, A, N)."""
        return (self.factors.select(3, 0) * self.factors.select(3, 1)).sum(-1) / self.factors.shape[-1] ** 0.5


class InteractiveAttention(nn.Module):
    """Eqs. 7 and 8: attention logits from the affinity of each position with the other document."""

    def __init__(self, size: int) -> None:
        super().__init__()
        self.matrix = nn.Parameter(torch.eye(size))  # A_w
        self.log_temperature = nn.Parameter(torch.tensor(1.5))

    def _project_user(self, user: Tensor) -> Tensor:
        return user @ self.matrix / len(self.matrix)

    def score_pairwise(
        self, user: Tensor, user_weights: Tensor, item: Tensor, item_weights: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Compare every position of the user's document with every position of the item's.

        Args:
            user: States, shape (..., P, d).
            user_weights: A mask or non-negative weights, shape (..., P).
            item: States, shape (..., Q, d).
            item_weights: Shape (..., Q).

        Returns:
            The user's logits (..., P), the item's logits (..., Q), and the affinity matrix (..., P, Q).
        """
        affinity = torch.tanh(self._project_user(user) @ item.mT)  # Eq. 7
        scale = self.log_temperature.exp()
        user_logits = pool_vectors(normalize_l1(item_weights), affinity.mT)  # Eq. 8
        item_logits = pool_vectors(normalize_l1(user_weights), affinity)
        return scale * user_logits, scale * item_logits, affinity

    def score_against_mean(
        self, user: Tensor, user_weights: Tensor, item: Tensor, item_weights: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Take the mean of Eq. 8 inside the tanh, so that the cost is linear in the positions and not quadratic.

        Args:
            user: States, shape (G, A, P, d), with `user_weights` (G, A, P).
            item: States, shape (G, N, Q, d), with `item_weights` (G, N, Q).

        Returns:
            The user's logits (G, A, N, P) and the item's logits (G, A, N, Q).
        """
        user_mean = pool_vectors(normalize_l1(user_weights), user)
        item_mean = pool_vectors(normalize_l1(item_weights), item)
        user_affinity = (item_mean @ self.matrix.T / len(self.matrix))[:, None] @ user.mT
        item_affinity = (self._project_user(user_mean)[:, None] @ item.mT).transpose(1, 2)
        scale = self.log_temperature.exp()
        return scale * torch.tanh(user_affinity), scale * torch.tanh(item_affinity)


class TextFactors(nn.Module):
    """Eqs. 4 to 13 and 21. `word_prior` (V,) is each vocabulary entry's weight before attention."""

    def __init__(
        self,
        *,
        word_prior: Tensor,
        word_size: int,
        size: int,
        layer_count: int,
        head_count: int,
        hidden_size: int,
        dropout: float,
        word_interaction: Literal["mean", "pairs"],
    ) -> None:
        super().__init__()
        self.word_interaction = word_interaction
        self.word_prior = nn.Buffer(word_prior, persistent=False)
        self.projection = nn.Linear(word_size, size)
        self.position_embeddings = nn.Parameter(EMBEDDING_STD * torch.randn(MAX_SENTENCE_WORDS, size))
        # Only sentences have dropout: on a CPU, sampling it for every word costs more than the layer.
        self.word_transformer = Transformer(layer_count, size, head_count, hidden_size, 0.0)
        self.word_attention = InteractiveAttention(size)
        self.sentence_norm = nn.LayerNorm(size)
        self.dropout = Dropout(dropout)
        self.sentence_transformer = Transformer(layer_count, size, head_count, hidden_size, 0.0)
        self.sentence_attention = InteractiveAttention(size)
        self.output = nn.Linear(size, size)

    def encode_words(self, word_vectors: Tensor, batch: DocumentBatch) -> WordStates:
        """Eqs. 4 to 6, within each distinct sentence. `word_vectors` has shape (V, word_size)."""
        prior = self.word_prior[batch.word_indices] * batch.word_mask
        if not self.word_transformer:
            return WordStates(functional.embedding(batch.word_indices, self.projection(word_vectors)), prior)
        states = self.position_embeddings.new_zeros(*batch.word_mask.shape, self.position_embeddings.shape[1])
        for sentences, length in batch.length_buckets:
            embeddings = self.projection(functional.embedding(batch.word_indices[sentences, :length], word_vectors))
            embeddings = embeddings + self.position_embeddings[:length]
            states[sentences, :length] = self.word_transformer(embeddings, batch.word_mask[sentences, :length])
        return WordStates(states, prior)

    def _score_words(self, *word_tensors: Tensor) -> tuple[Tensor, Tensor]:
        """Eqs. 7 and 8. From the states and the prior of each side, return two sets of logits (G, A, N, S * W)."""
        user, user_prior, item, item_prior = (tensor.flatten(2, 3) for tensor in word_tensors)
        if self.word_interaction == "mean":
            return self.word_attention.score_against_mean(user, user_prior, item, item_prior)
        user_logits, item_logits, _ = self.word_attention.score_pairwise(
            user[:, :, None], user_prior[:, :, None], item[:, None], item_prior[:, None]
        )
        return user_logits, item_logits

    def _pool_words(self, states: Tensor, prior: Tensor, logits: Tensor, gate: Tensor | None) -> tuple[Tensor, Tensor]:
        """Eqs. 9 to 12, for X documents of a group that are each matched with Y others.

        Args:
            states: Shape (G, X, S, W, d), with `prior` (G, X, S, W).
            logits: Shape (G, X, Y, S * W).
            gate: Shape (S, W).

        Returns:
            The sentence vectors (G, X, Y, S, d) and the word attention (G, X, Y, S, W).
        """
        logits = logits.unflatten(-1, prior.shape[-2:]) + prior.clamp(min=1e-9).log()[:, :, None]
        weights = apply_gate(masked_softmax(logits, prior[:, :, None] > 0), gate)
        return self.sentence_norm(weights.transpose(2, 3) @ states).transpose(2, 3), weights

    def _match_groups(
        self, words: WordStates, batch: DocumentBatch, groups: slice, word_gate: Tensor | None = None
    ) -> TextMatch:
        user_words, user_prior = words.gather_sentences(batch.user_sentences[groups])
        item_words, item_prior = words.gather_sentences(batch.item_sentences[groups])
        user_logits, item_logits = self._score_words(user_words, user_prior, item_words, item_prior)
        user_gate, item_gate = (None, None) if word_gate is None else word_gate[0, ..., : user_words.shape[-2]]
        user, user_word_attention = self._pool_words(user_words, user_prior, user_logits, user_gate)
        item, item_word_attention = self._pool_words(item_words, item_prior, item_logits.transpose(1, 2), item_gate)

        # From here on, every state belongs to one pair: (G, A, N, side, S, d).
        states = torch.stack([user, item.transpose(1, 2)], dim=3)
        first_word_priors = torch.broadcast_tensors(user_prior[:, :, None, :, 0], item_prior[:, None, :, :, 0])
        mask = torch.stack(first_word_priors, dim=3).bool()
        states = self.sentence_transformer(self.dropout(states.flatten(0, 3)), mask.flatten(0, 3)).view(states.shape)
        (user, item), (user_mask, item_mask) = states.unbind(3), mask.unbind(3)
        user_logits, item_logits, interaction = self.sentence_attention.score_pairwise(user, user_mask, item, item_mask)
        if batch.attention_prior is not None:
            item_logits = item_logits + batch.attention_prior[groups, None]
        weights = masked_softmax(torch.stack([user_logits, item_logits], dim=3), mask)  # Eq. 21
        return TextMatch(
            factors=self.output(pool_vectors(weights, states)) * mask.any(-1, keepdim=True),  # Eq. 13
            sentence_attention=weights,
            word_attention=(user_word_attention, item_word_attention.transpose(1, 2)),
            interaction=interaction,
        )

    def forward(self, word_vectors: Tensor, batch: DocumentBatch, word_gate: Tensor | None = None) -> TextMatch:
        """Match all groups at once. `word_gate` is as in `Recommender.score_batch`."""
        return self._match_groups(self.encode_words(word_vectors, batch), batch, slice(None), word_gate)

    def iterate_matches(self, word_vectors: Tensor, batch: DocumentBatch) -> Iterator[tuple[slice, TextMatch]]:
        """Yield slices of the groups with their part of `forward`, within the memory limit MAX_MATCH_VALUES."""
        words = self.encode_words(word_vectors, batch)
        chunk_size = max(1, MAX_MATCH_VALUES // (batch.item_sentences[0].numel() * words.states[0].numel()))
        for start in range(0, len(batch.user_sentences), chunk_size):
            groups = slice(start, start + chunk_size)
            yield groups, self._match_groups(words, batch, groups)


def compute_mean_vectors(word_vectors: Tensor, bags: WordBags, word_prior: Tensor | None = None) -> Tensor:
    """Return each document's mean word vector, shape (documents, word_size); zero for an empty document.

    Args:
        word_vectors: Shape (V, word_size).
        word_prior: Each vocabulary entry's weight in the mean, shape (V,).
    """
    words, offsets = bags.word_indices, bags.offsets.flatten()
    weights = word_vectors.new_ones(len(words)) if word_prior is None else word_prior[words]
    vector_sums, weight_sums = (
        functional.embedding_bag(words, table, offsets, mode="sum", per_sample_weights=weights)
        for table in (word_vectors, word_vectors.new_ones(len(word_vectors), 1))
    )
    return vector_sums / weight_sums.clamp(min=1e-9)


def normalize_rms(vectors: Tensor) -> Tensor:
    """Scale each row of `vectors` (B, d) to a root mean square of 1. A zero row stays zero."""
    return functional.normalize(vectors) * vectors.shape[1] ** 0.5


class MeanTextFactors(nn.Module):
    """Text factors with no attention: a projection of each document's mean word vector."""

    def __init__(self, word_size: int, size: int, dropout: float) -> None:
        super().__init__()
        self.dropout = Dropout(dropout)
        self.output = nn.Linear(word_size, size, bias=False)

    def _encode_documents(self, word_vectors: Tensor, bags: WordBags) -> Tensor:
        means = normalize_rms(compute_mean_vectors(word_vectors, bags))
        return self.output(self.dropout(means)).unflatten(0, bags.offsets.shape)

    def forward(self, word_vectors: Tensor, user_bags: WordBags, item_bags: WordBags) -> Tensor:
        """Return the scores (G, A, N) of the documents of (G, A) users and (G, N) items."""
        user_factors = self._encode_documents(word_vectors, user_bags)
        item_factors = self._encode_documents(word_vectors, item_bags)
        return user_factors @ item_factors.mT / self.output.out_features**0.5
