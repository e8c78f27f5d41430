"""Sentences and words as character offsets.

A sentence boundary depends only on the adjacent characters, so deleting one sentence leaves the others unchanged.
Exact sentence effects require that, which is why the splitter is a regular expression and not a trained model.
"""

import re
from itertools import pairwise
from unicodedata import normalize

import regex

MAX_SENTENCE_WORDS = 48  # a longer run-on sentence is split into several

Span = tuple[int, int]  # start and end character offsets

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}"  # scripts without spaces, in which each character is a word
_LETTERS = rf"[[\p{{L}}\p{{N}}]--[{_UNSPACED}]][[\p{{L}}\p{{N}}\p{{M}}]--[{_UNSPACED}]]*"
_WORD = regex.compile(rf"{_LETTERS}(?:['’]{_LETTERS})*|[{_UNSPACED}]|(?=\p{{So}})\X", regex.V1)
_ASCII_WORD = re.compile(r"[A-Za-z0-9]+(?:'[A-Za-z0-9]+)*")  # equals _WORD on ASCII text, and is several times faster
_SENTENCE_END = regex.compile(
    r"""
      (?<![.!?…]) (?! (?<=\b(?i:mr|mrs|ms|dr|st|vs|vol|feat|approx|e\.g|i\.e)|\s\p{Lu}\.\p{Lu})\.\s )
        [.!?…]++ ["'”’)\]]*+ (?=\s)
    | (?<=\p{Ll}{2}|[\p{N})"]) [.!?]++ \)? (?=\p{Lu})    # Amazon's files lost their line breaks: "good.It"
    | [。！？।]++ [」』）]*+
    | \n
    """,
    regex.V1 | regex.VERBOSE,
)


def find_word_spans(text: str) -> list[Span]:
    pattern = _ASCII_WORD if text.isascii() else _WORD
    return [match.span() for match in pattern.finditer(text)]


def has_words(text: str) -> bool:
    return _WORD.search(text) is not None


def split_words(text: str) -> list[str]:
    """Return the words of `find_word_spans` as vocabularies hold them: lower case, NFC, with ASCII apostrophes."""
    if text.isascii():
        return _ASCII_WORD.findall(text.lower())
    return [normalize("NFC", word.lower()).replace("’", "'") for word in _WORD.findall(text)]


def find_sentence_spans(text: str) -> list[Span]:
    """Return the sentences' spans. Each has 1 to MAX_SENTENCE_WORDS words, and no whitespace at either end."""
    spans = []
    sentence_ends = [match.end() for match in _SENTENCE_END.finditer(text)]
    for start, end in pairwise([0, *sentence_ends, len(text)]):
        word_spans = find_word_spans(text[start:end])
        if not word_spans:
            continue
        split_offsets = [start + word_start for word_start, _ in word_spans[MAX_SENTENCE_WORDS::MAX_SENTENCE_WORDS]]
        for chunk_start, chunk_end in pairwise([start, *split_offsets, end]):
            chunk = text[chunk_start:chunk_end]
            spans.append((chunk_end - len(chunk.lstrip()), chunk_start + len(chunk.rstrip())))
    return spans
