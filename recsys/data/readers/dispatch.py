"""Any supported source as a table of raw cells. The content decides the format, never the file's name."""

import io
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TypeAlias

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from recsys.core.errors import Remedy, UserError
from recsys.core.paths import parse_path
from recsys.data.cleaning import BATCH_ROW_COUNT
from recsys.data.readers.delimited import read_delimited
from recsys.data.readers.excel import read_workbook
from recsys.data.readers.json_records import JSON_START, read_records
from recsys.data.readers.streams import ZIP_MAGIC, InputFile, open_file
from recsys.data.readers.table import ReadOptions, Result, Table, deduplicate_names

TableSource: TypeAlias = str | Path | pd.DataFrame

_FORMAT_ADVICE = "Save it as CSV, JSON lines, Parquet or .xlsx, plain or in gzip or zip."
EMPTY_MESSAGE = "It is empty. Export or download it again."


@contextmanager
def name_source_in_errors(source: TableSource) -> Iterator[None]:
    """Prefix each UserError of the block with the name of `source`."""
    try:
        yield
    except UserError as error:
        name = "the DataFrame" if isinstance(source, pd.DataFrame) else source
        error.add_prefix(f"Cannot read {name}.")
        raise


def read_table(source: TableSource, options: ReadOptions[Result]) -> Result:
    """Open `source` and return `options.consume` of its table."""
    if options.header_row is not None and options.header_row < 0:
        raise UserError(f"`header_row` must be 0 (no header) or a row number, got {options.header_row}.")
    if isinstance(source, pd.DataFrame):
        _reject_grid_options(options, has_header_row=False)
        return options.consume(_build_frame_table(source))
    with open_file(parse_path(source), check_unpacked_size=not options.head_only) as file:
        return _read_file(file, options)


def _reject_grid_options(options: ReadOptions[Result], *, has_header_row: bool) -> None:
    if options.sheet is not None:
        raise UserError("It is not an Excel workbook, so it has no sheets.", remedy=Remedy("remove_option", "sheet"))
    if options.header_row is not None and not has_header_row:
        raise UserError(
            "Its format names the columns, so it has no header row.", remedy=Remedy("remove_option", "header_row")
        )


def _read_file(file: InputFile, options: ReadOptions[Result]) -> Result:
    magic = file.read_head(262)
    if magic.startswith(ZIP_MAGIC):
        return read_workbook(file, options)
    if magic.startswith(b"PAR1"):
        _reject_grid_options(options, has_header_row=False)
        return _read_parquet(file, options)
    if magic.startswith(b"\xd0\xcf\x11\xe0"):
        raise UserError(f"It is an old .xls workbook, or has a password. {_FORMAT_ADVICE}")
    if magic[257:] == b"ustar" and b"\0" in magic:
        raise UserError("It is a tar archive. Unpack it, and name the file to read.")
    encoding, head = file.decode_head()
    if not head.strip():
        raise UserError(EMPTY_MESSAGE)
    if "\0" in head[:1000].partition("\n")[0]:
        raise UserError(f"It is not a table in a format that ReviewLens reads. {_FORMAT_ADVICE}")
    is_json = bool(JSON_START.match(head))
    _reject_grid_options(options, has_header_row=not is_json)
    return read_records(file, encoding, head, options) if is_json else read_delimited(file, encoding, options)


def _build_frame_table(frame: pd.DataFrame) -> Table:
    if any(name is not None and name not in frame.columns for name in frame.index.names):
        frame = frame.reset_index(allow_duplicates=True)
    names = deduplicate_names(map(str, frame.columns))
    frame = frame.set_axis(names, axis=1).set_axis(pd.RangeIndex(1, len(frame) + 1))
    names = [name for name in names if name]
    starts = range(BATCH_ROW_COUNT, len(frame), BATCH_ROW_COUNT)
    return Table(
        head=frame.iloc[:BATCH_ROW_COUNT][names],
        names=names,
        read_rest=lambda selected: (frame.iloc[start : start + BATCH_ROW_COUNT][list(selected)] for start in starts),
    )


def _read_parquet(file: InputFile, options: ReadOptions[Result]) -> Result:
    row_count = 0

    def build_frame(batch: pa.Table, selected: Sequence[str] | None = None) -> pd.DataFrame:
        nonlocal row_count
        while any(pa.types.is_struct(field.type) for field in batch.schema):
            batch = batch.flatten()
        batch = batch.replace_schema_metadata().rename_columns(deduplicate_names(batch.column_names))
        # Lists stay in Arrow's memory: turning them into Python objects takes longer than all other columns.
        frame = (batch if selected is None else batch.select(selected)).to_pandas(
            integer_object_nulls=True,
            types_mapper=lambda arrow_type: pd.ArrowDtype(arrow_type) if arrow_type.num_fields else None,
        )
        row_count += len(frame)
        return frame.set_axis(pd.RangeIndex(row_count - len(frame) + 1, row_count + 1))

    def read_rest(selected: Sequence[str]) -> Iterator[pd.DataFrame]:
        prefixes = {name.partition(".")[0] for name in selected} | set(selected)
        fields = [name for name in parquet.schema_arrow.names if name in prefixes]
        if row_count >= parquet.metadata.num_rows:
            return
        skip_count = row_count  # the rows of `head`
        for batch in parquet.iter_batches(BATCH_ROW_COUNT, columns=fields):
            if skip_count < len(batch):
                yield build_frame(pa.table(batch.slice(skip_count)), selected)
            skip_count = max(0, skip_count - len(batch))

    try:
        # Parquet is read out of order, which is slow in a compressed stream.
        stream = file.stream if isinstance(file.stream, io.BufferedReader) else io.BytesIO(file.read_all())
        parquet = pq.ParquetFile(stream)
        row_groups = map(parquet.metadata.row_group, range(parquet.num_row_groups))
        file.check_size(sum(group.total_byte_size for group in row_groups))
        first_batch = next(parquet.iter_batches(BATCH_ROW_COUNT), parquet.schema_arrow.empty_table())
        head = build_frame(pa.table(first_batch))
        table = Table(
            head=head,
            names=list(head),
            read_rest=read_rest,
            get_fraction_read=lambda: row_count / (parquet.metadata.num_rows or 1),
        )
        return options.consume(table)
    except (pa.ArrowException, OSError) as error:
        raise UserError("The Parquet data is cut off or damaged. Download or copy it again.") from error
