"""The network of HNNER, for one rating mode. Equation and section numbers are the paper's.

Shapes: B pairs, K topics, T sentence slots, L slots after compaction, d = `embedding_size`.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import cast

import torch
from torch import Tensor, nn

from recsys.core.device import to_device
from recsys.models.hnner.config import HnnerConfig
from recsys.models.hnner.text_encoders import (
    EncodedText,
    ReviewBatch,
    ReviewEncoder,
    TextEncoder,
    WordBatch,
    WordEncoder,
)
from recsys.nn.attention import Attention
from recsys.nn.layers import GRU, Dropout, IdEmbedding, build_feed_forward, build_mlp
from recsys.nn.masking import gather_positions, normalize_l1, pool_vectors, scatter_to_padded

WORD_HIDDEN_SIZE = 32
# A history has many times the words of one review and predicts far less, so its word encoder is smaller.
HISTORY_COMPONENT_COUNT = 16  # principal components of the encoder's vectors
HISTORY_HIDDEN_SIZE = 16
HISTORY_STATE_SIZE = 2
SOURCE_FEATURE_COUNT = 3
CLOSED_FORM_FEATURE_COUNT = 3  # the user bias, the item bias and the lexicon score

SIMPLE_FUSIONS: dict[str, Callable[[Tensor], Tensor]] = {  # Table 6; each takes (B, branches, d)
    "concatenation": lambda vectors: vectors.flatten(1),
    "add": lambda vectors: vectors.sum(1),
    "average": lambda vectors: vectors.mean(1),
    "product": lambda vectors: vectors[:, 0] * vectors[:, 1],
}


@dataclass(frozen=True, kw_only=True)
class HnnerBatch:
    user_indices: Tensor  # (B,); -1 for an unknown or masked id
    item_indices: Tensor  # (B,), likewise
    biases: Tensor  # (B, 2): the user's and the item's, in rating units
    topic_distributions: Tensor  # (B, K)
    text: WordBatch | ReviewBatch | None  # None if the network has no text encoder, and then T = 1
    compaction_indices: Tensor  # (B, L): the slots that hold text, first
    text_lengths: Tensor  # (B,): the number of those slots; on the host, for the GRU
    source_features: Tensor | None = None  # (B, T, 3), in history-only mode: a sentence's side and its review's rating


@dataclass(frozen=True, kw_only=True)
class HnnerOutput:
    normalized_rating: Tensor  # (B,): the difference from the mean rating, in rating units
    sentence_attention: Tensor  # (B, T)
    word_attention: Tensor | None  # (B, T, words), only with a word gate
    co_attention: Tensor | None  # (B, K, T), from topics to sentences; K is 1 if the encoding unit is the review


class FeatureExtraction(nn.Module):
    """Section 4.2: the explicit (topic) branch, the implicit (encoder) branch, and their fusion.

    Only the layers that `config` uses are created.
    """

    def __init__(self, config: HnnerConfig, topic_count: int) -> None:
        super().__init__()
        size = config.embedding_size
        self.is_word_level = config.encoding_unit == "word"
        self.branches = ("explicit", "implicit") if config.branches == "both" else (config.branches,)
        self.fusion = config.fusion if config.branches == "both" else "concatenation"
        self.output_size = size * {"co-attention": 3, "concatenation": len(self.branches)}.get(self.fusion, 1)
        if "explicit" in self.branches:
            self.topic_vectors = nn.Parameter(torch.randn(2, topic_count, size))
            self.explicit = build_mlp(size, size, dropout=config.dropout)
        if "implicit" in self.branches:
            self.gru = GRU(size, size, bidirectional=True)
        self.self_attention = nn.ModuleDict()
        if config.self_attention:
            self.self_attention.update({branch: Attention(size, config.heads) for branch in self.branches})
        if self.fusion == "co-attention":
            self.co_attention = nn.ModuleList(Attention(size, config.heads) for _ in range(2))
            self.feed_forward = nn.ModuleList(build_feed_forward(size, size) for _ in range(2))
            self.norm = nn.ModuleList(nn.LayerNorm(size) for _ in range(2))

    @property
    def has_sentence_attention(self) -> bool:
        return "implicit" in self.self_attention or self.fusion == "co-attention"

    def embed_topics(self, topic_distributions: Tensor) -> tuple[Tensor, Tensor]:
        """Eq. 6. Return the explicit states (B, K, d) and their weights (B, K). K is 1 at the review level."""
        offsets, slopes = self.topic_vectors
        if self.is_word_level:  # one token for each topic, so that co-attention can relate topics to sentences
            return self.explicit(offsets + topic_distributions[..., None] * slopes), topic_distributions
        return self.explicit(topic_distributions @ slopes)[:, None], topic_distributions.sum(1, keepdim=True)

    def encode_sentences(self, text: Tensor, text_lengths: Tensor) -> Tensor:
        """Eq. 10. Return the implicit states (B, L, d) of `text` (B, L, d)."""
        states = self.gru.encode_packed(text, text_lengths)
        # With the residual, a position still represents its sentence, and so does the attention that it receives.
        return states + text if self.is_word_level else states

    def pool_branch(self, branch: str, states: Tensor, weights: Tensor) -> tuple[Tensor, Tensor]:
        """Eqs. 7, 8 and 11. Return the pooled `states` (B, d), and the weight that each position receives."""
        if branch not in self.self_attention:
            return pool_vectors(weights, states), weights
        return cast(Attention, self.self_attention[branch]).attend_and_pool(states, weights > 0, weights)

    def forward(
        self, topic_distributions: Tensor, text: Tensor, text_lengths: Tensor
    ) -> tuple[Tensor, Tensor, Tensor | None]:
        """Extract the text features.

        Args:
            topic_distributions: Shape (B, K).
            text: Sentence vectors, shape (B, L, d), padded at the end only.
            text_lengths: Shape (B,), on the host.

        Returns:
            F_F (B, output_size), the attention that each sentence receives (B, L), and the co-attention (B, K, L).
        """
        padding_mask = to_device(torch.arange(text.shape[1]) < text_lengths[:, None], text.device)
        branch_vectors, sentence_weights = [], normalize_l1(padding_mask)
        if "explicit" in self.branches:
            explicit, topic_weights = self.embed_topics(topic_distributions)  # Eq. 6
            explicit_vector, _ = self.pool_branch("explicit", explicit, topic_weights)  # Eqs. 7, 8
            branch_vectors.append(explicit_vector)
        if "implicit" in self.branches:
            implicit = self.encode_sentences(text, text_lengths)  # Eq. 10
            implicit_vector, sentence_weights = self.pool_branch("implicit", implicit, sentence_weights)  # Eq. 11
            branch_vectors.append(implicit_vector)
        if self.fusion != "co-attention":
            return SIMPLE_FUSIONS[self.fusion](torch.stack(branch_vectors, dim=1)), sentence_weights, None

        explicit_context, co_attention = self.co_attention[0](explicit, implicit, padding_mask)  # Eqs. 12, 13
        implicit_context, _ = self.co_attention[1](implicit, explicit, topic_weights > 0)
        explicit_fused = self.norm[0](self.feed_forward[0](explicit_context) + explicit)  # Eq. 14
        implicit_fused = self.norm[1](self.feed_forward[1](implicit_context) + implicit)
        product = pool_vectors(topic_weights, explicit_fused) * pool_vectors(sentence_weights, implicit_fused)  # Eq. 15
        if not self.self_attention:  # then only the topics attend to the sentences
            sentence_weights = normalize_l1(pool_vectors(topic_weights, co_attention) + 1e-6 * padding_mask)
        return torch.cat([*branch_vectors, product], dim=1), sentence_weights, co_attention  # Eq. 16


def build_text_encoder(config: HnnerConfig, word_vector_size: int, *, is_history: bool) -> TextEncoder:
    """Return the layer of Eq. 9. `word_vector_size` is the width of the pretrained encoder's word vectors."""
    if config.encoding_unit == "review":
        return ReviewEncoder(config.embedding_size)
    return WordEncoder(
        input_size=HISTORY_COMPONENT_COUNT if is_history else word_vector_size,
        hidden_size=HISTORY_HIDDEN_SIZE if is_history else WORD_HIDDEN_SIZE,
        state_size=HISTORY_STATE_SIZE if is_history else config.word_state_size,
        output_size=config.embedding_size,
    )


