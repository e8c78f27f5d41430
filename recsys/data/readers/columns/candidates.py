"""The columns that could serve for a field, and the operations that narrow them down."""

from collections.abc import Callable, Iterable
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

from recsys.data.readers.columns.names import rank_name
from recsys.data.readers.columns.profile import Column

USER, ITEM = "user_id", "item_id"


@dataclass(frozen=True)
class Candidates:
    """The candidates for one field, the likeliest first. With none, the table lacks the field."""

    columns: list[Column] = field(default_factory=list)
    _: KW_ONLY
    is_doubtful: bool = False  # the table may as well lack the field, so even one column needs confirming
    is_joined: bool = False  # the columns together make up the field

    @property
    def selected(self) -> Column | None:
        """The field's column, or the first of those that are joined; None while the field is absent or unclear."""
        is_settled = self.is_joined or (len(self.columns) == 1 and not self.is_doubtful)
        return self.columns[0] if is_settled else None


@dataclass(frozen=True, kw_only=True)
class TableContext:
    """What is known about the table when the candidates for a field are sought."""

    columns: list[Column]  # all of them
    unused: list[Column]  # those that are not candidates for an earlier field, without nested ones
    selected: dict[str, Column]  # by field
    has_header: bool
    is_complete: bool  # the columns hold every row, not only the first batch

    def find_named_columns(self, field: str) -> list[Column]:
        return [column for column in self.unused if rank_name(field, column.name)]

    def is_item_property(self, column: Column) -> bool:
        """Whether all reviews of an item share the value, as they share its description or its mean rating."""
        item = self.selected.get(ITEM)
        return item.determines(column) if item else column.filled_count > 1 and column.distinct_count == 1

    @property
    def has_known_names(self) -> bool:
        """Whether the header is in a known vocabulary. Then an unknown name is informative too."""
        return any(rank_name(field, column.name) for field in ("rating", "text") for column in self.columns)


def is_library(columns: Iterable[Column]) -> bool:
    """Whether the table is one person's library, such as a Goodreads export with its "My Rating"."""
    return any(column.words[:1] in (("my",), ("your",)) and rank_name("rating", column.name) for column in columns)


def prefer_columns(columns: list[Column], predicate: Callable[[Column], object]) -> list[Column]:
    """Keep the columns that satisfy `predicate`, unless none does."""
    return (list(filter(predicate, columns)) or columns) if len(columns) > 1 else columns


def select_best_named(field: str, columns: list[Column]) -> list[Column]:
    """Keep the columns whose names have the best rank for `field`."""
    ranks: list[Any] = [rank_name(field, column.name) for column in columns]
    return drop_duplicate_columns([column for column, rank in zip(columns, ranks, strict=True) if rank == min(ranks)])


def drop_duplicate_columns(columns: list[Column]) -> list[Column]:
    """Keep one of several columns that all hold the same values."""
    if len(columns) < 2 or columns[0].filled_count <= 10:
        return columns
    if all(column.values.equals(columns[0].values) for column in columns):
        return [min(columns, key=lambda column: column.name)]
    return columns
