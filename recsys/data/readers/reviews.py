"""The one reader of reviews and pairs, for the pages, the commands and the API."""

import hashlib
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from recsys.core.errors import Message, Remedy, UserError
from recsys.data import anonymous
from recsys.data.cleaning import BATCH_ROW_COUNT, clean_ids, clean_texts, convert_to_strings, find_rounded_ids
from recsys.data.readers import attributes
from recsys.data.readers.cells import ID_FIELDS, CellReader
from recsys.data.readers.columns.mapping import validate_selection
from recsys.data.readers.columns.names import FIELDS, normalize_name
from recsys.data.readers.columns.notes import describe_selection
from recsys.data.readers.dispatch import TableSource, name_source_in_errors, read_table
from recsys.data.readers.ratings import read_ratings
from recsys.data.readers.table import Layout, Table
from recsys.data.readers.timestamps import read_dates
from recsys.data.splitting import filter_users

REQUIRED_FIELDS = ["rating"]
REPEATED_PAIR_REASON = "repeated user and item (the latest stays)"
PREVIEW_ROW_COUNT = 100
MAX_STRAY_FRACTION = 0.01  # more rows than this with no user and no text are guests' ratings


@dataclass(frozen=True, kw_only=True)
class ReviewTable:
    """Cleaned reviews, and a record of how their file was read."""

    table: pd.DataFrame  # review_id, user_id, item_id, rating, text, timestamp, perhaps split, and the attributes
    columns: dict[str, str]  # field: the file's column
    dropped_counts: dict[str, int]  # reason: row count
    rows_read: int
    is_synthetic: bool  # every row says so, in a column of that name
    layout: Layout
    unused_columns: list[str]
    column_notes: list[str | Message]  # choices among the columns that the user should check
    placeholder_counts: dict[str, int]  # a value of the user column: the number of rows that became anonymous
    title_column: str | None  # the column of item titles, if there is one beside the item's id
    titles: pd.DataFrame | None  # item_id and title, from that column
    stated_maximum: float | None  # the maximum of the scale, if the ratings state it as in "4/10"


@dataclass(frozen=True, kw_only=True)
class Preview:
    """The first rows of a file of reviews, and the candidate columns of each field."""

    rows: pd.DataFrame  # every column of the first rows, as uncleaned strings
    columns: dict[str, str]  # field: the file's column, where that is settled
    candidates: dict[str, list[str]]  # field: the columns that fit; if it is not in `columns`, the user chooses
    layout: Layout
    estimated_row_count: int  # exact for a file of one batch


def read_preview(source: TableSource, *, sheet: str | None = None, header_row: int | None = None) -> Preview:
    """Return the first rows of a file of reviews and the choice of its columns, having read only its first batch."""
    reader = CellReader(
        source=source,
        fields=FIELDS,
        required_fields=REQUIRED_FIELDS,
        sheet=sheet,
        header_row=header_row,
        head_only=True,
    )

    def build_preview(table: Table) -> Preview:
        selection = reader.select_columns(table)
        return Preview(
            rows=pd.DataFrame(
                {name: convert_to_strings(cells) for name, cells in table.head.head(PREVIEW_ROW_COUNT).items()}
            ),
            columns=selection.columns,
            candidates=selection.candidates,
            layout=table.layout,
            estimated_row_count=round(len(table.head) / (1 if table.is_complete else table.get_fraction_read())),
        )

    with name_source_in_errors(source):
        return read_table(source, reader.build_options(build_preview))


