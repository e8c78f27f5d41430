"""The reader of item metadata: titles, brands, categories and images."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from recsys.core.errors import Remedy, UserError
from recsys.data.cleaning import clean_ids, clean_text, convert_to_string, convert_to_strings, find_rounded_ids
from recsys.data.readers import attributes
from recsys.data.readers.columns import names
from recsys.data.readers.columns.candidates import is_library, prefer_columns
from recsys.data.readers.columns.mapping import Selection, find_columns, format_column_list
from recsys.data.readers.columns.names import normalize_name, rank_name
from recsys.data.readers.columns.profile import Column
from recsys.data.readers.dispatch import TableSource, name_source_in_errors, read_table
from recsys.data.readers.excel import AmbiguousSheetError
from recsys.data.readers.table import ReadOptions, Result, Table

# For each item, the first of these columns that is filled gives the value.
FIELDS = {
    "title": "title name producttitle productname itemtitle itemname movietitle booktitle businessname",
    "brand": "brand brandname store manufacturer",
    "category": "category categories productcategory maincategory maincat genre genres class",
    "image": "image imageurl imurl images imageslarge imagelarge imageurlhighres imagelink thumbnail",
}
_KNOWN_NAMES = frozenset(" ".join(FIELDS.values()).split())
_OLD_AMAZON_IMAGE_PREFIX = re.compile(r"^http://ecx\.images-amazon\.com/images/")
_AMAZON_IMAGE_PREFIX = "https://images-na.ssl-images-amazon.com/images/"
_HTTPS_URL = re.compile(r"https://[^\s\"'<>\\]+")
_TITLE_SUFFIX = re.compile(r"\b(?:name|title|titel|titre|t[ií]tulo|nom|nombre)$")
_NON_TITLE_PATTERNS = (
    names.ATTRIBUTE,
    names.MEASURE,
    re.compile(r"description|author|director|store|manufacturer|seller"),
)


def find_title_column(selection: Selection) -> str | None:
    """Return the column of a file of reviews that holds the titles of its items, if there is exactly one."""
    if "item_id" not in selection.columns:
        return None
    item_column = selection.profiles[selection.columns["item_id"]]

    def is_title(column: Column) -> bool:
        is_bare, is_qualified = len(column.words) == 1, bool(rank_name("item_id", column.name))
        if item_column.repeat_fraction == 0:  # then a bare "title" may as well be the review's headline
            return is_qualified or (is_bare and is_library(selection.profiles.values()))
        return (
            (is_bare or is_qualified)
            and item_column.determines(column)
            and 2 * column.distinct_count > item_column.distinct_count
        )

    named_columns = [column for column in selection.unused if column.is_named(_TITLE_SUFFIX) and not column.is_nested]
    title_names = [column.name for column in named_columns if column.filled_count and is_title(column)]
    return title_names[0] if len(title_names) == 1 else None


def _build_column_error(cause: str, field: str, candidates: Sequence[Column], table: Table) -> UserError:
    """Build the error for a `field` with no single column. Several `candidates` replace `cause`."""
    if len(candidates) > 1:
        cause = f"The columns {' and '.join(repr(column.name) for column in candidates)} could each be the {field}."
    suggestion = {field: candidates[0].name} if candidates else None
    remedy = Remedy("set_option", "item_columns", suggestion, purpose=f"To name the {field} column")
    return UserError(f"{cause} {format_column_list(table.names)}", remedy=remedy)


def _find_id_candidates(columns: list[Column], item_ids: Collection[str]) -> list[Column]:
    """Return the candidates for the id: by name, and among those or failing those, by the ids that the reviews use."""
    columns = [column for column in columns if not column.is_nested]
    ranks = {column: rank for column in columns if (rank := rank_name("item_id", column.name))}
    title_names = FIELDS["title"].split()
    ranks = {column: rank for column, rank in ranks.items() if normalize_name(column.name) not in title_names}
    named_columns = [column for column, rank in ranks.items() if rank == min(ranks.values())]
    named_columns = named_columns or [column for column in columns if column.is_named(names.BARE_ID)]

    def count_matches(column: Column) -> int:
        is_key = column.repeat_fraction < 0.5 or column in named_columns
        return len(set(clean_ids(column.values).tolist()).intersection(item_ids)) if is_key else 0

    if not len(item_ids) or (len(named_columns) == 1 and count_matches(named_columns[0])):
        return named_columns
    match_counts = {column: count_matches(column) for column in columns}
    return [column for column, count in match_counts.items() if 2 * count > max(match_counts.values())] or named_columns


def _find_title_candidates(columns: list[Column], id_column: Column) -> list[Column]:
    """Return the candidates for the title among columns with no usual name: mostly distinct, and in words."""
    columns = [
        column
        for column in columns
        if not column.is_nested and column.sample and not column.is_named(*_NON_TITLE_PATTERNS)
        if not (column.is_number or column.is_url or column.is_date_like or column.is_boolean or column.is_code)
        if column.repeat_fraction <= 0.5 and column.mean_word_count <= 30
    ]
    columns = prefer_columns(
        columns, lambda column: (names.ITEM_WORDS | set(id_column.words)) & set(column.words) - {"id"}
    )
    return prefer_columns(columns, lambda column: column.is_named(names.HEADLINE))


def _is_review_table(column_names: Sequence[str]) -> bool:
    def has_field(field: str) -> bool:
        return any(rank_name(field, name) for name in column_names)

    has_user_id = any(rank_name("user_id", name) and normalize_name(name) == "userid" for name in column_names)
    return has_field("user_id") and has_field("rating") and (has_field("timestamp") or has_user_id)


def _select_sources(table: Table, overrides: Mapping[str, str], item_ids: Collection[str]) -> dict[str, list[str]]:
    """Return the columns of each field, and of each attribute."""
    if _is_review_table(table.names):
        raise UserError("It holds reviews, not items. Name the file of item titles.")
    sources = {
        field: [name for spelling in spellings.split() for name in table.names if normalize_name(name) == spelling]
        for field, spellings in FIELDS.items()
    }
    for field, name in overrides.items():
        if field not in ("item_id", *FIELDS):
            raise UserError(f"'{field}' is not a field of `item_columns`. Use one of: item_id, {', '.join(FIELDS)}.")
        sources[field] = find_columns(name, table.names)[:1] if name else []
        if not sources[field] and (name or field == "item_id"):
            raise _build_column_error(f"It has no column '{name}'.", field, [], table)
    columns = [Column(name, cells) for name, cells in table.head.items()]
    has_header = table.layout.header_row != 0
    if "item_id" not in sources:
        candidates = _find_id_candidates(columns, item_ids)
        if not candidates and not has_header:
            candidates = columns[:1]
        if len(candidates) != 1:
            raise _build_column_error("No column holds the item id.", "item_id", candidates, table)
        sources["item_id"] = [candidates[0].name]

    def list_unused_columns() -> list[Column]:
        return [column for column in columns if not any(column.name in source for source in sources.values())]

    if not sources["title"] and "title" not in overrides:
        candidates = _find_title_candidates(list_unused_columns(), columns[table.names.index(sources["item_id"][0])])
        if has_header:
            candidates.sort(key=lambda column: -column.mean_word_count)
        else:
            candidates = candidates[:1]
        if len(candidates) > 1 or not (candidates or any(sources[field] for field in FIELDS)):
            raise _build_column_error("No column holds the title.", "title", candidates, table)
        sources["title"] = [column.name for column in candidates]
    attribute_names = attributes.select_attributes(list_unused_columns(), is_complete=table.is_complete)
    return sources | {attributes.COLUMN_PREFIX + name: [name] for name in attribute_names}


def _convert_batch(sources: Mapping[str, list[str]], batch: pd.DataFrame) -> pd.DataFrame:
    items = pd.DataFrame({"item_id": convert_to_strings(batch[sources["item_id"][0]])})
    for field in FIELDS:
        extract = _extract_leaf_category if field == "category" else _extract_first_value
        clean = _clean_image_url if field == "image" else _clean_line
        items[field] = pd.Series("", index=batch.index, dtype="str")
        for name in sources[field]:
            cells = pd.Series(list(map(extract, batch[name].tolist())), batch.index, dtype=object)
            items[field] = items[field].mask(items[field] == "", convert_to_strings(cells, clean))
    attribute_values = {
        field: convert_to_strings(batch[source[0]]) for field, source in sources.items() if field not in items
    }
    return items.assign(**attribute_values)


def _read_item_table(
    source: TableSource,
    consume: Callable[[Table], Result],
    overrides: Mapping[str, str],
    item_ids: Collection[str],
    *,
    head_only: bool = False,
) -> Result:
    def score_table(table: Table) -> int:
        try:
            sources = _select_sources(table, overrides, item_ids)
        except UserError:
            return 0
        has_unique_ids = Column("", table.head[sources["item_id"][0]]).repeat_fraction == 0
        return 1 + (1 if sources["title"] else 0) + (2 if has_unique_ids else 0)

    options = ReadOptions(
        consume=consume,
        needs_late_names=lambda _, late_names: not _KNOWN_NAMES.isdisjoint(map(normalize_name, late_names)),
        score_table=score_table,
        expand_reviews=False,
        head_only=head_only,
    )
    try:
        return read_table(source, options)
    except AmbiguousSheetError as error:  # its remedy, the `sheet` option, applies to the reviews only
        raise UserError(
            f"Several of its sheets could hold the items: {', '.join(error.sheets)}. Save one as its own file."
        ) from error


def list_item_columns(source: TableSource) -> list[str]:
    """Return the column names of a file of items, having read only its first batch."""
    with name_source_in_errors(source):
        return _read_item_table(source, lambda table: table.names, {}, (), head_only=True)


def read_items(
    source: TableSource, columns: Mapping[str, str] | None = None, item_ids: Collection[str] = ()
) -> pd.DataFrame:
    """Read `item_id`, `title`, `brand`, `category`, `image` and any attributes, one row an item.

    Args:
        source: A path or a DataFrame.
        columns: Field to column name. An empty name leaves the field out.
        item_ids: The ids that the reviews use, by which the id column is recognised.

    Returns:
        The table, whose `attrs["columns"]` maps each field to its first column in the source.
    """
    overrides = columns or {}

    def collect_items(table: Table) -> tuple[pd.DataFrame, dict[str, list[str]]]:
        sources = _select_sources(replace(table, names=[*table.names, *table.late_names]), overrides, item_ids)
        selected_names = list(dict.fromkeys(name for field_names in sources.values() for name in field_names))
        return table.collect_batches(selected_names, partial(_convert_batch, sources)), sources

    with name_source_in_errors(source):
        items, sources = _read_item_table(source, collect_items, overrides, item_ids)
        items["item_id"] = clean_ids(items.item_id)
        items = items[(items.item_id != "") & ~find_rounded_ids(items.item_id, "item_id")]
        if items.empty:
            raise UserError("It has no row with an item id. Export or download it again.")
    items = attributes.drop_unusable_attributes(items.drop_duplicates("item_id", keep="last")).reset_index(drop=True)
    items.attrs["columns"] = {field: sources[field][0] for field in ("item_id", *FIELDS) if sources[field]}
    return items


def read_optional_items(
    source: TableSource | None, columns: Mapping[str, str] | None, item_ids: pd.Series
) -> pd.DataFrame | None:
    """Return `read_items` of `source` for the reviews' `item_ids`, or None without a source."""
    if source is None and columns:
        raise UserError(
            "Item columns are named, but no file of items is given.",
            remedy=Remedy("set_option", "items", alternative=Remedy("remove_option", "item_columns")),
        )
    return None if source is None else read_items(source, columns, item_ids.unique().tolist())


