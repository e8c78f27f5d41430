"""The equations of DLUR's text factors."""

import math

import torch

from recsys.models.interactive_attention import (
    DocumentBatch,
    InteractiveAttention,
    TextFactors,
    WordBags,
    compute_mean_vectors,
)

USER = torch.tensor([[2.0, 0.0], [0.0, 2.0]])
ITEM = torch.tensor([[1.0, 0.0], [3.0, 0.0], [9.0, 9.0]])
USER_MASK, ITEM_MASK = torch.tensor([True, True]), torch.tensor([True, True, False])
SCALE = math.exp(1.5)


def test_score_pairwise_follows_equations_7_and_8():
    user_logits, item_logits, affinity = InteractiveAttention(2).score_pairwise(USER, USER_MASK, ITEM, ITEM_MASK)
    expected_affinity = torch.tensor([[1.0, 3.0], [0.0, 0.0]]).tanh()  # A_w starts as the identity, over the width
    torch.testing.assert_close(affinity[:, :2], expected_affinity)
    torch.testing.assert_close(user_logits, SCALE * expected_affinity.mean(1))
    torch.testing.assert_close(item_logits[:2], SCALE * expected_affinity.mean(0))


def test_score_against_mean_takes_mean_inside_tanh():
    tensors = (tensor[None, None] for tensor in (USER, USER_MASK, ITEM, ITEM_MASK))
    user_logits, item_logits = InteractiveAttention(2).score_against_mean(*tensors)
    torch.testing.assert_close(user_logits.flatten(), SCALE * torch.tensor([2.0, 0.0]).tanh())
    torch.testing.assert_close(item_logits.flatten()[:2], SCALE * torch.tensor([0.5, 1.5]).tanh())


def test_text_factors_follow_equations_4_to_13():
    torch.manual_seed(0)
    sizes = {"word_size": 3, "size": 4, "layer_count": 1, "head_count": 1, "hidden_size": 4}
    layer = TextFactors(word_prior=torch.ones(8), dropout=0, word_interaction="pairs", **sizes)
    word_vectors = torch.randn(8, 3)
    batch = DocumentBatch(  # each side has two sentences of two words
        word_indices=torch.arange(8).view(4, 2),
        word_mask=torch.ones(4, 2).bool(),
        length_buckets=[(torch.arange(4), 2)],
        user_sentences=torch.tensor([[[0, 1]]]),
        item_sentences=torch.tensor([[[2, 3]]]),
    )

    def compute_logits(states):
        affinity = (states[0] @ states[1].T / 4).tanh()  # Eq. 7
        return SCALE * torch.stack([affinity.mean(1), affinity.mean(0)])  # Eq. 8

    embeddings = layer.projection(word_vectors).view(4, 2, 4) + layer.position_embeddings[:2]
    words = layer.word_transformer(embeddings, batch.word_mask)  # Eqs. 4 to 6
    word_weights = compute_logits(words.view(2, 4, 4)).view(4, 2).softmax(1)  # Eq. 9
    sentences = layer.sentence_norm((word_weights[..., None] * words).sum(1)).view(2, 2, 4)  # Eq. 12
    sentences = layer.sentence_transformer(sentences, torch.ones(2, 2).bool())
    sentence_weights = compute_logits(sentences).softmax(1)  # Eq. 21
    factors = layer.output((sentence_weights[..., None] * sentences).sum(1))  # Eq. 13

    match = layer(word_vectors, batch)
    torch.testing.assert_close(torch.cat(match.word_attention).view(4, 2), word_weights)
    torch.testing.assert_close(match.sentence_attention[0, 0, 0], sentence_weights)
    torch.testing.assert_close(match.score[0, 0, 0], factors[0] @ factors[1] / math.sqrt(4))


def test_compute_mean_vectors_weights_words_and_is_zero_for_empty_document():
    bags = WordBags(word_indices=torch.tensor([0, 1]), offsets=torch.tensor([0, 2]))
    assert compute_mean_vectors(USER, bags, torch.tensor([3.0, 1.0])).tolist() == [[1.5, 0.5], [0, 0]]
