"""Anonymization of records, so that an export names no user."""

import unicodedata
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import accumulate
from typing import Any, TypeVar

import pandas as pd
import regex

from recsys.explain.record import GroupAttribution, Record

HIDDEN = "hidden"
MASK_CHARACTER = "•"
MAX_AMBIGUOUS_DIGITS = 4  # a shorter number can be a count, a price or a year
COMMON_WORD_SAMPLE_SIZE = 3000  # reviews
MIN_COMMON_WORD_USERS = 10
MAX_LABEL_LENGTH = 16  # characters before a mention that are searched for `_LABEL`

Value = TypeVar("Value")  # a string, a record, or a list of them

# These hold generated keys and hashes. Every other string is searched, so a new field is safe by default.
_KEY_FIELDS = {"model", "rating_model", "rank_model", "mode", "side", "kind", "split", "verdict", "direction"}
_KEY_FIELDS |= {"data_sha256", "version", "date", "case_id"}

# Scripts that put no space between words, and emoji, have one token a character.
_TOKEN = regex.compile(
    r"(?V1)[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Hangul}\p{So}]\p{M}*|\p{N}+"
    r"|[[\p{Lu}\p{Lt}]\p{M}]+[\p{Ll}\p{M}]*|[\p{Ll}\p{M}]+|[[\p{L}\p{M}]--[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]]+"
)
_SEPARATORS = regex.compile(r"[^\p{L}\p{M}\p{N}\p{So}\0]+")
_MARKS = regex.compile(r"\p{M}+")
_LABEL = regex.compile(r"(?ir)(?:(?<!\p{L})(?:user|customer|reviewer|member|author|(?:user)?id)[\W_]{0,3}|[@#])\Z")
_LOWERCASE_WORD = regex.compile(r"(?<![\w@.])\p{Ll}+(?![\w@])")


def _normalize_text(text: str) -> str:
    """Return `text` without case and accents."""
    return text.lower() if text.isascii() else _MARKS.sub("", unicodedata.normalize("NFD", text).casefold())


def _iterate_user_ids(value: Any) -> Iterator[str]:
    if isinstance(value, list):
        for element in value:
            yield from _iterate_user_ids(element)
    elif isinstance(value, Record):
        for field, field_value in value:
            if field == "user_id":
                yield field_value
            else:
                yield from _iterate_user_ids(field_value)


class _Anonymizer:
    """Finds user ids in text as token sequences, whatever their case, accents and punctuation."""

    def __init__(self, user_ids: Iterable[str], reviews: pd.DataFrame) -> None:
        names = set(user_ids) - {HIDDEN}
        names |= {name.partition("@")[0] for name in names if "@" in name}
        # Normalizing one joined string is faster than normalizing each id.
        joined_keys = _SEPARATORS.sub(" ", _normalize_text("\0".join(names)))
        self._keys = sorted(key.strip() for key in joined_keys.split("\0"))
        self._reviews = reviews

    @cached_property
    def _common_words(self) -> set[str]:
        """The words that many users write in lower case, as they would not write a name."""
        sample = self._reviews.iloc[:: 1 + len(self._reviews) // COMMON_WORD_SAMPLE_SIZE]
        texts_by_user = sample.text.groupby(sample.user_id).agg(" ".join)
        counts = Counter(word for text in texts_by_user for word in set(_LOWERCASE_WORD.findall(text)))
        return {_normalize_text(word) for word, count in counts.items() if count >= MIN_COMMON_WORD_USERS}

    def _is_ambiguous(self, key: str) -> bool:
        if (digits := key.replace(" ", "")).isdigit():
            return len(digits) <= MAX_AMBIGUOUS_DIGITS
        return len(key) == 1 or (key.isalpha() and key in self._common_words)

    def _find_mentions(self, text: str) -> Iterator[tuple[int, int, str]]:
        """Yield the start, the end and the key of every token sequence that is a user id."""
        tokens = [(match.start(), match.end(), _normalize_text(match[0])) for match in _TOKEN.finditer(text)]
        for first_index, (start, previous_end, _) in enumerate(tokens):
            key = ""
            for token_index in range(first_index, len(tokens)):
                token_start, end, token = tokens[token_index]
                if token_start > previous_end:
                    key += " "
                key += token
                previous_end = end
                key_index = bisect_left(self._keys, key)
                if key_index == len(self._keys) or not self._keys[key_index].startswith(key):
                    break
                if key and self._keys[key_index] == key:
                    yield start, end, key

    def mask_text(self, text: str, *, is_note: bool = False) -> str:
        """Replace each character of each user id in `text`, which keeps the offsets of sentences and words.

        An id that is also a common word or a short number is masked only after a label such as "user", or in a note.
        """
        characters = list(text)
        for start, end, key in self._find_mentions(text):
            if is_note or not self._is_ambiguous(key) or _LABEL.search(text, max(0, start - MAX_LABEL_LENGTH), start):
                characters[start:end] = MASK_CHARACTER * (end - start)
        return "".join(characters)

    def _mask_sentences(self, sentences: list[Any]) -> list[Any]:
        """Mask the `text` of consecutive records as one string, since an id such as "Mike R. Smith" can span two."""
        masked = self.mask_text(" ".join(sentence.text for sentence in sentences))
        starts = accumulate((len(sentence.text) + 1 for sentence in sentences), initial=0)
        return [
            sentence.model_copy(update={"text": masked[start : start + len(sentence.text)]})
            for sentence, start in zip(sentences, starts, strict=False)
        ]

    def mask_value(self, value: Any, field: str = "") -> Any:
        """Return an anonymized copy of `value`, which is the content of the record field named `field`."""
        if field == "user_id":
            return HIDDEN
        if field == "review_id":  # it identifies the author
            return None
        if isinstance(value, str):
            is_item_number = field in ("item_id", "title") and value.isdigit()  # users are often numbered alike
            return value if field in _KEY_FIELDS or is_item_number else self.mask_text(value, is_note=field == "note")
        if isinstance(value, list):
            if field == "sentences" and value and isinstance(value[0], Record):
                value = self._mask_sentences(value)
            return [self.mask_value(element, field) for element in value]
        if not isinstance(value, Record) or isinstance(value, GroupAttribution):  # a source's name is a fixed key
            return value
        return value.model_copy(update={name: self.mask_value(content, name) for name, content in value})


def anonymize(value: Value, reviews: pd.DataFrame) -> Value:
    """Return `value` without user ids and review ids, in its fields and in its text.

    Args:
        value: A string, a record, or a list of them.
        reviews: The run's reviews, with `user_id` and `text`. The users that `value` itself lists are hidden too.
    """
    return _Anonymizer([*reviews.user_id.unique(), *_iterate_user_ids(value)], reviews).mask_value(value)
