import numpy as np
import pytest
from safetensors.numpy import load_file

from recsys.text.corpus import UNKNOWN_WORD_ID, Corpus, build_key_index, compute_content_keys, find_key_indices

TEXTS = ["The lid leaks. The pole bends.", "", "The lid holds.", "Pole, pole!"]


@pytest.fixture
def corpus():
    return Corpus.fit(TEXTS, np.arange(3))


def test_fit_keeps_words_that_occur_twice_in_training_texts(corpus):
    assert corpus.vocabulary == {"": UNKNOWN_WORD_ID, "lid": 1, "the": 2}


def test_build_maps_other_words_to_unknown_id(corpus):
    assert Corpus.build(["The new lid"], corpus.vocabulary).get_text_word_ids(0).tolist() == [2, UNKNOWN_WORD_ID, 1]


@pytest.mark.parametrize(("max_sentences", "expected"), [(None, [[2, -1], [-1, -1], [0, 1]]), (1, [[2], [-1], [0]])])
def test_build_documents_pads_sentence_indices(corpus, max_sentences, expected):
    assert corpus.build_documents(np.array([2, 1, 0]), max_sentences).tolist() == expected


def test_get_review_words_returns_corpus_order(corpus):
    word_ids, word_counts = corpus.get_review_words(np.array([3, 2]))
    assert word_ids.tolist() == [2, 1, 0, 0, 0]
    assert word_counts.tolist() == [0, 0, 3, 2]


def test_find_key_indices_returns_first_occurrence_or_minus_one():
    key_index = build_key_index(compute_content_keys(["a", "b", "a"]))
    assert find_key_indices(key_index, compute_content_keys(["b", "c", "a"])).tolist() == [1, -1, 0]


def test_save_writes_array_names_of_run_format(corpus, tmp_path):
    corpus.save(tmp_path)
    arrays = load_file(tmp_path / "corpus.safetensors")
    assert set(arrays) == {"first_sentence", "spans", "keys", "first_word", "words"}
    assert arrays["first_sentence"].tolist() == [0, 2, 2, 3, 4]
    assert arrays["first_word"].tolist() == [0, 3, 6, 9, 11]


def test_load_restores_saved_corpus(corpus, tmp_path):
    corpus.save(tmp_path)
    np.testing.assert_equal(vars(Corpus.load(tmp_path, TEXTS)), vars(corpus))
