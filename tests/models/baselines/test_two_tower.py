import numpy as np
import torch
from torch.nn import functional

from recsys.models.baselines.two_tower.deepconn import DeepCoNNConfig, DeepCoNNNetwork
from recsys.models.baselines.two_tower.narre import ProductNetwork
from recsys.models.baselines.two_tower.text_cnn import ReviewDocuments, TextCNN


def test_text_cnn_matches_convolution_with_max_pooling(run):
    torch.manual_seed(0)
    corpus, cnn = run.loaded.context.corpus, TextCNN(6, 5)
    word_vectors = torch.randn(len(corpus.vocabulary), 6)

    def convolve_sentence(sentence_index):
        words = word_vectors[corpus.get_sentence_words(np.array([sentence_index]))]
        weight = cnn.filters.weight.view(3, 5, 6).permute(1, 2, 0)
        return functional.conv1d(words.T, weight, cnn.bias, padding=1).amax(1).relu()

    first, second, third = map(convolve_sentence, (0, 7, 30))
    expected = torch.stack([first.maximum(second), torch.zeros(5), second.maximum(third)])
    actual = cnn(word_vectors, corpus, np.array([[0, 7, -1], [-1, -1, -1], [7, -1, 30]]))
    torch.testing.assert_close(actual, expected)
    torch.testing.assert_close(
        *(torch.autograd.grad(output.sum(), cnn.filters.weight) for output in (actual, expected))
    )


def test_review_documents_group_sentences_across_masked_slots(run):
    corpus = run.loaded.context.corpus
    first_review, second_review = np.flatnonzero(corpus.sentence_counts >= 3)[:2]
    first, second = corpus.sentence_offsets[[first_review, second_review]]
    reviews = ReviewDocuments(corpus, np.array([[first, -1, first + 2, second], [-1, -1, -1, second + 1]]))
    assert reviews.review_indices.tolist() == [[first_review, second_review], [second_review, -1]]
    sentence_attention = reviews.distribute_attention(torch.tensor([[0.5, 0.5], [1.0, 0.0]]))
    assert sentence_attention.tolist() == [[0.25, 0, 0.25, 0.5], [0, 0, 0, 1]]


def test_safmr_equals_deepconn_when_attention_values_are_zero():
    torch.manual_seed(0)
    safmr, deepconn = DeepCoNNNetwork(DeepCoNNConfig(self_attention=True)), DeepCoNNNetwork(DeepCoNNConfig())
    deepconn.load_state_dict(safmr.state_dict(), strict=False)
    users, items = torch.randn(3, 32), torch.randn(4, 32)
    assert not torch.allclose(safmr.score_vectors(users, items), deepconn.score_vectors(users, items), atol=1e-5)
    safmr.attention.weight.data[16:] = 0
    torch.testing.assert_close(safmr.score_vectors(users, items), deepconn.score_vectors(users, items))


def test_product_network_scores_relu_of_product(run):
    network, users, items = ProductNetwork(run.loaded.context, 4, 6, 0.0), torch.randn(3, 6), torch.randn(4, 6)
    expected = network.output((users[:, None] * items).relu())[..., 0]
    torch.testing.assert_close(network.score_vectors(users, items), expected)
