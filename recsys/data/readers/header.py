"""Detection of the header among a grid's first rows, by the types of their cells."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

from recsys.core.errors import Remedy, UserError
from recsys.data.readers.columns.names import count_known_names
from recsys.data.readers.table import Layout, Row, deduplicate_names

SCANNED_ROW_COUNT = 100  # the header is in the first half of these
MAX_NAME_LENGTH = 100_000

_CELL_TYPES = re.compile(
    r"(?P<date>\d{4}[-/.]\d\d?[-/.]\d\d?\b.{0,25}|\d\d?[-/.]\d\d?[-/.]\d{2,4}\b.{0,25})"
    r"|(?P<number>[-+]?\d+(?:[.,]\d+)?(?:e[-+]?\d+)?|[★⭐☆]+|(?:rated )?\d(?:[.,]\d)?(?: ?/ ?\d+| stars?| out of .*))"
    r"|(?P<boolean>true|false)",
    re.IGNORECASE,
)


def format_cell(cell: Any) -> str:
    return "" if cell is None else str(cell).strip()


def _infer_cell_types(row: Row) -> dict[int, str]:
    """Return "date", "number", "boolean" or "text" for each non-empty cell, by column index."""
    cells = {index: text for index, text in enumerate(map(format_cell, row)) if text}
    matches = {index: _CELL_TYPES.fullmatch(text[:60]) for index, text in cells.items()}
    return {index: str(match.lastgroup) if match else "text" for index, match in matches.items()}


def _count_known_names(row: Row) -> int:
    return count_known_names(set(map(format_cell, row)))


def score_delimiter(rows: Sequence[Row]) -> tuple[int, int]:
    """Score the rows that a delimiter gives: the right one gives equal widths, typed cells and known names."""
    rows = [row for row in rows if len(row) > 1]
    if not rows:
        return 0, 0
    width, row_count = Counter(map(len, rows)).most_common(1)[0]
    typed_row_count = sum(bool(set(_infer_cell_types(row).values()) - {"text"}) for row in rows)
    return row_count + 2 * typed_row_count + max(map(_count_known_names, rows[:10])), width


def _find_table_start(rows: Sequence[Row]) -> tuple[int, bool]:
    """Return the index of the table's first row, and whether that row is a header."""
    types = [_infer_cell_types(row) for row in rows]
    multi_cell_indices = [index for index, cells in enumerate(types) if len(cells) > 1]
    if not multi_cell_indices:
        return next((index for index, cells in enumerate(types) if cells), 0), True
    # The later rows are data even under a long banner, so they give each column's type.
    body = [types[index] for index in multi_cell_indices[len(multi_cell_indices) // 2 :]]
    type_counts = Counter(cell for cells in body for cell in cells.items())
    typed_columns = {
        (index, cell_type)
        for (index, cell_type), count in type_counts.items()
        if cell_type != "text" and 2 * count > len(body)
    }
    median_width = sorted(map(len, body))[len(body) // 2]

    def is_data_row(index: int) -> bool:
        return (
            2 * len(typed_columns & types[index].items()) > len(typed_columns) and 2 * len(types[index]) > median_width
        )

    def is_mostly_text(index: int) -> bool:
        return 2 * list(types[index].values()).count("text") > len(types[index])

    first_data_index = next(filter(is_data_row, multi_cell_indices), len(rows))
    # A banner such as "Total | 120" can pass for data, but not for a full row of a wider table.
    first_full_index = next(
        (index for index in multi_cell_indices if is_data_row(index) and len(types[index]) >= min(3, median_width)),
        len(rows),
    )
    candidates = [index for index in multi_cell_indices if index < SCANNED_ROW_COUNT // 2 and not is_data_row(index)]
    known_name_counts = {index: _count_known_names(rows[index]) for index in candidates if is_mostly_text(index)}
    header_indices = [
        index
        for index, name_count in known_name_counts.items()
        if name_count > 1 or (index < first_full_index and 2 * len(types[index]) > median_width)
    ]
    if header_indices:
        return max(
            header_indices,
            key=lambda index: (known_name_counts[index] > 1, len(types[index]), known_name_counts[index], -index),
        ), True
    start = min(first_data_index, multi_cell_indices[-1]) if typed_columns else multi_cell_indices[0]
    is_range_header = list(map(format_cell, rows[start])) == list(map(str, range(len(rows[start]))))  # pandas' default
    return start, is_range_header or not typed_columns


def find_header(rows: Sequence[Row], header_row: int | None) -> tuple[list[str], int, Layout]:
    """Locate the table in the first rows of a grid.

    Args:
        rows: The first rows, empty ones included.
        header_row: The header's row number from 1, 0 for no header, or None to detect it.

    Returns:
        The column names ("column 1" and so on without a header), the index of the first data row, and the layout.
    """
    if header_row is None:
        start, has_header = _find_table_start(rows)
    elif header_row == 0:
        start, has_header = 0, False
    elif header_row <= len(rows) and any(map(format_cell, rows[header_row - 1])):
        start, has_header = header_row - 1, True
    else:
        remedy = Remedy("set_option", "header_row", purpose="To name another row")
        raise UserError(f"Row {header_row:,} is empty, so it cannot be the header.", remedy=remedy)
    if not rows:
        return [], 0, Layout()
    if has_header:
        names = deduplicate_names(map(format_cell, rows[start]))
    else:
        width_counts = Counter(len(row) for row in rows[start:] if len(row))
        width = width_counts.most_common(1)[0][0] if width_counts else 0
        names = [f"column {number}" for number in range(1, max(width, len(rows[start])) + 1)]
    if any(len(name) > MAX_NAME_LENGTH for name in names):
        raise UserError(f"Row {start + 1:,}, the header, has a name of over {MAX_NAME_LENGTH:,} characters.")
    widths = [len(_infer_cell_types(row)) for row in rows[:start]]
    lost_row_count = sum(width > max(2, len(names) / 2) for width in widths)
    layout = Layout(
        header_row=start + 1 if has_header else 0,
        title_row_count=sum(map(bool, widths)) - lost_row_count,
        lost_row_count=lost_row_count,
    )
    return names, start + 1 if has_header else start, layout
