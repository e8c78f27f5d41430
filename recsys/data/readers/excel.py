"""Excel workbooks: which sheets hold the table, and their rows."""

import io
import re
import warnings
import zipfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Any

import pandas as pd

from recsys.core.errors import Remedy, UserError
from recsys.data.readers.columns.names import rank_name
from recsys.data.readers.header import SCANNED_ROW_COUNT, find_header, format_cell
from recsys.data.readers.streams import InputFile
from recsys.data.readers.table import ReadOptions, Result, Row, Table, build_grid_table, deduplicate_names

_build_array = partial(pd.array, dtype=object)
_FORMAT_ERRORS = (KeyError, IndexError, ValueError, SyntaxError, OSError)
_UNREADABLE_MESSAGE = "It is not a readable Excel workbook. Save it as .xlsx or CSV."


class AmbiguousSheetError(UserError):
    """The user has to choose one of the workbook's `sheets`."""

    def __init__(self, message: str, sheets: Sequence[str], *, remedy: Remedy) -> None:
        super().__init__(message, remedy=remedy)
        self.sheets = tuple(sheets)


def _find_vertical_merges(xml: bytes) -> dict[int, list[tuple[int, int]]]:
    """Map each row number to the (column index, last row) of the cells merged downwards from it.

    openpyxl lists merged cells only when it loads a whole workbook into memory.
    """
    from openpyxl.utils import column_index_from_string

    merges: dict[int, list[tuple[int, int]]] = {}
    for letters, first_row, last_row in re.findall(rb'mergeCell ref="([A-Z]+)(\d+):\1(\d+)"', xml):
        merges.setdefault(int(first_row), []).append((column_index_from_string(letters.decode()) - 1, int(last_row)))
    return merges


class _Sheet:
    """A worksheet with its header located. `preview` is a table of its first rows."""

    def __init__(self, worksheet: Any, archive: zipfile.ZipFile, header_row: int | None) -> None:
        worksheet.reset_dimensions()  # some exporters declare a wrong size
        self._worksheet = worksheet
        self._merges = _find_vertical_merges(archive.read(worksheet._worksheet_path))
        self.title: str = worksheet.title
        rows = list(islice(worksheet.values, SCANNED_ROW_COUNT + (header_row or 0)))
        self.names, self._start, layout = find_header(rows, header_row if len(rows) >= (header_row or 0) else None)
        self.preview = build_grid_table(self.names, self._enumerate_rows(rows), _build_array, layout)

    def _enumerate_rows(self, rows: Any) -> Iterator[tuple[int, Row]]:
        width = len(self.names)
        merged: dict[int, tuple[int, Any]] = {}  # column index: the last row of its latest merge, and the value
        for row_number, row in islice(enumerate(rows, 1), self._start, None):
            # Notes beside the table shift no cell, unlike a stray separator in text.
            cells = [*row[:width], *[None] * (width - len(row))]
            merged |= {
                index: (last_row, cells[index]) for index, last_row in self._merges.get(row_number, ()) if index < width
            }
            if any(map(format_cell, cells)):
                for index, (last_row, value) in merged.items():
                    if row_number <= last_row:
                        cells[index] = value
                yield row_number, cells

    def read_rows(self, names: Sequence[str]) -> Iterator[tuple[int, Row]]:
        """Yield numbered rows of the columns `names`, followed by the sheet's title."""
        indices = [self.names.index(name) for name in names]
        for row_number, row in self._enumerate_rows(self._worksheet.values):
            yield row_number, (*[row[index] for index in indices], self.title)


