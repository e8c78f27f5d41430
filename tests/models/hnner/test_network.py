"""HNNER's equations, on tensors small enough to compute one pair at a time with no masks."""

import math

import pytest
import torch

from recsys.models.hnner.config import HnnerConfig
from recsys.models.hnner.network import FeatureExtraction, HnnerBatch, HnnerNetwork
from recsys.models.hnner.text_encoders import LEXICON_SCALE, WordBatch, WordEncoder

SIZE = 4
TOPIC_DISTRIBUTIONS = torch.tensor([[0.5, 0.3, 0.2], [0.1, 0.1, 0.8]])
TEXT_LENGTHS = torch.tensor([3, 2])


@pytest.fixture(autouse=True)
def seeded_torch():
    torch.manual_seed(0)


def build_config(**overrides):
    return HnnerConfig(embedding_size=SIZE, heads=1, **overrides)


def build_network(**overrides):
    network = HnnerNetwork(build_config(**overrides), None, user_count=2, item_count=2, topic_count=3).eval()
    for mlp in (network.interaction, network.prediction):
        torch.nn.init.ones_(mlp[3].bias)  # with so few units, every ReLU could otherwise be inactive
    return network


def build_batch():
    return HnnerBatch(
        user_indices=torch.tensor([1, -1]),
        item_indices=torch.tensor([0, 1]),
        biases=torch.tensor([[0.5, -0.25], [0.0, 1.0]]),
        topic_distributions=TOPIC_DISTRIBUTIONS,
        text=None,
        compaction_indices=torch.zeros(2, 1, dtype=torch.long),
        text_lengths=torch.tensor([0, 0]),
    )


def compute_attention(layer, queries, keys):
    """Return softmax(Q K^T / sqrt(d)) V and its weights, for one head and one pair."""
    key, value = layer.key_value(keys).chunk(2, dim=1)
    weights = (layer.query(queries) @ key.T / math.sqrt(SIZE)).softmax(1)
    return layer.output(weights @ value), weights


def compute_branch_states(layer, topic_distribution, sentences):
    offsets, slopes = layer.topic_vectors
    explicit = layer.explicit(offsets + topic_distribution[:, None] * slopes)  # Eq. 6
    return explicit, layer.gru(sentences[None])[0][0] + sentences  # Eq. 10


def test_encode_ids_follows_equations_2_to_4():
    network = build_network()
    users, items = network.user_embeddings.weight[1:], network.item_embeddings.weight[1:]
    hidden = torch.stack([torch.cat([users[1], items[0]]), torch.cat([torch.zeros(SIZE), items[1]])])
    expected = network.interaction[3](network.interaction[0](hidden).relu()).relu()
    assert expected.any()
    torch.testing.assert_close(network.encode_ids(build_batch()), expected)


@pytest.mark.parametrize("pair", [0, 1], ids=["unpadded", "padded"])
def test_feature_extraction_follows_equations_6_to_16(pair):
    layer, text = FeatureExtraction(build_config(), topic_count=3).eval(), torch.randn(2, 3, SIZE)
    topics, length = TOPIC_DISTRIBUTIONS[pair], TEXT_LENGTHS[pair]
    explicit, implicit = compute_branch_states(layer, topics, text[pair, :length])
    explicit_vector = topics @ compute_attention(layer.self_attention["explicit"], explicit, explicit)[0]  # Eqs. 7, 8
    implicit_outputs, self_weights = compute_attention(layer.self_attention["implicit"], implicit, implicit)  # Eq. 11
    explicit_context, co_weights = compute_attention(layer.co_attention[0], explicit, implicit)  # Eqs. 12, 13
    implicit_context, _ = compute_attention(layer.co_attention[1], implicit, explicit)
    explicit_fused = layer.norm[0](layer.feed_forward[0](explicit_context) + explicit)  # Eq. 14
    implicit_fused = layer.norm[1](layer.feed_forward[1](implicit_context) + implicit)
    product = (topics @ explicit_fused) * (self_weights.mean(0) @ implicit_fused)  # Eq. 15

    features, sentence_attention, co_attention = layer(TOPIC_DISTRIBUTIONS, text, TEXT_LENGTHS)
    torch.testing.assert_close(features[pair], torch.cat([explicit_vector, implicit_outputs.mean(0), product]))
    torch.testing.assert_close(sentence_attention[pair, :length], self_weights.mean(0))
    torch.testing.assert_close(co_attention[pair, :, :length], co_weights)


@pytest.mark.parametrize(
    ("fusion", "fuse_vectors"),
    [
        ("add", torch.add),
        ("average", lambda explicit, implicit: (explicit + implicit) / 2),
        ("product", torch.mul),
        ("concatenation", lambda explicit, implicit: torch.cat([explicit, implicit])),
    ],
)
def test_simple_fusion_follows_table_6(fusion, fuse_vectors):
    layer = FeatureExtraction(build_config(fusion=fusion, self_attention=False), topic_count=3).eval()
    text = torch.randn(2, 3, SIZE)
    explicit, implicit = compute_branch_states(layer, TOPIC_DISTRIBUTIONS[1], text[1, :2])
    expected = fuse_vectors(TOPIC_DISTRIBUTIONS[1] @ explicit, implicit.mean(0))
    torch.testing.assert_close(layer(TOPIC_DISTRIBUTIONS, text, TEXT_LENGTHS)[0][1], expected)


def test_predict_rating_follows_equations_17_to_19():
    network = build_network(biases=False)
    interaction, text_features, closed_form = torch.randn(5, SIZE // 2), torch.randn(5, 3 * SIZE), torch.randn(5, 3)
    hidden = network.prediction[0](torch.cat([interaction, text_features, closed_form], dim=1)).relu()
    expected = network.output(network.prediction[3](hidden).relu())[:, 0] + closed_form.sum(1)
    torch.testing.assert_close(network.predict_rating(interaction, text_features, closed_form), expected)


def test_untrained_network_predicts_sum_of_biases():
    assert build_network()(build_batch()).normalized_rating.tolist() == [0.25, 1.0]


def test_word_encoder_pools_each_sentence_by_softmax():
    encoder = WordEncoder(input_size=2, hidden_size=2, state_size=1, output_size=3)
    with torch.no_grad():
        encoder.lexicon_attention_weight.zero_()
    batch = WordBatch(
        word_states=torch.tensor([[math.log(3), 4.0], [0.0, 8.0], [0.0, -1.0]]),
        lexicon_weights=torch.tensor([0.0, 1.0, 3.0]) / LEXICON_SCALE,
        word_sentences=torch.tensor([0, 0, 1]),
        word_positions=torch.tensor([0, 1, 0]),
        slot_sentences=torch.tensor([[0, 1]]),
        first_slots=torch.tensor([0, 1]),
    )
    encoded = encoder(batch, torch.ones(1, 1, 2, 2))
    # The pooled lexicon weight, the pooled state, and the lexicon sum over sqrt(1 + word count).
    features = torch.tensor([[0.25, 5.0, 1 / math.sqrt(3)], [3.0, -1.0, 3 / math.sqrt(2)]])
    torch.testing.assert_close(encoded.word_attention[0], torch.tensor([[0.75, 0.25], [1.0, 0.0]]))
    torch.testing.assert_close(encoded.vectors[0], encoder.sentence_projection(features))
    assert encoded.lexicon_score.item() == pytest.approx(4 / math.sqrt(4) / LEXICON_SCALE)
