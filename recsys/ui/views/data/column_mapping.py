"""The preview of a file, and the controls for its layout and its column mapping."""

from dataclasses import dataclass
from pathlib import Path

import streamlit as st

from recsys.core.errors import UserError
from recsys.core.io import compute_fingerprint
from recsys.data.profile import describe_layout
from recsys.data.readers.excel import AmbiguousSheetError
from recsys.data.readers.items import list_item_columns
from recsys.data.readers.reviews import REQUIRED_FIELDS, read_preview
from recsys.ui.components.controls import (
    CONTROLS,
    DATE_ORDER_LABELS,
    ITEM_FIELD_LABELS,
    NO_COLUMN_LABEL,
    NO_ID_COLUMN_LABELS,
    REVIEW_FIELD_LABELS,
    get_no_column_label,
)
from recsys.ui.components.errors import format_page_message
from recsys.ui.components.html import render_callout
from recsys.ui.views.data.uploads import FILE_HASH_FUNCS, get_file_signature

NO_COLUMN = ""  # the readers' value for a field that the file lacks
MAX_CELL_LENGTH = 300
CONTROL_WIDTH = 260

_cache_by_file = st.cache_resource(max_entries=8, hash_funcs=FILE_HASH_FUNCS, show_spinner="Opening the file…")
_get_preview = _cache_by_file(read_preview)
_get_item_columns = st.cache_resource(max_entries=8, hash_funcs=FILE_HASH_FUNCS, show_spinner=False)(list_item_columns)


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """The arguments of `read_reviews`. `columns` is empty if the analyst accepts the inferred mapping."""

    columns: dict[str, str]
    sheet: str | None
    header_row: int | None
    day_first: bool | None
    estimated_row_count: int


@_cache_by_file
def _inspect_format(path: Path) -> tuple[tuple[str, ...], bool]:
    """Return a workbook's sheets, and whether the format can have a header row."""
    try:
        layout = _get_preview(path, sheet=None, header_row=None).layout
    except AmbiguousSheetError as error:
        return error.sheets, True
    except UserError:  # the next read, with the analyst's options, reports it
        return (), True
    return layout.all_sheets, layout.header_row is not None


def _select_layout(path: Path, file_key: str) -> tuple[str | None, int | None, bool | None]:
    """Return `sheet`, `header_row` and `day_first`, each None for automatic detection."""
    sheets, has_header_row = _inspect_format(path)
    sheet = header_row = None
    with st.container(horizontal=True):
        if len(sheets) > 1:
            sheet = st.selectbox(
                CONTROLS["sheet"].label,
                sheets,
                index=None,
                placeholder="Automatic",
                key=f"sheet-{file_key}",
                persist_state="session",
                width=CONTROL_WIDTH,
            )
        if has_header_row:
            header_row = st.number_input(
                CONTROLS["header_row"].label,
                min_value=0,
                max_value=100_000,
                value=None,
                placeholder="Automatic",
                help="The number of the row that names the columns. Give 0 if there is none.",
                key=f"header-row-{file_key}",
                persist_state="session",
                width=CONTROL_WIDTH,
            )
        day_first = st.selectbox(
            CONTROLS["day_first"].label,
            DATE_ORDER_LABELS,
            index=None,
            format_func=DATE_ORDER_LABELS.__getitem__,
            placeholder="Automatic",
            help="Needed only if no date in the file shows whether 01/02/2024 is in January or in February.",
            key=f"date-order-{file_key}",
            persist_state="session",
            width=CONTROL_WIDTH,
        )
    return sheet, header_row, day_first


def _select_column(field: str, column_names: list[str], default: str | None, key: str) -> str | None:
    options = list(dict.fromkeys(column_names if field in REQUIRED_FIELDS else [NO_COLUMN, *column_names]))
    return st.selectbox(
        REVIEW_FIELD_LABELS[field],
        options,
        index=options.index(default) if default in options else None,
        format_func=lambda name: name or get_no_column_label(field),
        key=key,
        placeholder="Choose",
        persist_state="session",
    )


def _format_column_prompt(field: str, candidates: list[str]) -> str:
    if field in NO_ID_COLUMN_LABELS:
        candidates = [*candidates, NO_ID_COLUMN_LABELS[field]]
    prompt = f"Choose the column for “{REVIEW_FIELD_LABELS[field]}”"
    if not candidates:
        return f"{prompt}."
    alternatives = " or ".join(f"“{name}”" for name in candidates)
    return f"{prompt}: it could be {alternatives}."


def select_read_options(path: Path) -> ReadOptions | None:
    """Render the preview and the controls of a review file. Return None while a column is ambiguous."""
    file_key = compute_fingerprint(get_file_signature(path))
    sheet, header_row, day_first = _select_layout(path, file_key)
    preview = _get_preview(path, sheet=sheet, header_row=header_row)
    if layout_notes := describe_layout(preview.layout):
        render_callout(" ".join(map(format_page_message, layout_notes)))
    st.dataframe(preview.rows.map(lambda cell: cell[:MAX_CELL_LENGTH]), height=215, hide_index=True)

    fields = [field for field in REVIEW_FIELD_LABELS if field != "split" or preview.candidates["split"]]
    defaults = {field: preview.columns.get(field, None if preview.candidates[field] else NO_COLUMN) for field in fields}
    layout_key = compute_fingerprint(file_key, sheet, header_row)
    columns, prompts = {}, []
    for container, field in zip(st.columns(len(fields)), fields, strict=True):
        candidates = list(preview.candidates[field])  # one that joins two columns is not in the preview
        with container:
            column = _select_column(
                field, [*preview.rows, *candidates], defaults[field], f"column-{field}-{layout_key}"
            )
        if column is None:
            prompts.append(_format_column_prompt(field, candidates))
        else:
            columns[field] = column
    if prompts:
        render_callout(" ".join(prompts), "warning")
        return None
    return ReadOptions(
        columns={} if columns == defaults else columns,
        sheet=sheet,
        header_row=header_row,
        day_first=day_first,
        estimated_row_count=preview.estimated_row_count,
    )


def select_item_columns(path: Path) -> dict[str, str]:
    """Render the controls of an item file, and return the columns that the analyst has set, by field."""
    column_names, columns = list(_get_item_columns(path)), {}
    st.caption(CONTROLS["item_columns"].label)
    for container, (field, label) in zip(st.columns(len(ITEM_FIELD_LABELS)), ITEM_FIELD_LABELS.items(), strict=True):
        column = container.selectbox(
            label,
            column_names if field == "item_id" else [NO_COLUMN, *column_names],
            index=None,
            format_func=lambda name: name or NO_COLUMN_LABEL,
            key=f"item-column-{field}-{compute_fingerprint(get_file_signature(path))}",
            placeholder="Automatic",
            persist_state="session",
        )
        if column is not None:
            columns[field] = column
    return columns