def _select_sheets(sheets: list[_Sheet], score_table: Callable[[Table], int]) -> list[_Sheet]:
    """Return the best sheet, with the sheets that continue it under the same column names."""
    non_empty = [sheet for sheet in sheets if len(sheet.preview.head)]
    if len(non_empty) < 2:
        return non_empty or sorted(sheets, key=lambda sheet: -len(sheet.names))[:1]
    scores = {sheet: score_table(sheet.preview) for sheet in non_empty}
    best_sheet = max(non_empty, key=lambda sheet: (scores[sheet], len(sheet.preview.head)))
    selected = [sheet for sheet in non_empty if set(sheet.preview.names) == set(best_sheet.preview.names)]
    rows = pd.concat([sheet.preview.head.astype(str).drop_duplicates() for sheet in selected])
    alternatives = [
        sheet
        for sheet in non_empty
        if sheet not in selected and scores[sheet]
        if scores[sheet] == scores[best_sheet] or len(sheet.preview.head) > len(best_sheet.preview.head)
    ]
    # Sheets that share many rows are versions of one table, such as "Raw" and "Cleaned". Where each sheet is an
    # item, a few equal rows are just reviews that were posted twice.
    duplicate_count = rows.duplicated().sum()
    has_items = any(rank_name("item_id", name) for name in best_sheet.preview.names)
    min_row_count = min(len(sheet.preview.head) for sheet in selected)
    are_versions = 4 * duplicate_count > min_row_count and (has_items or duplicate_count >= 10)
    if alternatives or are_versions:
        titles = [sheet.title for sheet in (*selected, *alternatives)]
        raise AmbiguousSheetError(
            f"The sheets {', '.join(titles)} could each serve.",
            [sheet.title for sheet in sheets],
            remedy=Remedy("set_option", "sheet", best_sheet.title, purpose="To choose one"),
        )
    return selected


def _concatenate_rows(sheets: Sequence[_Sheet], names: Sequence[str]) -> Iterator[tuple[int, Row]]:
    """Yield the rows of all `sheets`. Row numbers count on from one sheet to the next."""
    offset = 0
    for sheet in sheets:
        row_number = 0
        for row_number, row in sheet.read_rows(names):
            yield offset + row_number, row
        offset += row_number


def _open_table(content: io.BytesIO, options: ReadOptions[Result]) -> Table:
    import openpyxl

    with warnings.catch_warnings(action="ignore"):  # about styles, which are not read
        workbook = openpyxl.load_workbook(content, read_only=True, data_only=True)
    visible_sheets = {sheet.title: sheet for sheet in workbook.worksheets if sheet.sheet_state == "visible"}
    open_sheet = partial(_Sheet, archive=zipfile.ZipFile(content), header_row=options.header_row)
    if options.sheet is None:
        sheets = _select_sheets(list(map(open_sheet, visible_sheets.values())), options.score_table)
    elif matches := [sheet for sheet in workbook.worksheets if sheet.title.casefold() == options.sheet.casefold()]:
        sheets = [open_sheet(matches[0])]
    else:
        raise AmbiguousSheetError(
            f"It has no sheet '{options.sheet}'. Its sheets are: {', '.join(visible_sheets)}.",
            list(visible_sheets),
            remedy=Remedy("set_option", "sheet", purpose="To choose one"),
        )
    names = sheets[0].preview.names
    sheet_column = deduplicate_names([*names, "sheet"])[-1] if len(sheets) > 1 else None
    layout = replace(
        sheets[0].preview.layout,
        lost_row_count=sum(sheet.preview.layout.lost_row_count for sheet in sheets),
        sheets=tuple(sheet.title for sheet in sheets),
        all_sheets=tuple(visible_sheets),
        sheet_column=sheet_column,
    )
    return build_grid_table(
        [*names, sheet_column or ""], _translate_format_errors(_concatenate_rows(sheets, names)), _build_array, layout
    )


def _translate_format_errors(rows: Iterator[tuple[int, Row]]) -> Iterator[tuple[int, Row]]:
    """Turn parsing errors into a UserError. openpyxl parses lazily, so one can occur at any row."""
    try:
        yield from rows
    except _FORMAT_ERRORS as error:
        raise UserError(_UNREADABLE_MESSAGE) from error


def read_workbook(file: InputFile, options: ReadOptions[Result]) -> Result:
    """Select the sheets that hold the table, and return `options.consume` of their rows."""
    content = io.BytesIO(file.read_all())
    file.check_size(sum(member.file_size for member in zipfile.ZipFile(content).infolist()))
    try:
        table = _open_table(content, options)
    except UserError:
        raise
    except _FORMAT_ERRORS as error:
        raise UserError(_UNREADABLE_MESSAGE) from error
    return options.consume(table)
