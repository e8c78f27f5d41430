"""Synthetic reviews with the proportions of the papers' data, and an untrained encoder for their words."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import compute

from recsys.core import ragged

USERS_PER_REVIEW = 64_000 / 600_000
ITEMS_PER_REVIEW = 210_000 / 600_000
MIN_USER_REVIEWS = 5
VOCABULARY_SIZE = 200_000
ENCODER_WORD_COUNT = 30_000  # rarer words are split into syllables
MEAN_SENTENCE_LENGTH = 13
GENRE_COUNT = 20
SYLLABLES = [consonant + vowel for consonant in "bdfgklmnprstvz" for vowel in "aeiou"]
SYLLABLE_TOKENS = [f"##{syllable}" for syllable in SYLLABLES]


def build_vocabulary() -> list[str]:
    """Return the words by descending frequency. The most frequent are the shortest."""
    quotients = np.arange(VOCABULARY_SIZE)[:, None] // len(SYLLABLES) ** np.arange(3)
    return [
        "".join(SYLLABLES[quotient % len(SYLLABLES)] for quotient in word_quotients if quotient) or "a"
        for word_quotients in quotients.tolist()
    ]


def _sample_weighted(rng: np.random.Generator, weights: np.ndarray, count: int) -> np.ndarray:
    return rng.choice(len(weights), count, p=weights / weights.sum())


def _generate_ratings(rng: np.random.Generator, review_count: int) -> pd.DataFrame:
    """Return distinct, long-tailed pairs. An index modulo GENRE_COUNT is a genre, and users prefer their genre."""
    user_count, item_count = round(review_count * USERS_PER_REVIEW), round(review_count * ITEMS_PER_REVIEW)
    user_weights = rng.lognormal(0, 1.3, user_count)
    extra_user_indices = _sample_weighted(rng, user_weights, review_count - MIN_USER_REVIEWS * user_count)
    user_indices = rng.permutation(np.append(np.arange(user_count).repeat(MIN_USER_REVIEWS), extra_user_indices))

    item_weights = (np.arange(item_count) + 30.0) ** -0.9
    item_indices = np.append(np.arange(item_count), np.zeros(review_count - item_count, int))  # every item has a review
    needs_item = np.arange(review_count) >= item_count
    while needs_item.any():
        sampled_items = _sample_weighted(rng, item_weights, needs_item.sum())
        user_genres = user_indices[needs_item] % GENRE_COUNT
        same_genre_items = (sampled_items - sampled_items % GENRE_COUNT + user_genres) % item_count
        item_indices[needs_item] = np.where(rng.random(len(sampled_items)) < 0.7, same_genre_items, sampled_items)
        needs_item = pd.Index(user_indices * item_count + item_indices).duplicated()

    user_biases, item_biases = rng.normal(0, 0.5, user_count), rng.normal(0, 0.5, item_count)
    ratings = 4.3 + user_biases[user_indices] + item_biases[item_indices] + rng.normal(0, 0.8, review_count)
    return pd.DataFrame({"user_index": user_indices, "item_index": item_indices, "rating": ratings.round().clip(1, 5)})


def _join_groups(strings: pa.Array, group_sizes: np.ndarray, separator: str) -> pa.Array:
    return compute.binary_join(pa.ListArray.from_arrays(ragged.compute_offsets(group_sizes), strings), separator)


def _generate_texts(rng: np.random.Generator, ratings: pd.DataFrame, mean_word_count: int) -> pa.Array:
    """Words follow Zipf's law with a steeper tail, so that the vocabulary grows as that of real reviews does."""
    sentence_counts = rng.geometric(min(1, MEAN_SENTENCE_LENGTH / mean_word_count), len(ratings))
    sentence_lengths = 3 + rng.negative_binomial(3, 3 / MEAN_SENTENCE_LENGTH, sentence_counts.sum())
    review_indices = np.arange(len(ratings)).repeat(sentence_counts).repeat(sentence_lengths)
    word_ranks = np.arange(VOCABULARY_SIZE)
    word_ids = _sample_weighted(rng, 1 / (word_ranks + 2) / (1 + word_ranks / 2500), len(review_indices))

    # Beyond the 100 most frequent words, the remainder of some ids encodes the item's genre or the rating.
    signal_draws = np.where(word_ids >= 100, rng.random(len(word_ids)), 1)
    for probability, signal, modulus in ((0.4, ratings.item_index, GENRE_COUNT), (0.1, ratings.rating, 5)):
        word_mask = signal_draws < probability
        remainders = signal.to_numpy(int)[review_indices[word_mask]] % modulus
        word_ids[word_mask] += remainders - word_ids[word_mask] % modulus

    words = pa.array(build_vocabulary()).take(word_ids)
    sentences = compute.utf8_capitalize(_join_groups(words, sentence_lengths, " "))
    return compute.binary_join_element_wise(_join_groups(sentences, sentence_counts, ". "), ".", "")


def generate_reviews(review_count: int, mean_word_count: int) -> pd.DataFrame:
    rng = np.random.default_rng(0)
    ratings = _generate_ratings(rng, review_count)
    return pd.DataFrame(
        {
            "user_id": ratings.user_index.map("U{:07}".format),
            "item_id": ratings.item_index.map("B{:09}".format),
            "rating": ratings.rating,
            "text": _generate_texts(rng, ratings, mean_word_count).to_pandas(),
            "timestamp": 86400 * rng.integers(12_000, 17_000, review_count),
        }
    )


def save_untrained_encoder(directory: Path, tokens: Iterable[str], **bert_options: Any) -> None:
    """Save a randomly initialized BERT whose vocabulary is the special tokens and `tokens`."""
    import torch
    from transformers import BertConfig, BertModel, BertTokenizer

    vocabulary = dict.fromkeys(["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *tokens])
    BertTokenizer(vocab={token: token_id for token_id, token in enumerate(vocabulary)}).save_pretrained(directory)
    torch.manual_seed(0)
    BertModel(BertConfig(vocab_size=len(vocabulary), **bert_options)).save_pretrained(directory)
