"""A LaTeX document for pdflatex or lualatex, from packages that every installation has."""

import re
import textwrap
import unicodedata
from collections.abc import Iterator, Sequence
from itertools import pairwise, zip_longest
from pathlib import Path

from recsys.explain.document import (
    GREYS,
    Bar,
    Block,
    Cell,
    Document,
    Heading,
    Paragraph,
    Span,
    Table,
    convert_to_spans,
    get_cell_fill,
)
from recsys.export.text_wrap import split_into_chunks

_PREAMBLE = Path(__file__).with_name("preamble.tex").read_text(encoding="utf-8")
_HEADING_COMMANDS = {1: r"\rlroom{12}\section*", 2: r"\rlroom{7}\subsubsection*"}
_PARAGRAPH_COMMANDS = {"body": "", "lead": r"\large ", "note": r"\small\color{rlnote}", "quote": r"\leftskip=1.5em "}

# The characters that pdflatex can typeset with Latin Modern, as the body of a character class.
_SUPPORTED_CHARACTERS = "!-~¡-¬®-ĥĨ-ķĹ-ľŁ-ňŊ-ťŨ-žȘ-ț–—‘’“”„•…€™"
_UNSUPPORTED_CHARACTER = re.compile(rf"[^\s{_SUPPORTED_CHARACTERS}]")
# Shading and striking make a box that cannot break, so a token has at most 14 characters.
_TOKEN = re.compile(rf"\s+|[{_SUPPORTED_CHARACTERS}]{{1,14}}|.")
_LIGATURE_BOUNDARY = re.compile(r"(?<=[-,!?–‘’])(?=[-,‘’])")
_ESCAPES = str.maketrans(
    {character: rf"\{character}" for character in "#$%&_{}"}
    | {character: f"{{{character}}}" for character in "[]*"}
    | {
        "\\": r"\textbackslash{}",
        "^": r"\textasciicircum{}",
        "~": r"\textasciitilde{}",
        "`": r"\textasciigrave{}",
        "'": r"\textquotesingle{}",
        '"': r"\textquotedbl{}",
        "<": r"<\kern0pt{}",
        ">": r">\kern0pt{}",
    }
)
_LINE_WIDTH = 110  # lower-case characters across the page, in a table
_MAX_ROW_LINES = 24  # a row cannot break across pages, so a longer cell continues in the next row
_MAX_PARAGRAPH_LINES = 100  # TeX holds a whole paragraph in its fixed memory
_SOURCE_LINE_LENGTH = 110


def render(document: Document) -> bytes:
    color_definitions = [rf"\definecolor{{rl{name}}}{{HTML}}{{{grey}}}" for name, grey in GREYS._asdict().items()]
    title = rf"{{\LARGE\bfseries {_render_text(document.title)}\par}}\medskip"
    body = [r"\begin{document}\raggedright\arrayrulecolor{rlrule}", title, *map(_render_block, document.body)]
    lines = [
        textwrap.fill(line, _SOURCE_LINE_LENGTH, break_long_words=False, break_on_hyphens=False)
        for line in "\n\n".join(body).split("\n")
    ]
    return "\n".join([_PREAMBLE, *color_definitions, "", *lines, "", "\\end{document}\n"]).encode()


def _render_block(block: Block) -> str:
    match block:
        case Heading(text, level):
            return f"{_HEADING_COMMANDS[level]}{{{_render_text(' '.join(text.split()))}}}"
        case Paragraph(text, style):
            chunks = split_into_chunks(convert_to_spans(text), _LINE_WIDTH, _MAX_PARAGRAPH_LINES, _estimate_width)
            return "\n".join(rf"{{{_PARAGRAPH_COMMANDS[style]}{_render_text(chunk.spans)}\par}}" for chunk in chunks)
        case _:
            return "\n".join(_iterate_table_lines(block.to_table()))


def _iterate_table_lines(table: Table) -> Iterator[str]:
    fractions = table.width_fractions
    alignments = ["R" if is_numeric else "L" for is_numeric in table.numeric_column_mask]
    column_spec = "".join(
        f"{alignment}{{{fraction - 0.0001:.4f}}}" for alignment, fraction in zip(alignments, fractions, strict=True)
    )
    yield rf"{{\small\begin{{longtable}}{{{column_spec}}}"
    if table.header:
        yield rf"\rowcolor{{rlpanel}}{' & '.join(map(_render_text, table.header))}\\\hline\endhead"
    for cells in table.rows:
        chunks_by_cell = [_render_cell(cell, fraction) for cell, fraction in zip(cells, fractions, strict=True)]
        yield "\\\\\n".join(" & ".join(row) for row in zip_longest(*chunks_by_cell, fillvalue="")) + r"\\\hline"
    yield r"\end{longtable}}"


def _render_cell(cell: Cell, width_fraction: float) -> list[str]:
    """Return the cell's source, as one string for each table row that it needs."""
    if isinstance(cell, Bar):
        start, length = cell.extent
        return [rf"\rlbar{{{start:.4f}}}{{{0.999 * length:.4f}}}{{{cell.color}}}"]
    if fill := get_cell_fill(cell):
        return [rf"\cellcolor[HTML]{{{fill.opaque_hex}}}{_render_text(cell)}"]
    chunks = split_into_chunks(convert_to_spans(cell), width_fraction * _LINE_WIDTH, _MAX_ROW_LINES, _estimate_width)
    return [_render_text(chunk.spans) for chunk in chunks]


def _render_text(cell: Cell) -> str:
    tokens = [
        (token, span)
        for span in convert_to_spans(cell)
        for token in _TOKEN.findall(unicodedata.normalize("NFC", span.text))
    ]
    return "".join(_render_tokens(tokens))


def _render_tokens(tokens: Sequence[tuple[str, Span]]) -> Iterator[str]:
    """Yield each token in the style of its span, with a permitted line break between adjacent tokens."""
    for (token, span), (next_token, _) in pairwise([*tokens, (" ", Span(""))]):
        if "\n" in token:
            yield r"\leavevmode\newline "
        elif not token.isspace():
            yield _apply_style(_escape_token(token), span) + ("" if next_token.isspace() else r"\rlbreak ")
        elif span.shade or span.strike:
            yield _apply_style(r"\ ", span) + r"\allowbreak "
        else:
            yield " "


def _escape_token(token: str) -> str:
    if _UNSUPPORTED_CHARACTER.match(token):
        return rf"\rlchar{{{ord(token):04X}}}"
    return r"\kern0pt{}".join(segment.translate(_ESCAPES) for segment in _LIGATURE_BOUNDARY.split(token))


def _apply_style(source: str, span: Span) -> str:
    if span.bold:
        source = rf"\textbf{{{source}}}"
    if span.italic:
        source = rf"\textit{{{source}}}"
    if span.strike:
        source = rf"\rlstrike{{{source}}}"
    if span.shade:
        source = rf"\rlshade{{{span.shade.opaque_hex}}}{{{source}}}"
    return source


def _estimate_width(character: str) -> float:
    """Return the width in lower-case letters. An unsupported character is printed as its code point."""
    if _UNSUPPORTED_CHARACTER.match(character):
        return 9
    return 1 if character.islower() or character.isspace() else 1.7