def merge_items(*tables: pd.DataFrame | None) -> pd.DataFrame | None:
    """Combine tables of items. For each item and field, the first table with a non-empty value gives it."""
    available = [table for table in tables if table is not None]
    if not available:
        return None
    rows = pd.concat([pd.DataFrame(columns=["item_id", *FIELDS], dtype="str"), *available], ignore_index=True)
    return rows.mask(rows == "").groupby("item_id", sort=False).first().fillna("").reset_index()


def _extract_first_value(cell: Any) -> str:
    """Return the first value of a list, or the large picture of an Amazon 2023 image record."""
    while isinstance(cell, list | np.ndarray | dict):
        cell = cell.get("large") if isinstance(cell, dict) else next(iter(cell), None)
    return convert_to_string(cell)


def _extract_leaf_category(cell: Any) -> str:
    """Return the narrowest category. Amazon gives a path from the widest, or in 2014 a list of such paths."""
    while isinstance(cell, list | np.ndarray) and len(cell):
        cell = cell[-1] if isinstance(cell[0], str) else cell[0]
    return _extract_first_value(cell)


def _clean_line(text: str) -> str:
    return " ".join(clean_text(text).split())


def _clean_image_url(text: str) -> str:
    url = _OLD_AMAZON_IMAGE_PREFIX.sub(_AMAZON_IMAGE_PREFIX, text.strip())
    return url if _HTTPS_URL.fullmatch(url) else ""
