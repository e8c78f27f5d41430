"""Language identification by stop words. `texts` is any sequence of strings that can be indexed by position."""

from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cache
from typing import Any

import numpy as np
import regex
import stopwordsiso

ENGLISH = "en"
UNKNOWN = ""  # a script other than Latin, with no known stop word
MIN_LANGUAGE_FRACTION = 0.1  # a language counts from this fraction of the reviews
SAMPLE_SIZE = 1000
PREFIX_LENGTH = 300  # the characters of each text that are examined
MIN_LATIN_STOP_WORD_COUNT = 3  # fewer fit many languages

_WORD = regex.compile(r"[\p{Han}\p{Hiragana}]|[\p{L}\p{M}']+")
_NON_LATIN_LETTER = regex.compile(r"[\p{L}--\p{Latin}]", regex.V1)


@cache
def _load_languages_by_stop_word() -> dict[str, list[str]]:
    languages_by_word: dict[str, list[str]] = {}
    for language in sorted(stopwordsiso.langs()):
        for word in stopwordsiso.stopwords(language):
            languages_by_word.setdefault(word, []).append(language)
    return languages_by_word


def _count_stop_words(words: Iterable[str]) -> Counter[str]:
    """Count, for each language, the `words` that are its stop words."""
    return Counter(language for word in words for language in _load_languages_by_stop_word().get(word, ()))


def _sample_texts(texts: Any) -> Iterator[str]:
    """Yield up to SAMPLE_SIZE evenly spaced texts."""
    indices = np.unique(np.linspace(0, len(texts) - 1, min(SAMPLE_SIZE, len(texts)), dtype=int))
    return (texts[index] for index in indices)


def _detect_language(text: str) -> str | None:
    """Return the ISO 639-1 code of the language with the most stop words in `text`, or None if there are too few."""
    text = text[:PREFIX_LENGTH]
    words = _WORD.findall(text.lower())
    is_latin = 2 * len(_NON_LATIN_LETTER.findall(text)) <= sum(map(len, words))
    counts = _count_stop_words(words)
    language = max(counts, key=lambda code: (counts[code], code == ENGLISH), default=UNKNOWN)
    return None if is_latin and counts[language] < MIN_LATIN_STOP_WORD_COUNT else language


def _detect_foreign(text: str) -> bool | None:
    """Return True if `text` is not in English, False if it is, and None if that is undetermined.

    This decides less than `_detect_language`, so two distinct stop words are enough: many app reviews have no more.
    """
    text = text[:PREFIX_LENGTH].lower()
    if 2 * len(_NON_LATIN_LETTER.findall(text)) > sum(map(str.isalpha, text)):
        return True
    words = set(_WORD.findall(text))
    counts = _count_stop_words(words)
    english_count = counts.pop(ENGLISH, 0)
    foreign_count = max(counts.values(), default=0)
    if foreign_count >= max(2, len(words) / 4) and foreign_count > 1.5 * english_count + 0.5:
        return True
    return False if english_count >= max(1, foreign_count) else None


def estimate_language_fractions(texts: Any) -> dict[str, float]:
    """Return each language's fraction of the sampled texts whose language is detected, by ISO 639-1 code."""
    counts = Counter(map(_detect_language, _sample_texts(texts)))
    sample_size = counts.total()
    del counts[None]
    denominator = max(counts.total(), sample_size / 2)  # a few detected texts do not represent the whole sample
    return {str(language): count / denominator for language, count in counts.items()}


def compute_foreign_fraction(texts: Any) -> float:
    """Return the estimated fraction of `texts` that are not in English."""
    return sum(fraction for language, fraction in estimate_language_fractions(texts).items() if language != ENGLISH)


def find_foreign_stop_words(texts: Any) -> set[str]:
    """Return the stop words of each language other than English that has MIN_LANGUAGE_FRACTION of `texts`."""
    languages = [
        language
        for language, fraction in estimate_language_fractions(texts).items()
        if fraction >= MIN_LANGUAGE_FRACTION and language not in (ENGLISH, UNKNOWN)
    ]
    return set(stopwordsiso.stopwords(languages))


def is_foreign(text: str) -> bool:
    """Return whether `text` is detected to be in a language other than English."""
    return bool(_detect_foreign(text))


def is_mostly_foreign(texts: Any) -> bool:
    """Return whether more of the sampled `texts` are detected as foreign than as English."""
    counts = Counter(map(_detect_foreign, _sample_texts(texts)))
    return counts[True] >= MIN_LANGUAGE_FRACTION * counts.total() and counts[True] > counts[False]
