"""JSON, JSON lines and Python-literal lines. Nested fields get dotted column names."""

import ast
import json
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any, TypeGuard

import pandas as pd

from recsys.core.errors import UserError
from recsys.data.readers.columns.names import count_known_names, rank_name
from recsys.data.readers.streams import InputFile
from recsys.data.readers.table import ReadOptions, Result, Table, split_batches

_COMMENT = r"(?:(?:#|//|```).*\n)*"  # JSON allows none, and the message should be about JSON
JSON_START = re.compile(_COMMENT + r"\s*(\{|\[\s*[{\]])")
_JSON_LINES_START = re.compile(_COMMENT + r"\s*\{[^\r\n]*\}[ \t]*[\r\n]\s*\S")
_PYTHON_LITERAL_START = re.compile(r"\s*\[?\s*\{\s*u?'")
MAX_DEPTH = 4  # of the nested objects that are flattened or searched for rows
MAX_NESTED_FIELD_COUNT = 50  # an object with more distinct keys is a lookup table, and stays one cell
MAX_SCANNED_RECORD_COUNT = 100  # in search of a list of reviews
MIN_MAPPING_SIZE = 3
_VALUE_KEYS = ("label", "value", "$t", "#text")
KEY_COLUMN, GROUP_COLUMN = "key", "group"  # for the keys of {"id": row} and of {"name": [rows]}

Record = dict[Any, Any]


def read_records(file: InputFile, encoding: str, head: str, options: ReadOptions[Result]) -> Result:
    """Return `options.consume` of the table of `file`, whose decoded start is `head`.

    Columns are selected from the first batch, and a field may first occur after it. If the consumer needs such a
    field, the file is read a second time, with `Table.late_names` set.
    """
    table = _open_table(file, encoding, head, expand_reviews=options.expand_reviews)
    result = options.consume(table)
    late_names = [name for name in table.names if name not in table.head]
    if not options.needs_late_names(result, late_names):
        return result
    table = _open_table(file, encoding, head, expand_reviews=options.expand_reviews)
    return options.consume(replace(table, late_names=late_names))


def _open_table(file: InputFile, encoding: str, head: str, *, expand_reviews: bool) -> Table:
    parse: Callable[[str], Any] = json.JSONDecoder(strict=False).decode
    if _PYTHON_LITERAL_START.match(head):
        parse = ast.literal_eval
    records: Iterator[tuple[int, Any]]
    if _JSON_LINES_START.match(head):
        lines = enumerate(file.read_lines(encoding), 1)
        records = (
            (row_number, _parse_json(parse, line, row_number)) for row_number, line in lines if not line.isspace()
        )
    else:
        records = enumerate(_find_rows(_parse_json(parse, file.read_all().decode(encoding))), 1)
    batches = split_batches(_validate_records(records))
    first_batch = next(batches, {})
    if expand_reviews and (key := _find_review_list_key(first_batch.values())):
        parents = chain(first_batch.values(), (record for batch in batches for record in batch.values()))
        expanded_batches = split_batches(_validate_records(enumerate(_expand_reviews(parents, key), 1)))
        return _build_table(next(expanded_batches, {}), expanded_batches, file)
    return _build_table(first_batch, batches, file)


def _validate_records(records: Iterable[tuple[int, Any]]) -> Iterator[tuple[int, Record]]:
    for row_number, record in records:
        if not isinstance(record, dict):
            raise UserError(f"Row {row_number:,} is not an object with named fields. Correct or remove it.")
        yield row_number, record


def _find_paths(records: Sequence[Record], prefix: tuple[Any, ...] = ()) -> Iterator[tuple[Any, ...]]:
    """Yield the key path of each column: each field, or for a field of objects each of their fields."""
    for key in dict.fromkeys(chain.from_iterable(records)):
        first_value = next((record[key] for record in records if record.get(key) is not None), None)
        nested_paths = []
        if (
            not prefix
            and _is_row_list(first_value)
            and any(rank_name("rating", name) for name in _map_names_to_paths(first_value[:1]))
        ):
            # Google Play's API wraps each review in a list, ahead of the replies to it.
            children = [child[0] for record in records if _is_row_list(child := record.get(key))]
            nested_paths = list(_find_paths(children, (key, 0)))
        elif isinstance(first_value, dict) and len(prefix) < MAX_DEPTH:
            children = [child for record in records if isinstance(child := record.get(key), dict)]
            if len(set(chain.from_iterable(children))) <= MAX_NESTED_FIELD_COUNT:
                nested_paths = list(_find_paths(children, (*prefix, key)))
        yield from nested_paths or [(*prefix, key)]


def _flatten_records(records: Sequence[Record], paths: dict[str, tuple[Any, ...]], index: pd.Index) -> pd.DataFrame:
    """Build a frame of raw cells with one column for each name in `paths`."""
    columns = {}
    for name, (key, *nested_keys) in paths.items():
        cells = [record.get(key) for record in records]
        for key in nested_keys:
            if key == 0:
                cells = [cell[0] if _is_row_list(cell) else None for cell in cells]
            else:
                cells = [cell.get(key) if isinstance(cell, dict) else None for cell in cells]
        columns[name] = pd.Series(cells, index, dtype=object)
    return pd.DataFrame(columns, index)


