"""Statistics of a column's cells. Each is computed on first use, most from an evenly spaced sample."""

import re
from functools import cached_property

import numpy as np
import pandas as pd

from recsys.data.cleaning import MISSING_VALUES, ROUNDED_ID, convert_to_strings
from recsys.data.readers import ratings, timestamps
from recsys.data.readers.columns.names import split_name

SAMPLE_SIZE = 200
MAX_CELL_LENGTH = 400  # characters of a sampled cell that are examined
MIN_MATCH_FRACTION = 0.8  # the fraction of the sample that has to match a pattern

_NUMBER = re.compile(r"[-+]?\d+(?:[.,]\d+)?(?:e[-+]?\d+)?", re.IGNORECASE)
_INTEGER = re.compile(rf"-?\d+(?:\.0)?|{ROUNDED_ID.pattern}")
_ZERO_PADDED = re.compile(r"0\d+")
_QUANTITY = re.compile(r"[\d.,]+ ?\w+")  # "54 days"
_BOOLEAN = re.compile(r"true|false|yes|no|y|n|t|f|ja|nein|oui|non|s[ií]|wahr|falsch", re.IGNORECASE)
_URL = re.compile(r"(?:https?://|www\.|/)\S+(?:,? ?https?://\S+)*")
_EMAIL = re.compile(r"[^\s@]+@[^\s@]+\.\w+")
_VERSION = re.compile(r"v?\d+(?:\.\d+){2,}\S*|v\d+(?:\.\d+)?")
_LOCALE = re.compile(r"[A-Za-z]{2}(?:[-_][A-Za-z]{2,4})?")
_CODE = re.compile(r"(?a)[\w:=+/.#-]*\d[\w:=+/.#-]*|[a-z]+(?:[-_.][a-z]+)+|[\w-]{20,}")
_SERIALIZED = re.compile(r"\[.*\]|\{.*\}|[\[{] ?['\"{].*", re.DOTALL)
_UNSPACED_SCRIPT = re.compile("[\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff]")
_SENTENCE_END = re.compile(r".*(?:\w{3}[.!?]|[。！？!…])\W*|.*[，。].*", re.DOTALL)
_WORD = re.compile(r"[^\W\d_]{2,}")


def _count_words(text: str) -> float:
    return len(text.split()) + len(_UNSPACED_SCRIPT.findall(text)) / 2


