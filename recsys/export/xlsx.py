"""A workbook: the document on a Report sheet, and its flat data on a Data sheet."""

import io
import re
import unicodedata
from collections.abc import Sequence
from functools import cache
from itertools import accumulate, pairwise
from typing import Any

import pandas as pd
import xlsxwriter
from xlsxwriter.format import Format
from xlsxwriter.worksheet import Worksheet

from recsys.core.colors import Shade
from recsys.explain.document import (
    GREYS,
    Bar,
    Block,
    Cell,
    Document,
    Heading,
    Number,
    Paragraph,
    Span,
    Table,
    convert_to_spans,
    get_cell_fill,
    replace_unprintable,
)
from recsys.export.text_wrap import split_into_chunks

Style = dict[str, Any]

# Tables with different columns share the sheet by merging cells of one fine grid.
_GRID_COLUMN_COUNT = 40
_GRID_COLUMN_PIXELS = 24
_CELL_PADDING_PIXELS = 12
_FONT_SIZE = 10  # points
_CHARACTER_PIXELS = 6.0  # the mean width at `_FONT_SIZE`
_MAX_ROW_HEIGHT = 400  # points; Excel's limit is 409
_MAX_CELL_LENGTH = 32_767  # UTF-16 code units
# XlsxWriter treats "<r>…</r>" as raw XML and escapes "_x0041_" twice, unless they are split into several runs.
_FORCED_RUN_BOUNDARY = re.compile(r"(?<=^<)(?=r>)|(?<=_)(?=x[0-9A-Fa-f]{4}_)")

_HEADING_FONT_SIZES = {0: 18, 1: 13, 2: 11}  # by level; 0 is the title
_PARAGRAPH_STYLES: dict[str, Style] = {
    "body": {},
    "lead": {"font_size": 12},
    "note": {"font_color": f"#{GREYS.note}"},
    "quote": {"bg_color": f"#{GREYS.panel}"},
}
_ROW_STYLE: Style = {"bottom": 1, "bottom_color": f"#{GREYS.rule}"}
_HEADER_STYLE: Style = {"bottom": 1, "bg_color": f"#{GREYS.panel}"}


def render(document: Document) -> bytes:
    file = io.BytesIO()
    with xlsxwriter.Workbook(file, {"in_memory": True, "nan_inf_to_errors": True}) as workbook:
        writer = _WorkbookWriter(workbook)
        writer.write_heading(document.title, 0)
        for block in document.body:
            writer.write_block(block)
        writer.write_data_sheet(document.frame)
    return file.getvalue()


