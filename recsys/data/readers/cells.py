"""The cells of the selected columns of a file of reviews or pairs."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import pandas as pd

from recsys.core.errors import UserError
from recsys.data import anonymous
from recsys.data.cleaning import clean_texts, convert_to_strings
from recsys.data.readers import attributes
from recsys.data.readers.columns import mapping
from recsys.data.readers.columns.mapping import Selection, find_columns, validate_selection
from recsys.data.readers.columns.names import rank_name
from recsys.data.readers.dispatch import EMPTY_MESSAGE, TableSource, read_table
from recsys.data.readers.items import find_title_column
from recsys.data.readers.table import Layout, ReadOptions, Result, Table

ID_FIELDS = ["user_id", "item_id"]


@dataclass(frozen=True, kw_only=True)
class Cells:
    """A source's cells as trimmed strings, under the field names."""

    frame: pd.DataFrame
    selection: Selection
    layout: Layout
    names: list[str]
    title_column: str | None = None


@dataclass(frozen=True, kw_only=True)
class CellReader:
    """Selects the columns from the first batch, then reads only those."""

    source: TableSource
    fields: Sequence[str]
    required_fields: Sequence[str]
    overrides: Mapping[str, str] = field(default_factory=dict)  # the user's choices, from field to column name
    defaults: Mapping[str, str] = field(default_factory=dict)  # like `overrides`, for the names that the source has
    sheet: str | None = None
    header_row: int | None = None
    head_only: bool = False
    hash_text: bool = False  # hold `text_hash` in place of the text
    row_numbers: pd.Index | None = None  # keep only these rows, and only their text

    def select_columns(self, table: Table) -> Selection:
        if not table.names:
            raise UserError(EMPTY_MESSAGE)
        return mapping.select_columns(table, self.fields, self._filter_defaults(table.names) | dict(self.overrides))

    def _filter_defaults(self, names: Sequence[str]) -> dict[str, str]:
        """Return the `defaults` that fit a table with the columns `names`."""
        overridden_names = {match for name in self.overrides.values() if name for match in find_columns(name, names)}

        def is_applicable(field: str, name: str) -> bool:
            if field in names or name in overridden_names:
                return False
            if name:
                return name in names
            return not any(rank_name(field, other) for other in names)  # a field stays omitted unless a name fits it

        return {field: name for field, name in self.defaults.items() if is_applicable(field, name)}

    def score_table(self, table: Table) -> int:
        """Count the fields that have candidates, the text twice. A table that lacks a required field scores 0."""
        try:
            candidates = self.select_columns(table).candidates
        except UserError:
            return 0
        if not all(candidates[field] for field in self.required_fields):
            return 0
        return sum(2 if field == "text" else 1 for field, names in candidates.items() if names)

    def build_options(self, consume: Callable[[Table], Result]) -> ReadOptions[Result]:
        return ReadOptions(
            consume=consume,
            score_table=self.score_table,
            sheet=self.sheet,
            header_row=self.header_row,
            head_only=self.head_only,
        )

    def read_cells(self) -> Cells:
        def needs_late_names(cells: Cells, late_names: Sequence[str]) -> bool:
            return bool(self._match_late_names(cells.selection, late_names))

        options = replace(self.build_options(self._collect_cells), needs_late_names=needs_late_names)
        return read_table(self.source, options)

    def _match_late_names(self, selection: Selection, late_names: Sequence[str]) -> dict[str, str]:
        """Map each field that `selection` lacks, and that the user has not omitted, to a late name that fits it."""
        missing_fields = [
            field for field in self.fields if field not in selection.columns and self.overrides.get(field) != ""
        ]
        return {field: name for name in late_names for field in missing_fields if rank_name(field, name)}

    def _collect_cells(self, table: Table) -> Cells:
        selection = self.select_columns(table)
        if late_columns := self._match_late_names(selection, table.late_names):
            table = replace(table, head=table.head.assign(**dict.fromkeys(late_columns.values(), "")))
            selection = replace(self, overrides={**self.overrides, **late_columns}).select_columns(table)
        if table.head.empty:
            raise UserError("It has a header and no rows. Export it again.")
        validate_selection(selection, self.required_fields, self.overrides)
        sources, title_column = self._select_sources(selection, is_complete=table.is_complete)
        names = list(dict.fromkeys(name for source_names in sources.values() for name in source_names))
        frame = table.collect_batches(names, partial(self._convert_batch, sources), head_only=self.head_only)
        return Cells(
            frame=frame, selection=selection, layout=table.layout, names=table.names, title_column=title_column
        )

    def _select_sources(self, selection: Selection, *, is_complete: bool) -> tuple[dict[str, list[str]], str | None]:
        """Return the table's columns for each output column, and the column of item titles, if there is one."""
        if self.row_numbers is not None:
            return {field: names for field, names in selection.sources.items() if field == "text"}, None
        sources = dict(selection.sources)
        if "rating" not in self.fields:  # pairs have no titles and no attributes
            return sources, None
        if title_column := find_title_column(selection):
            sources["title"] = [title_column]
        unused_columns = [column for column in selection.unused if column.name != title_column]
        for name in attributes.select_attributes(unused_columns, is_complete=is_complete):
            sources[attributes.COLUMN_PREFIX + name] = [name]
        return sources, title_column

    def _convert_batch(self, sources: Mapping[str, list[str]], batch: pd.DataFrame) -> pd.DataFrame:
        if self.row_numbers is not None:
            batch = batch[self.row_numbers.get_indexer(batch.index) >= 0]
        columns = {field: convert_to_strings(batch[names[0]]) for field, names in sources.items() if field != "text"}
        if "text" in sources:
            text, *other_texts = (clean_texts(batch[name]) for name in sources["text"])
            if other_texts:
                text = text.str.cat(other_texts, sep="\n").str.strip()
            columns |= {"text_hash": anonymous.hash_texts(text)} if self.hash_text else {"text": text}
        return pd.DataFrame(columns, batch.index)