def _map_names_to_paths(records: Sequence[Record]) -> dict[str, tuple[Any, ...]]:
    """Map each column's dotted name to its key path."""
    paths = list(_find_paths(records))
    # XML turned into JSON wraps each value, as in {"rating": {"label": "4"}}. A wrapper is named as its value.
    child_counts = Counter(path[:-1] for path in paths)
    is_wrapped = {path: len(path) > 1 and path[-1] in _VALUE_KEYS and child_counts[path[:-1]] == 1 for path in paths}
    return {".".join(map(str, path[:-1] if is_wrapped[path] else path)): path for path in paths}


def _build_table(first_batch: dict[int, Record], batches: Iterator[dict[int, Record]], file: InputFile) -> Table:
    paths = _map_names_to_paths(list(first_batch.values()))
    names = list(paths)
    keys = {path[0] for path in paths.values()}

    def build_frame(batch: dict[int, Record], selected: Sequence[str]) -> pd.DataFrame:
        selected_paths = {name: paths.get(name, (name,)) for name in selected}
        return _flatten_records(list(batch.values()), selected_paths, pd.Index(list(batch), dtype="int64"))

    def read_rest(selected: Sequence[str]) -> Iterator[pd.DataFrame]:
        for batch in batches:
            new_keys = set().union(*batch.values()) - keys
            keys.update(new_keys)
            names.extend(sorted(map(str, new_keys)))
            yield build_frame(batch, selected)

    return Table(
        head=build_frame(first_batch, names), names=names, read_rest=read_rest, get_fraction_read=file.get_fraction_read
    )


def _parse_json(parse: Callable[[str], Any], text: str, line_number: int | None = None) -> Any:
    try:
        return parse(text.strip())
    except (RecursionError, MemoryError) as error:
        raise UserError(f"Line {line_number or 1:,} is nested too deeply. Export flat rows.") from error
    except (ValueError, SyntaxError, TypeError) as error:
        line_number = line_number or getattr(error, "lineno", None) or 1
        raise UserError(
            f"Line {line_number:,} is cut off or is not valid JSON. Correct or remove it, or export the file again."
        ) from error


def _is_row_list(value: Any) -> TypeGuard[list[Any]]:
    return isinstance(value, list) and bool(value) and isinstance(value[0], dict)


def _find_review_list_key(records: Iterable[Record]) -> Any:
    """Return the key under which products, or the pages of an API, hold their reviews; None if there is none."""
    records = list(records)
    for key in dict.fromkeys(chain.from_iterable(records[:MAX_SCANNED_RECORD_COUNT])):
        if str(key).lower().endswith("reviews") and any(_is_row_list(record.get(key)) for record in records):
            return key
    return None


def _expand_reviews(parents: Iterable[Record], key: Any) -> Iterator[Record]:
    """Yield a copy of each parent for each review in its list under `key`."""
    for parent in parents:
        reviews = parent.get(key)
        yield from (parent | {key: review} for review in (reviews if isinstance(reviews, list) else ()))


def _find_row_lists(document: Record, depth: int = 0) -> Iterator[tuple[Any, list[Any]]]:
    for key, value in document.items():
        if _is_row_list(value):
            yield key, value
        elif isinstance(value, dict) and depth < MAX_DEPTH:
            yield from _find_row_lists(value, depth + 1)


def _is_keyed_by_row(document: dict[Any, Record]) -> bool:
    """Tell {"id": row} from {"column": {"index": cell}}, which `DataFrame.to_json` writes."""
    first_value = next(iter(document.values()))
    outer_count, inner_count = count_known_names(document), count_known_names(first_value)
    if outer_count != inner_count:
        return inner_count > outer_count
    return len({isinstance(cell, str) for cell in first_value.values() if cell is not None}) > 1


def _find_rows(document: Any) -> list[Any]:
    """Return the rows of a whole JSON document."""
    if not isinstance(document, dict) or not document:
        return document if isinstance(document, list) else [document]
    values = list(document.values())
    if len(values) > 1 and all(isinstance(value, dict) and value.keys() & values[0].keys() for value in values):
        if _is_keyed_by_row(document):
            return [{KEY_COLUMN: key} | row for key, row in document.items()]
        return pd.DataFrame(document, dtype=object).to_dict("records")
    if (
        len(values) >= MIN_MAPPING_SIZE
        and not count_known_names(document)
        and all(isinstance(value, str) for value in values)
    ):
        return [{KEY_COLUMN: key, "value": value} for key, value in document.items()]  # {"id": "title"}
    row_lists = list(_find_row_lists(document))
    if not row_lists:
        return _find_rows(values[0]) if len(values) == 1 and isinstance(values[0], dict) else [document]
    scores = [count_known_names(_map_names_to_paths(rows[:1])) for _, rows in row_lists]
    has_item_id = any(
        isinstance(value, str | int) and rank_name("item_id", str(key)) for key, value in document.items()
    )
    # One product with its reviews, or one review with a list such as its images.
    if (has_item_id and _find_review_list_key([document])) or count_known_names(document) > max(1, *scores):
        return [document]
    row_lists = [entry for entry, score in zip(row_lists, scores, strict=True) if score >= min(2, max(scores))]
    if len(row_lists) == 1:
        return row_lists[0][1]
    if all(2 * len(rows[0].keys() & row_lists[0][1][0].keys()) > len(rows[0]) for _, rows in row_lists):
        return [{GROUP_COLUMN: key} | row if isinstance(row, dict) else row for key, rows in row_lists for row in rows]
    if len(review_lists := [rows for key, rows in row_lists if str(key).lower().endswith("reviews")]) == 1:
        return review_lists[0]
    keys = ", ".join(str(key) for key, _ in row_lists[:10])
    raise UserError(f"It holds several lists of rows ({keys}). Save the one to read as its own file.")