class _WorkbookWriter:
    """Appends blocks to the Report sheet, from top to bottom."""

    def __init__(self, workbook: xlsxwriter.Workbook) -> None:
        self._workbook = workbook
        self._get_cached_format = cache(lambda **style: workbook.add_format(style))
        self._row_index = 0
        self._sheet = workbook.add_worksheet("Report")
        self._sheet.set_column_pixels(0, _GRID_COLUMN_COUNT - 1, _GRID_COLUMN_PIXELS)
        self._sheet.hide_gridlines(2)
        self._sheet.fit_to_pages(1, 0)
        self._sheet.ignore_errors({"number_stored_as_text": "A:XFD"})

    def write_heading(self, text: str, level: int) -> None:
        if level > 0:
            self._row_index += 1  # a blank row above it
        self._write_row([text], [0, _GRID_COLUMN_COUNT], [{"bold": True, "font_size": _HEADING_FONT_SIZES[level]}])

    def write_block(self, block: Block) -> None:
        match block:
            case Heading(text, level):
                self.write_heading(text, level)
            case Paragraph(text, style):
                self._write_row([text], [0, _GRID_COLUMN_COUNT], [_PARAGRAPH_STYLES[style]])
            case _:
                self._write_table(block.to_table())

    def write_data_sheet(self, frame: pd.DataFrame) -> None:
        if frame.columns.empty:
            return
        sheet = self._workbook.add_worksheet("Data")
        for column_index, (name, values) in enumerate(frame.items()):
            self._write_text(sheet, 0, column_index, convert_to_spans(str(name)), _HEADER_STYLE | {"bold": True})
            max_length = 0
            for row_index, value in enumerate(values.tolist(), 1):
                if pd.isna(value):
                    continue
                if isinstance(value, int | float):
                    sheet.write(row_index, column_index, value, self._get_format({}))
                else:
                    max_length = max(max_length, len(str(value)))
                    text = _truncate_to_cell_limit(replace_unprintable(str(value)))
                    self._write_text(sheet, row_index, column_index, [Span(text)], {})
            sheet.set_column(column_index, column_index, min(60, max(max_length, len(str(name)) + 2, 8) + 2))
        sheet.freeze_panes(1, 0)
        sheet.autofilter(0, 0, len(frame), len(frame.columns) - 1)

    def _get_format(self, style: Style) -> Format:
        return self._get_cached_format(**{"font_name": "Arial", "font_size": _FONT_SIZE, "valign": "top"} | style)

    def _write_table(self, table: Table) -> None:
        # Each table column gets one grid column, and its fraction of the remaining ones.
        remaining_count = max(0, _GRID_COLUMN_COUNT - len(table.columns))
        cumulative_fractions = accumulate(table.width_fractions, initial=0.0)
        edges = [index + round(remaining_count * fraction) for index, fraction in enumerate(cumulative_fractions)]
        alignments: list[Style] = [
            {"align": "right"} if is_numeric else {"align": "left", "indent": 1}
            for is_numeric in table.numeric_column_mask
        ]
        if table.header:
            self._write_row(table.header, edges, [_HEADER_STYLE | alignment for alignment in alignments])
        for cells in table.rows:
            self._write_row(cells, edges, [_ROW_STYLE | alignment for alignment in alignments])

    def _write_row(self, cells: Sequence[Cell], edges: Sequence[int], styles: Sequence[Style]) -> None:
        """Write `cells` between the grid columns `edges`. Text above `_MAX_ROW_HEIGHT` continues in further rows."""
        font_size = styles[0].get("font_size", _FONT_SIZE)
        line_height = 1.3 * font_size
        character_pixels = _CHARACTER_PIXELS * font_size / _FONT_SIZE
        column_ranges = list(pairwise(edges))
        chunks_by_cell = []
        for cell, (start, end) in zip(cells, column_ranges, strict=True):
            width = ((end - start) * _GRID_COLUMN_PIXELS - _CELL_PADDING_PIXELS) / character_pixels
            max_lines = int(_MAX_ROW_HEIGHT / line_height)
            chunks_by_cell.append(split_into_chunks(convert_to_spans(cell), width, max_lines, _estimate_width))

        for chunk_index in range(max(map(len, chunks_by_cell))):
            line_count = max(chunks[chunk_index].line_count for chunks in chunks_by_cell if chunk_index < len(chunks))
            self._sheet.set_row(self._row_index, line_count * line_height + 6)
            for cell, chunks, (start, end), style in zip(cells, chunks_by_cell, column_ranges, styles, strict=True):
                content = cell
                if chunk_index > 0 or not isinstance(cell, Number | Bar):
                    content = chunks[chunk_index].spans if chunk_index < len(chunks) else []
                self._write_cell(content, start, end - 1, style | {"text_wrap": True})
            self._row_index += 1

    def _write_cell(self, cell: Cell, first_column: int, last_column: int, style: Style) -> None:
        sheet, row_index, spans = self._sheet, self._row_index, convert_to_spans(cell)
        if len(spans) == 1 and (fill := get_cell_fill(cell) or spans[0].shade):
            style = style | {"bg_color": f"#{fill.opaque_hex}"}
        if last_column > first_column:
            sheet.merge_range(row_index, first_column, row_index, last_column, "", self._get_format(style))
        if isinstance(cell, Bar):
            sheet.write_number(row_index, first_column, cell.value, self._get_format(style))
            sheet.conditional_format(row_index, first_column, row_index, first_column, _build_data_bar(cell))
        elif isinstance(cell, Number) and not pd.isna(cell.value):
            number_style = style | {"num_format": _build_number_format(cell)}
            sheet.write_number(row_index, first_column, cell.value, self._get_format(number_style))
        else:
            self._write_text(sheet, row_index, first_column, spans, style)

    def _write_text(
        self, sheet: Worksheet, row_index: int, column_index: int, spans: Sequence[Span], style: Style
    ) -> None:
        runs = [
            (style | _build_font_style(span, is_rich_text=len(spans) > 1), text)
            for span in spans
            for text in _FORCED_RUN_BOUNDARY.split(span.text)
        ]
        if len(runs) > 1:
            arguments = [argument for run_style, text in runs for argument in (self._get_format(run_style), text)]
            sheet.write_rich_string(row_index, column_index, *arguments, self._get_format(style))
            return
        run_style, text = runs[0] if runs else (style, "")
        if text:
            sheet.write_string(row_index, column_index, text, self._get_format(run_style))
        else:
            sheet.write_blank(row_index, column_index, None, self._get_format(style))


def _build_font_style(span: Span, *, is_rich_text: bool) -> Style:
    """A run of rich text cannot have a fill, so its shade becomes the font's color and weight."""
    font: Style = {"bold": span.bold, "italic": span.italic, "font_strikeout": span.strike}
    if span.shade and is_rich_text:
        font |= {"font_color": _compute_font_color(span.shade), "bold": span.bold or span.shade.strength >= 0.5}
    return {name: value for name, value in font.items() if value}


def _compute_font_color(shade: Shade) -> str:
    # From black to 85% of the full color, which is too light for small text.
    brightness = 0.85 * round(shade.strength**0.5, 1)
    return "#" + bytes(round(channel * brightness) for channel in bytes.fromhex(shade.color[1:])).hex().upper()


def _build_number_format(number: Number) -> str:
    digits = f"{0:.{number.decimals}f}"
    if number.percent:
        digits += "%"
    return f"+#,##{digits};-#,##{digits}" if number.signed else f"#,##{digits}"


def _build_data_bar(bar: Bar) -> Style:
    return {
        "type": "data_bar",
        "bar_only": True,
        "bar_solid": True,
        "bar_no_border": True,
        "bar_color": f"#{bar.color}",
        "bar_negative_color": f"#{bar.color}",
        "min_type": "num",
        "min_value": bar.low,
        "max_type": "num",
        "max_value": bar.high,
    }


def _estimate_width(character: str) -> float:
    """Return the width in Arial, in units of `_CHARACTER_PIXELS`."""
    if unicodedata.east_asian_width(character) in "WF":
        return 2.3
    if character in "MWmw":
        return 2
    if character.isupper():
        return 1.45
    return 1.15 if character.isdigit() else 1


def _truncate_to_cell_limit(text: str) -> str:
    encoded = text.encode("utf-16-le")
    if len(encoded) <= 2 * _MAX_CELL_LENGTH:
        return text
    return encoded[: 2 * (_MAX_CELL_LENGTH - 1)].decode("utf-16-le", errors="ignore") + "…"
