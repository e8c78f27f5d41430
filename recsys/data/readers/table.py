"""An open source as batches of raw cells, and the options that every format reader takes."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice
from typing import Any, Generic, TypeVar

import pandas as pd
import psutil

from recsys.core.errors import Remedy, UserError
from recsys.data.cleaning import BATCH_ROW_COUNT

Row = Sequence[Any]
Result = TypeVar("Result")

PEAK_MEMORY_FACTOR = 3  # cleaning a table takes this many times its size


@dataclass(frozen=True, kw_only=True)
class Layout:
    """Where the table is in its file."""

    header_row: int | None = None  # from 1; 0 for no header; None for a format whose rows name their fields
    title_row_count: int = 0  # non-empty rows above the table that are narrower than it
    lost_row_count: int = 0  # rows above the header that are as wide as the table
    sheets: tuple[str, ...] = ()  # the sheets that are read
    all_sheets: tuple[str, ...] = ()  # the workbook's visible sheets
    sheet_column: str | None = None  # an added column that holds each row's sheet name


@dataclass(frozen=True, kw_only=True)
class Table:
    """Batches have unique column names, and are indexed by the row numbers that an editor shows."""

    head: pd.DataFrame  # the first batch, with every column
    names: list[str]  # every column name; JSON rows can add names while `read_rest` runs
    late_names: Sequence[str] = ()  # on a second pass over JSON, the names that the first pass added
    read_rest: Callable[[Sequence[str]], Iterable[pd.DataFrame]] = lambda names: ()
    get_fraction_read: Callable[[], float] = lambda: 1.0
    layout: Layout = field(default_factory=Layout)

    @property
    def is_complete(self) -> bool:
        """Whether `head` is known to hold every row."""
        return len(self.head) < BATCH_ROW_COUNT

    def collect_batches(
        self, names: Sequence[str], convert: Callable[[pd.DataFrame], pd.DataFrame], *, head_only: bool = False
    ) -> pd.DataFrame:
        """Concatenate `convert` of each batch of the columns `names`.

        Raises:
            UserError: As soon as the batches read so far show that the result would not fit in memory.
        """
        memory_bytes = psutil.virtual_memory().total
        batches, byte_count = [], 0
        for batch in chain([self.head.reindex(columns=names)], () if head_only else self.read_rest(names)):
            batches.append(convert(batch))
            byte_count += batches[-1].memory_usage(deep=True).sum()
            required_bytes = PEAK_MEMORY_FACTOR * byte_count / self.get_fraction_read() if len(batch) else 0
            if required_bytes > memory_bytes and not head_only:
                raise UserError(
                    f"It would need about {required_bytes / 1e9:,.0f} GB of memory, and this machine has "
                    f"{memory_bytes / 1e9:,.0f} GB. Use a part of it.",
                    remedy=Remedy("set_option", "sample", purpose="To keep only some of its users"),
                )
        return pd.concat(batches)


@dataclass(frozen=True, kw_only=True)
class ReadOptions(Generic[Result]):
    """How to open a source, and what to do with its table."""

    # Runs while the file is open. It runs again if a TSV proves to be unquoted, or if `needs_late_names` says so.
    consume: Callable[[Table], Result]
    # Given the result and the JSON fields that first occur after the first batch, whether to read the file again.
    needs_late_names: Callable[[Result, Sequence[str]], bool] = lambda result, names: False
    score_table: Callable[[Table], int]  # ranks the sheets of a workbook; 0 rules a sheet out
    sheet: str | None = None
    header_row: int | None = None
    head_only: bool = False  # `consume` does not call `read_rest`
    expand_reviews: bool = True  # a JSON object that holds a list of reviews yields one row for each


def split_batches(rows: Iterable[tuple[int, Any]]) -> Iterator[dict[int, Any]]:
    """Group numbered rows into non-empty batches that map row numbers to rows."""
    rows = iter(rows)
    while batch := dict(islice(rows, BATCH_ROW_COUNT)):
        yield batch


def deduplicate_names(names: Iterable[str]) -> list[str]:
    """Number repeated names as "rating", "rating (2)". Empty names stay empty."""
    unique_names: list[str] = []
    seen_names = set()
    for name in names:
        candidate, count = name, 1
        while candidate and candidate in seen_names:
            count += 1
            candidate = f"{name} ({count})"
        unique_names.append(candidate)
        seen_names.add(candidate)
    return unique_names


def build_grid_table(
    names: list[str],
    rows: Iterable[tuple[int, Row]],
    build_array: Callable[[list[Any]], Any],
    layout: Layout,
    get_fraction_read: Callable[[], float] = lambda: 1.0,
) -> Table:
    """Build a table from numbered rows of `len(names)` cells. `build_array` converts one column's cells."""
    indices = {name: index for index, name in enumerate(names) if name}
    batches = split_batches(rows)

    def build_frame(batch: dict[int, Row], selected: Sequence[str]) -> pd.DataFrame:
        columns = {}
        for name in selected:
            index = indices[name]
            columns[name] = build_array([row[index] for row in batch.values()])
        return pd.DataFrame(columns, pd.Index(list(batch), dtype="int64"))

    return Table(
        head=build_frame(next(batches, {}), list(indices)),
        names=list(indices),
        read_rest=lambda selected: (build_frame(batch, selected) for batch in batches),
        get_fraction_read=get_fraction_read,
        layout=layout,
    )