def read_reviews(
    source: TableSource,
    *,
    columns: Mapping[str, str] | None = None,
    zero: str | None = None,
    sheet: str | None = None,
    header_row: int | None = None,
    day_first: bool | None = None,
    min_user_reviews: int = 1,
    sample: int | None = None,
    seed: int = 0,
    head_only: bool = False,
    default_columns: Mapping[str, str] | None = None,
    default_item: str | None = None,
) -> ReviewTable:
    """Read and clean reviews, in file order.

    Args:
        source: A path or a DataFrame.
        columns: Field to column name. An empty name leaves the field out.
        zero: Whether a rating of 0 is a "rating" or means "unrated".
        sheet: The sheet of a workbook.
        header_row: The header's row number from 1, or 0 for none.
        day_first: Whether 01/02/2024 is in February. With None, the other dates have to settle it.
        min_user_reviews: Drop the users with fewer reviews.
        sample: Keep this many users. With this or `min_user_reviews`, only the kept users' text is held.
        seed: Seed of the sample.
        head_only: Read only the first batch of rows.
        default_columns: Like `columns`, but only for the names that the source has.
        default_item: The item id if there is no item column; by default, the file's name.

    Raises:
        UserError: If the source cannot be read. AmbiguousColumnsError, AmbiguousSheetError and
            AmbiguousZeroRatingError ask for `columns`, `sheet` and `zero`.
    """
    keeps_all_users = sample is None and min_user_reviews <= 1
    reader = CellReader(
        source=source,
        fields=FIELDS,
        required_fields=REQUIRED_FIELDS,
        overrides=columns or {},
        defaults=default_columns or {},
        sheet=sheet,
        header_row=header_row,
        head_only=head_only,
        hash_text=not keeps_all_users,
    )
    with name_source_in_errors(source):
        cells = reader.read_cells()
        frame, column_by_field = cells.frame, cells.selection.columns
        table, drop_reasons, stated_maximum = _parse_cells(frame, zero, day_first)
        placeholder_counts = _assign_anonymous_users(table, drop_reasons, column_by_field)
        drop_reasons.loc[_find_superseded_rows(table.loc[drop_reasons.isna(), [*ID_FIELDS, "timestamp"]])] = (
            REPEATED_PAIR_REASON
        )
        dropped_counts = {str(reason): int(count) for reason, count in drop_reasons.value_counts().items()}
        if cells.layout.lost_row_count:
            dropped_counts["above the header"] = cells.layout.lost_row_count
        table = table.drop(columns="text_hash", errors="ignore")
        if "text" in frame:
            del frame["text"]  # or it would be held twice once rows are dropped
        # Column by column, since indexing the frame would join the text's batches and then copy that.
        table = pd.DataFrame({name: column[drop_reasons.isna()] for name, column in table.items()})
        if table.empty:
            summary = "; ".join(f"{reason}: {count:,}" for reason, count in dropped_counts.items())
            remedy = Remedy("set_option", "columns", purpose="To choose other columns")
            raise UserError(f"No row is usable ({summary}). Check the file.", remedy=remedy)
    if "item_id" not in column_by_field:
        table["item_id"] = default_item or _derive_item_id(source)
    if not keeps_all_users:
        table, filtered_counts = filter_users(table, min_review_count=min_user_reviews, sample=sample, seed=seed)
        dropped_counts |= filtered_counts
        if "text" in column_by_field:
            with name_source_in_errors(source):
                table["text"] = replace(reader, hash_text=False, row_numbers=table.index).read_cells().frame.text
    titles = _collect_titles(table.item_id, frame.title[table.index]) if "title" in frame else None
    table = attributes.drop_unusable_attributes(table).reset_index(drop=True)
    table.insert(0, "review_id", _compute_review_ids(table))
    used_names = {cells.title_column, *attributes.get_attributes(table), *cells.selection.used_names}
    return ReviewTable(
        table=table,
        columns=column_by_field,
        dropped_counts=dropped_counts,
        rows_read=len(frame) + cells.layout.lost_row_count,
        is_synthetic=bool((_get_cells(frame, "synthetic").str.lower() == "true").all()),
        layout=cells.layout,
        unused_columns=[name for name in cells.names if name not in used_names],
        column_notes=describe_selection(cells.selection, reader.overrides, cells.layout),
        placeholder_counts=placeholder_counts,
        title_column=cells.title_column,
        titles=titles,
        stated_maximum=stated_maximum,
    )


def read_pairs(
    source: TableSource,
    *,
    columns: Mapping[str, str] | None = None,
    default_columns: Mapping[str, str] | None = None,
    default_item: str | None = None,
    sheet: str | None = None,
    header_row: int | None = None,
) -> pd.DataFrame:
    """Read `user_id`, `item_id` and `text`, keeping every row in order.

    The arguments are those of `read_reviews`. A source with text needs no user column, and with `default_item` none
    needs an item column.
    """
    reader = CellReader(
        source=source,
        fields=[*ID_FIELDS, "text"],
        required_fields=["item_id"] if default_item is None else [],
        overrides=columns or {},
        defaults=default_columns or {},
        sheet=sheet,
        header_row=header_row,
    )
    with name_source_in_errors(source):
        cells = reader.read_cells()
        frame = cells.frame
        validate_selection(cells.selection, [] if "text" in frame else ["user_id"], reader.overrides)
        pairs = pd.DataFrame({name: clean_ids(_get_cells(frame, name)) for name in ID_FIELDS})
        for name in ID_FIELDS:
            find_rounded_ids(pairs[name], name, max_fraction=0)
    if "item_id" not in frame:
        pairs["item_id"] = default_item
    return pairs.assign(text=_get_cells(frame, "text")).reset_index(drop=True)


def _get_cells(frame: pd.DataFrame, name: str) -> pd.Series:
    return frame[name] if name in frame else pd.Series("", index=frame.index, dtype="str")


def _find_superseded_rows(reviews: pd.DataFrame) -> pd.Index:
    """Return the row numbers of the reviews that have a later one by the same user of the same item."""
    by_date = reviews.sort_values("timestamp", kind="stable", na_position="first")
    return by_date.index[by_date.duplicated(ID_FIELDS, keep="last")]


