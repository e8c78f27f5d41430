"""Eq. 9 of HNNER: from the pretrained encoder's vectors to one vector for each sentence, or for each review.

Shapes: B pairs, T sentence slots a pair, U distinct sentences in the batch, N words in those sentences,
W the maximum number of words in a sentence, d the width.
"""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

LEXICON_SCALE = 4.0  # brings the lexicon weight of a strongly polar word to about 1


@dataclass(frozen=True, kw_only=True)
class WordBatch:
    """The words of a batch's distinct sentences, concatenated with no padding.

    Exactly one of `encoder_vectors` and `word_states` is set.
    """

    encoder_vectors: Tensor | None = None  # (N, input_size), while the WordEncoder is trained
    word_states: Tensor | None = None  # (N, 1 + state_size), stored results of `compute_word_states`
    lexicon_weights: Tensor  # (N,)
    word_sentences: Tensor  # (N,): each word's sentence, in range(U)
    word_positions: Tensor  # (N,): its position in that sentence
    slot_sentences: Tensor  # (B, T): each slot's sentence; a padding slot has a sentence of no words
    first_slots: Tensor  # (U,): each sentence's first slot, in range(B * T)


@dataclass(frozen=True)
class ReviewBatch:
    """One [CLS] vector for each of R reviews, which occupies the slot of the review's first sentence."""

    encoder_vectors: Tensor  # (R, encoder width), in the order of their slots
    slot_mask: Tensor  # (B, T), with R True values


@dataclass(frozen=True)
class EncodedText:
    vectors: Tensor  # (B, T, d)
    lexicon_score: Tensor  # (B, 1): the lexicon's estimate of the rating's residual after the biases
    word_attention: Tensor | None = None  # (B, T, W), only with a word gate


class WordEncoder(nn.Module):
    """Attention pooling over each sentence's words."""

    def __init__(self, *, input_size: int, hidden_size: int, state_size: int, output_size: int) -> None:
        super().__init__()
        self.input_mean = nn.Buffer(torch.zeros(input_size))
        self.input_std = nn.Buffer(torch.ones(()))
        self.hidden = nn.Linear(input_size, hidden_size)
        self.state_projection = nn.Linear(hidden_size, 1 + state_size)
        self.lexicon_attention_weight = nn.Parameter(torch.tensor(2.0))
        self.sentence_projection = nn.Linear(state_size + 2, output_size)

    def fit_standardization(self, encoder_vectors: Tensor) -> None:
        """Set the input mean and the scalar standard deviation from a sample, shape (N, input_size)."""
        mean = encoder_vectors.mean(0)
        self.input_mean.copy_(mean)
        self.input_std.fill_(float((encoder_vectors - mean).square().mean().sqrt()) or 1.0)

    def compute_word_states(self, encoder_vectors: Tensor) -> Tensor:
        """Return each word's attention logit and then its state, (N, 1 + state_size), from (N, input_size)."""
        weight = self.hidden.weight / self.input_std  # standardizing the weights saves two passes over the vectors
        hidden = functional.linear(encoder_vectors, weight, self.hidden.bias - weight @ self.input_mean)
        return self.state_projection(functional.gelu(hidden))

    def forward(self, batch: WordBatch, word_gate: Tensor | None = None) -> EncodedText:
        """Pool each distinct sentence once. `word_gate` is as in `Recommender.score_batch`."""
        states = batch.word_states
        if states is None:
            assert batch.encoder_vectors is not None
            states = self.compute_word_states(batch.encoder_vectors)
        lexicon_weights = batch.lexicon_weights * LEXICON_SCALE
        sentences, positions, slots = batch.word_sentences, batch.word_positions, batch.slot_sentences
        sentence_count = len(batch.first_slots)
        if word_gate is None:
            gate = torch.ones_like(lexicon_weights)
        else:
            gate = word_gate.flatten(0, 2)[batch.first_slots][sentences, positions]

        # A softmax within each sentence. One index_add sums its denominator and all that is pooled.
        logits = states[:, 0] + self.lexicon_attention_weight * lexicon_weights.abs().log1p()
        exp_logits = logits.clamp(-30, 30).exp() * gate
        terms = [exp_logits, lexicon_weights * gate, gate, exp_logits * lexicon_weights]
        terms += (exp_logits * states[:, 1:].T).unbind()
        sums = states.new_zeros(len(terms), sentence_count).index_add(1, sentences, torch.stack(terms)).T
        denominators, lexicon_sums, word_counts, weighted_states = sums.tensor_split([1, 2, 3], dim=1)
        denominators = denominators.clamp(min=1e-18)
        features = torch.cat([weighted_states / denominators, lexicon_sums / (word_counts + 1).sqrt()], dim=1)
        sentence_vectors = self.sentence_projection(features)

        pair_lexicon_sums = functional.embedding(slots, lexicon_sums).sum(1)
        lexicon_score = pair_lexicon_sums / (functional.embedding(slots, word_counts).sum(1) + 1).sqrt()
        word_attention = None
        if word_gate is not None:
            weights = exp_logits / denominators[sentences, 0]
            padded = word_gate.new_zeros(sentence_count, word_gate.shape[-1])
            word_attention = padded.index_put((sentences, positions), weights)[slots]
        return EncodedText(functional.embedding(slots, sentence_vectors), lexicon_score / LEXICON_SCALE, word_attention)


class ReviewEncoder(nn.Module):
    """The paper's form: a projection of each review's [CLS] vector."""

    def __init__(self, output_size: int) -> None:
        super().__init__()
        self.projection = nn.LazyLinear(output_size)  # the encoder's width is unknown until it has run

    def forward(self, batch: ReviewBatch, word_gate: Tensor | None = None) -> EncodedText:
        projected = self.projection(batch.encoder_vectors)
        vectors = projected.new_zeros(*batch.slot_mask.shape, projected.shape[1])
        vectors = vectors.masked_scatter(batch.slot_mask[..., None], projected)
        return EncodedText(vectors, projected.new_zeros(len(vectors), 1))


TextEncoder = WordEncoder | ReviewEncoder
