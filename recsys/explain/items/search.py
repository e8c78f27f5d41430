"""Match a search query against sentences, and locate the matches for highlighting."""

from itertools import groupby
from unicodedata import normalize

import regex

_QUOTES = '"“”„«»'
_TERM = regex.compile(rf"[{_QUOTES}](?P<phrase>[^{_QUOTES}]*)[{_QUOTES}]?|(?P<word>[^\s{_QUOTES}]+)")
_APOSTROPHE = "['‘’ʼ`´]"
# Other scripts omit spaces (Chinese, Thai) or attach prefixes to a word (Arabic), so a match may start anywhere.
_WORD_CHARACTER = r"[\p{Latin}\p{Greek}\p{Cyrillic}\p{N}]"
_BOUNDARY = rf"(?!(?<={_WORD_CHARACTER}){_WORD_CHARACTER})"


def _escape_word(word: str) -> str:
    return _APOSTROPHE.join(map(regex.escape, regex.split(_APOSTROPHE, word)))


class Query:
    """A conjunction of terms. A bare word matches the start of a word, and a quoted phrase matches whole words.

    Case, the style of apostrophes and punctuation between a phrase's words are ignored.
    """

    def __init__(self, text: str) -> None:
        self.patterns: list[regex.Pattern[str]] = []
        for term in _TERM.finditer(normalize("NFC", text)):
            if words := (term["word"] or term["phrase"]).split():
                pattern = _BOUNDARY + r"\W+".join(map(_escape_word, words))
                if term["phrase"]:
                    pattern += _BOUNDARY
                self.patterns.append(regex.compile(pattern, regex.IGNORECASE | regex.FULLCASE))

    def matches(self, text: str) -> bool:
        return all(pattern.search(text) for pattern in self.patterns)

    def split_matches(self, text: str) -> list[tuple[str, bool]]:
        """Return consecutive substrings of `text`, each with whether a term matches it."""
        matched_indices = {
            index for pattern in self.patterns for match in pattern.finditer(text) for index in range(*match.span())
        }
        runs = groupby(range(len(text)), lambda index: index in matched_indices)
        return [("".join(text[index] for index in indices), is_match) for is_match, indices in runs]
