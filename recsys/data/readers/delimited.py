"""Delimited text: CSV, TSV, RecBole's atomic files and MovieLens's `::` files."""

import csv
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

import pandas as pd

from recsys.core.errors import UserError
from recsys.data.readers.columns.names import RECBOLE_FIELD
from recsys.data.readers.header import SCANNED_ROW_COUNT, find_header, score_delimiter
from recsys.data.readers.streams import MAX_LINE_LENGTH, InputFile
from recsys.data.readers.table import ReadOptions, Result, Row, build_grid_table

DELIMITERS = ("\t", "::", ";", "|", ",")  # on a tie the first wins, being rarer inside a cell
FORMULA_GUARD = r"^'([=+\-@])"  # how CSV exports keep a cell from becoming a formula
_UNIT_SEPARATOR = "\x1f"  # replaces "::", since the csv module takes one character


def read_delimited(file: InputFile, encoding: str, options: ReadOptions[Result]) -> Result:
    """Detect the delimiter, the header and the quoting of `file`, and return `options.consume` of its table."""
    csv.field_size_limit(MAX_LINE_LENGTH)
    header_row = options.header_row or 0
    first_lines = list(islice(file.read_lines(encoding), SCANNED_ROW_COUNT + header_row))
    delimiter = _detect_delimiter(first_lines[max(0, header_row - 1) :])
    names, start, layout = find_header(_split_lines(first_lines, delimiter), options.header_row)
    if layout.header_row:  # a name may hold a line break
        reader = _build_csv_reader(first_lines[start - 1 :], delimiter)
        next(reader)
        start += reader.line_num - 1

    def read_rows(*, is_quoted: bool) -> Result:
        lines = islice(file.read_lines(encoding), start, None)
        rows = _split_rows(lines, delimiter, first_line_number=start + 1, width=len(names), is_quoted=is_quoted)
        return options.consume(build_grid_table(names, rows, _build_array, layout, file.get_fraction_read))

    try:
        return read_rows(is_quoted=delimiter != "::" and not RECBOLE_FIELD.search(names[0]))
    except csv.Error as error:
        if delimiter != "\t":
            raise UserError(str(error)) from error
    # Databases dump tab-separated text with no quoting, so a quote there is part of the review.
    try:
        return read_rows(is_quoted=False)
    except csv.Error as error:
        raise UserError(str(error)) from error


def _detect_delimiter(lines: list[str]) -> str:
    # A space splits any line of prose, so it counts only if nothing else occurs and all widths are equal.
    delimiter = max(DELIMITERS, key=lambda candidate: score_delimiter(_split_lines(lines, candidate)))
    widths = {len(line.split()) for line in lines if line.strip()}
    if not any(delimiter in line for line in lines) and len(widths) == 1 and min(widths) > 2:
        return " "
    return delimiter


def _build_csv_reader(lines: Iterable[str], delimiter: str, **csv_options: Any) -> Any:
    if delimiter == "::":
        lines, delimiter = (line.replace("::", _UNIT_SEPARATOR) for line in lines), _UNIT_SEPARATOR
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, **csv_options)


def _split_lines(lines: list[str], delimiter: str) -> list[Row]:
    """Return one row for each line. The lines that continue a quoted cell give empty rows."""
    rows: list[Row] = []
    while len(rows) < len(lines):
        reader = _build_csv_reader(lines[len(rows) :], delimiter, strict=True)
        try:
            rows.append(next(reader))
            rows.extend(() for _ in range(reader.line_num - 1))
        except csv.Error:  # a stray quote, or a cell that runs past `lines`
            rows.append(next(_build_csv_reader([lines[len(rows)]], delimiter)))
    return rows


def _build_array(cells: list[str]) -> Any:
    column = pd.Series(cells, dtype="str")
    if column.str.startswith("'").any():
        column = column.str.replace(FORMULA_GUARD, r"\1", regex=True)
    return column.array


def _split_rows(
    lines: Iterable[str], delimiter: str, *, first_line_number: int, width: int, is_quoted: bool
) -> Iterator[tuple[int, Row]]:
    """Yield each non-empty row with its line number, padded to at least `width` cells."""
    reader = _build_csv_reader(
        lines, delimiter, quoting=csv.QUOTE_MINIMAL if is_quoted else csv.QUOTE_NONE, strict=True
    )
    line_number = first_line_number
    try:
        for row in reader:
            next_line_number = first_line_number + reader.line_num
            if (
                delimiter == "\t"
                and next_line_number > line_number + 1
                and any(cell.count("\t") >= width - 1 for cell in row)
            ):
                raise csv.Error("a quote swallows the next row")
            if len(row) == width:
                if any(row):
                    yield line_number, row
            elif any(map(str.strip, row[width:])):
                raise UserError(
                    f"Row {line_number:,} has {len(row)} cells, and the header has {width}. "
                    "Put quotes around cells that hold the separator, or export the file again."
                )
            elif not is_quoted and 0 < len(row) < width and row[0].strip():
                raise csv.Error("a row ends early")
            elif any(map(str.strip, row)):
                yield line_number, [*row, *[""] * (width - len(row))]
            line_number = next_line_number
    except csv.Error as error:
        raise csv.Error(
            f"Row {line_number:,} has a stray quote or is cut off ({error}). Put the whole cell in quotes and "
            "double the quotes inside it, or export the file again."
        ) from error
