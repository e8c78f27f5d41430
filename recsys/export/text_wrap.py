"""Splitting of long text into chunks that fit a table row, for formats that limit the height of a row."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import accumulate, pairwise
from typing import NamedTuple

from recsys.explain.document import Span


class TextChunk(NamedTuple):
    spans: list[Span]
    line_count: int


def split_into_chunks(
    spans: Sequence[Span], line_width: float, max_lines: int, estimate_width: Callable[[str], float]
) -> list[TextChunk]:
    """Split text into consecutive chunks that each wrap to at most `max_lines` lines.

    Args:
        spans: The styled text.
        line_width: The available width.
        max_lines: The maximum number of lines per chunk.
        estimate_width: Returns the width of one character, in the unit of `line_width`.

    Returns:
        At least one chunk, even for empty text.
    """
    text = "".join(span.text for span in spans)
    line_starts = [0, *_find_line_breaks(text, line_width, estimate_width)]
    chunk_bounds = pairwise([*line_starts[::max_lines], len(text)])
    return [
        TextChunk(_slice_spans(spans, start, end), min(max_lines, len(line_starts) - index * max_lines))
        for index, (start, end) in enumerate(chunk_bounds)
    ]


def _find_line_breaks(text: str, line_width: float, estimate_width: Callable[[str], float]) -> Iterator[int]:
    """Yield the offset of each line after the first. A word that is wider than a line is broken."""
    used_width = 0.0
    for token in re.finditer(r"\S+|\s", text):
        if used_width and used_width + sum(map(estimate_width, token[0])) > line_width and not token[0].isspace():
            yield token.start()
            used_width = 0.0
        for offset, character in enumerate(token[0], token.start()):
            used_width += estimate_width(character)
            overhang = estimate_width(" ") if character == " " else 0  # one trailing space may exceed the line
            if character == "\n":
                yield offset + 1
                used_width = 0.0
            elif used_width > line_width + overhang:
                yield offset
                used_width = estimate_width(character)


def _slice_spans(spans: Sequence[Span], start: int, end: int) -> list[Span]:
    """Return the characters `start` to `end` of the concatenated `spans`, with their styles."""
    offsets = accumulate((len(span.text) for span in spans), initial=0)
    return [
        replace(span, text=span.text[max(0, start - offset) : end - offset])
        for span, offset in zip(spans, offsets, strict=False)
        if start - len(span.text) < offset < end
    ]