def _collect_titles(item_ids: pd.Series, title_cells: pd.Series) -> pd.DataFrame:
    """Return each item's last non-empty title."""
    titles = pd.DataFrame({"item_id": item_ids, "title": title_cells})
    titles = titles[titles.title != ""].drop_duplicates("item_id", keep="last")
    return titles.assign(title=clean_texts(titles.title))


def _derive_item_id(source: TableSource) -> str:
    """Return the file's name without its format suffixes."""
    name = "" if isinstance(source, pd.DataFrame) else Path(source).name
    stem = re.sub(r"(?i)(\.(csv|tsv|txt|dat|json|jsonl|ndjson|parquet|xlsx|gz|zip))+$", "", name)
    return clean_ids(pd.Series([stem], dtype=object)).iloc[0] or "item"


def _parse_cells(
    frame: pd.DataFrame, zero: str | None, day_first: bool | None
) -> tuple[pd.DataFrame, pd.Series, float | None]:
    """Return the typed table, each row's reason to be dropped (missing for a usable row), and the stated maximum."""
    table = pd.DataFrame({name: clean_ids(_get_cells(frame, name)) for name in ID_FIELDS})
    table["rating"], rating_drop_masks, stated_maximum = read_ratings(frame.rating, zero)
    table["text"] = _get_cells(frame, "text")
    # A file's split column was made from its dates as they stand.
    table["timestamp"], has_unreadable_date = read_dates(
        _get_cells(frame, "timestamp"), keep_peak="split" in frame, day_first=day_first
    )
    if "split" in frame:
        table["split"] = frame.split.str.lower()
    for name in frame:
        if name == "text_hash" or name.startswith(attributes.COLUMN_PREFIX):
            table[name] = frame[name]
    has_text = table.text_hash != 0 if "text_hash" in table else table.text != ""
    # A stray row with no user and no text is a total or a mistake. Many such rows are guests' ratings.
    is_blank = (table.user_id == "") & ~has_text
    are_blanks_stray = "user_id" in frame and is_blank.sum() <= max(1, MAX_STRAY_FRACTION * len(table))
    is_rounded = find_rounded_ids(table.user_id, "user_id") | find_rounded_ids(table.item_id, "item_id")
    drop_masks = {
        "no user id": is_blank & are_blanks_stray,
        "no item id": (table.item_id == "") & ("item_id" in frame),
        "id was rounded by a spreadsheet": is_rounded,
        **rating_drop_masks,
        "date cannot be read": has_unreadable_date,
    }
    drop_reasons = pd.Series(None, index=table.index, dtype="str")
    return table, drop_reasons.case_when([(mask, reason) for reason, mask in drop_masks.items()]), stated_maximum


def _assign_anonymous_users(
    table: pd.DataFrame, drop_reasons: pd.Series, column_by_field: Mapping[str, str]
) -> dict[str, int]:
    """Give each usable row with no identifiable author a distinct user id, in place. Count those rows by old value."""

    def select_rows(index: pd.Index, names: list[str]) -> pd.DataFrame:
        hashes = table.text_hash[index] if "text_hash" in table else anonymous.hash_texts(table.text[index])
        return table.loc[index, names].assign(text_hash=hashes)

    usable_pairs = table.loc[drop_reasons.isna(), ID_FIELDS]
    placeholders = [""]
    if "user_id" in column_by_field:
        placeholders += anonymous.find_placeholders(
            usable_pairs,
            select_rows(usable_pairs.index[usable_pairs.duplicated(keep=False)], [*ID_FIELDS, "rating"]),
            is_id_column=normalize_name(column_by_field["user_id"]).endswith("id"),
            has_items="item_id" in column_by_field,
        )
    user_ids = usable_pairs.user_id[usable_pairs.user_id.isin(placeholders)]
    if len(user_ids):
        contents = select_rows(user_ids.index, ["item_id", "rating", "timestamp"])
        table.loc[user_ids.index, "user_id"] = anonymous.generate_user_ids(contents)
    return {str(value): int(count) for value, count in user_ids.value_counts().items()}


def _compute_review_ids(table: pd.DataFrame) -> pd.Series:
    fields = [*ID_FIELDS, "rating", "text", "timestamp"]
    batches = (table.iloc[start : start + BATCH_ROW_COUNT] for start in range(0, len(table), BATCH_ROW_COUNT))
    rows = (row for batch in batches for row in zip(*(batch[name].to_numpy(object) for name in fields), strict=True))
    contents = (f"{user}\0{item}\0{rating}\0{text}\0{time}".encode() for user, item, rating, text, time in rows)
    return pd.Series([hashlib.sha256(content).hexdigest()[:16] for content in contents], dtype="str")