class HnnerNetwork(nn.Module):
    """Id interaction, text features and rating prediction. With no `text_encoder`, the text is empty."""

    def __init__(
        self,
        config: HnnerConfig,
        text_encoder: TextEncoder | None,
        *,
        user_count: int,
        item_count: int,
        topic_count: int,
    ) -> None:
        super().__init__()
        size = config.embedding_size
        self.id_dropout, self.topic_dropout = config.id_dropout, config.topic_dropout
        self.user_embeddings = IdEmbedding(user_count, size)
        self.item_embeddings = IdEmbedding(item_count, size)
        self.interaction = build_mlp(2 * size, size, size // 2, dropout=config.dropout)
        self.text_encoder = text_encoder
        self.source_projection = nn.Linear(SOURCE_FEATURE_COUNT, size, bias=False)
        self.dropout = Dropout(config.dropout)
        self.feature_extraction = FeatureExtraction(config, topic_count)
        feature_count = size // 2 + self.feature_extraction.output_size + CLOSED_FORM_FEATURE_COUNT
        self.prediction = build_mlp(feature_count, size, size // 2, dropout=config.dropout)
        self.output = nn.Linear(size // 2, 1)
        self.skip_weights = nn.Parameter(torch.ones(CLOSED_FORM_FEATURE_COUNT))
        nn.init.zeros_(self.output.bias)
        if config.biases:
            nn.init.zeros_(self.output.weight)  # so that training starts from the closed-form prediction

    def _drop_rows(self, values: Tensor, probability: float, fill_value: int) -> Tensor:
        """In training, replace each row of `values` (B, ...) with `fill_value`, with the given `probability`."""
        if not self.training:
            return values
        keep_mask = torch.rand(len(values), device=values.device) >= probability
        return values.where(keep_mask if values.dim() == 1 else keep_mask[:, None], fill_value)

    def encode_ids(self, batch: HnnerBatch) -> Tensor:
        """Eqs. 2 to 4. Return the interaction of the user's and the item's embedding, shape (B, d / 2)."""
        users = self.user_embeddings(self._drop_rows(batch.user_indices, self.id_dropout, -1))  # Eq. 2
        items = self.item_embeddings(self._drop_rows(batch.item_indices, self.id_dropout, -1))
        return self.interaction(torch.cat([users, items], dim=1))  # Eqs. 3, 4

    def encode_text(self, batch: HnnerBatch, word_gate: Tensor | None) -> EncodedText:
        """Eq. 9."""
        if self.text_encoder is not None:
            return self.text_encoder(batch.text, word_gate)
        pair_count, size = len(batch.biases), self.user_embeddings.embedding_dim
        return EncodedText(batch.biases.new_zeros(pair_count, 1, size), batch.biases.new_zeros(pair_count, 1))

    def predict_rating(self, interaction: Tensor, text_features: Tensor, closed_form_features: Tensor) -> Tensor:
        """Eqs. 17 to 19, plus a skip connection from `closed_form_features` (B, 3). Return shape (B,)."""
        hidden = self.prediction(torch.cat([interaction, text_features, closed_form_features], dim=1))  # Eqs. 17, 18
        return self.output(hidden)[:, 0] + closed_form_features @ self.skip_weights  # Eq. 19

    def forward(self, batch: HnnerBatch, word_gate: Tensor | None = None) -> HnnerOutput:
        interaction = self.encode_ids(batch)

        encoded_text, slots = self.encode_text(batch, word_gate), batch.compaction_indices
        text = gather_positions(encoded_text.vectors, slots)
        if batch.source_features is not None:
            text = text + self.source_projection(gather_positions(batch.source_features, slots))
        topic_distributions = self._drop_rows(batch.topic_distributions, self.topic_dropout, 0)
        text_features, sentence_attention, co_attention = self.feature_extraction(
            topic_distributions, self.dropout(text), batch.text_lengths
        )

        closed_form_features = torch.cat([batch.biases, encoded_text.lexicon_score], dim=1)
        slot_count = encoded_text.vectors.shape[1]
        return HnnerOutput(
            normalized_rating=self.predict_rating(interaction, text_features, closed_form_features),
            sentence_attention=scatter_to_padded(sentence_attention, slots, slot_count),
            word_attention=encoded_text.word_attention,
            co_attention=None if co_attention is None else scatter_to_padded(co_attention, slots, slot_count),
        )