class Column:
    """One column of a table's first batch."""

    def __init__(self, name: str, cells: pd.Series) -> None:
        self.name = name
        self.words = split_name(name)
        self._cells = cells

    def is_named(self, *word_classes: re.Pattern[str]) -> bool:
        """Whether the name has a word of any of `word_classes`, which are patterns of `columns.names`."""
        return any(word_class.search(" ".join(self.words)) for word_class in word_classes)

    @cached_property
    def is_nested(self) -> bool:
        """Whether the cells are lists or objects, or such values written as text."""
        if isinstance(self._cells.dtype, pd.ArrowDtype) and self._cells.dtype.pyarrow_dtype.num_fields:
            return True
        cells = self._cells.dropna()
        if cells.dtype == "str" and len(cells):  # or an empty column would be scanned cell by cell
            cells = cells.iloc[(cells != "").argmax() :].head(1)
        first_cell = next((cell for cell in cells if len(str(cell))), None)
        if isinstance(first_cell, str):
            return first_cell.lstrip()[:1] in "[{" and self.matches(_SERIALIZED)
        return isinstance(first_cell, list | dict | tuple | np.ndarray)

    @cached_property
    def values(self) -> pd.Series:
        return convert_to_strings(self._cells)

    @cached_property
    def _filled_values(self) -> pd.Series:
        return self.values[self.values != ""]

    @cached_property
    def sample(self) -> list[str]:
        """About SAMPLE_SIZE evenly spaced values, without the missing ones."""
        step = max(1, len(self._cells) // SAMPLE_SIZE)
        sample = [cell for cell in convert_to_strings(self._cells.iloc[::step]).tolist() if cell]
        if step > 1 and 4 * len(sample) < SAMPLE_SIZE:
            sample = self._filled_values.iloc[:: max(1, len(self._filled_values) // SAMPLE_SIZE)].tolist()
        return [cell[:MAX_CELL_LENGTH] for cell in sample if cell[:20].lower() not in MISSING_VALUES]

    @property
    def filled_count(self) -> int:
        return len(self._filled_values)

    @cached_property
    def codes(self) -> np.ndarray:
        """An integer for each row, shape (N,), equal for equal values; -1 for an empty cell."""
        return pd.factorize(self.values.mask(self.values == ""))[0]

    @cached_property
    def counts(self) -> np.ndarray:
        """The row count of each distinct non-empty value, indexed by its code."""
        return np.bincount(self.codes[self.codes >= 0])

    @property
    def distinct_count(self) -> int:
        return len(self.counts)

    @cached_property
    def repeat_fraction(self) -> float:
        """The fraction of the non-empty rows whose value occurs again."""
        return float(self.counts[self.counts > 1].sum() / max(1, self.filled_count))

    def get_match_fraction(self, pattern: re.Pattern[str]) -> float:
        return sum(1 for cell in self.sample if pattern.fullmatch(cell)) / max(1, len(self.sample))

    def matches(self, pattern: re.Pattern[str]) -> bool:
        return self.get_match_fraction(pattern) >= MIN_MATCH_FRACTION

    def determines(self, other: "Column") -> bool:
        """Whether rows with equal values here have equal values in `other`, but for a few, and there are such rows."""
        are_both_filled = (self.codes >= 0) & (other.codes >= 0)
        pairs, pair_counts = np.unique(
            self.codes[are_both_filled] * other.distinct_count + other.codes[are_both_filled], return_counts=True
        )
        majority_counts = np.zeros(self.distinct_count, int)
        np.maximum.at(majority_counts, pairs // max(1, other.distinct_count), pair_counts)
        repeat_count = are_both_filled.sum() - np.count_nonzero(majority_counts)
        return bool(repeat_count > 0 and are_both_filled.sum() - majority_counts.sum() <= 0.02 * repeat_count)

    @cached_property
    def is_number(self) -> bool:
        return self.matches(_NUMBER)

    @cached_property
    def is_integer(self) -> bool:
        return self.get_match_fraction(_INTEGER) >= 0.98

    @cached_property
    def is_boolean(self) -> bool:
        return self.get_match_fraction(_BOOLEAN) == 1

    @cached_property
    def is_url(self) -> bool:
        return self.matches(_URL)

    @cached_property
    def is_email(self) -> bool:
        return self.matches(_EMAIL)

    @cached_property
    def is_version_or_locale(self) -> bool:
        return self.matches(_VERSION) or self.get_match_fraction(_LOCALE) == 1

    @cached_property
    def is_code(self) -> bool:
        """Whether the values look machine-made: "B000123", "blue-mug", "com.example.notes"."""
        return self.matches(_CODE)

    @cached_property
    def is_rounded(self) -> bool:
        return self.get_match_fraction(ROUNDED_ID) > 0.5

    @cached_property
    def is_count(self) -> bool:
        """Whether the values are integers of which 0 is the most frequent, like helpful votes."""
        zero_count = sum(cell in ("0", "0.0") for cell in self.sample)
        return self.is_integer and zero_count > 1 and zero_count >= max(map(self.sample.count, set(self.sample)))

    @cached_property
    def is_date_like(self) -> bool:
        return self.matches(timestamps.DATE_LIKE)

    @cached_property
    def is_relative_date(self) -> bool:
        return self.get_match_fraction(timestamps.RELATIVE_DATE) > 0.5

    @cached_property
    def seconds(self) -> pd.Series:
        """The Unix times of the first values that are dates, indexed by row number."""
        return timestamps.parse_dates_leniently(self._filled_values.head(SAMPLE_SIZE))

    @cached_property
    def is_date(self) -> bool:
        """Whether the values can be read as dates. A number counts only if it is a recent Unix time."""
        if not self.is_date_like and not self.matches(timestamps.NUMERIC_DATE):
            return False
        return len(self.seconds) >= MIN_MATCH_FRACTION * min(SAMPLE_SIZE, self.filled_count)

    @cached_property
    def ratings(self) -> np.ndarray:
        """The sampled values that can be read as ratings."""
        parsed = ratings.parse_ratings(self.sample)[:, 0]
        return parsed[~np.isnan(parsed)]

    @property
    def is_rating(self) -> bool:
        return len(self.ratings) >= MIN_MATCH_FRACTION * len(self.sample) > 0

    @property
    def is_zero_padded(self) -> bool:
        return self.matches(_ZERO_PADDED)

    @cached_property
    def mean_word_count(self) -> float:
        return sum(map(_count_words, self.sample)) / max(1, len(self.sample))

    @property
    def word_count(self) -> float:
        """The estimated number of words in the whole column."""
        return self.mean_word_count * self.filled_count

    @cached_property
    def vocabulary(self) -> list[str]:
        return _WORD.findall(" ".join(self.sample).lower())

    @cached_property
    def sentence_fraction(self) -> float:
        return self.get_match_fraction(_SENTENCE_END)

    @cached_property
    def is_phrase(self) -> bool:
        """Whether the values are running text. Names and titles capitalise their words, and end without a stop."""
        if self.is_date_like or self.is_relative_date or self.is_url or self.is_nested or self.matches(_QUANTITY):
            return False
        has_lower_word = [any(word[0].islower() for word in cell.split()[1:]) for cell in self.sample]
        return self.mean_word_count >= 6 or self.sentence_fraction >= 0.3 or 2 * sum(has_lower_word) > len(self.sample)
