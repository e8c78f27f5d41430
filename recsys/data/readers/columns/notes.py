"""Notes on the choices among a file's columns that the user should check."""

from collections.abc import Iterator, Mapping

from recsys.core.errors import Message, Remedy
from recsys.data.readers.columns import names
from recsys.data.readers.columns.mapping import Selection
from recsys.data.readers.table import Layout

_FIELD_LABELS = {
    "user_id": "the user",
    "item_id": "the item",
    "rating": "the rating",
    "text": "the review text",
    "timestamp": "the date",
    "split": "the split",
}


def _describe_missing_fields(selection: Selection, overrides: Mapping[str, str]) -> Iterator[str | Message]:
    missing_fields = {field for field in _FIELD_LABELS if field not in selection.columns and field not in overrides}
    unused = [column for column in selection.unused if not column.is_nested and not column.is_named(names.REPLY)]
    if "item_id" in missing_fields:
        label_names = [
            column.name
            for column in unused
            if not column.is_named(names.ATTRIBUTE, names.MEASURE, names.HEADLINE)
            if 1 < column.distinct_count <= column.filled_count / 2
            if not (column.is_number or column.is_boolean or column.is_date_like or column.is_relative_date)
        ]
        note = "No column names an item, so all reviews are of one item, named after the file."
        if label_names:
            yield Message(
                note,
                Remedy("set_option", "columns", {"item_id": label_names[0]}, purpose=f"If '{label_names[0]}' does"),
            )
        else:
            yield note
    if "timestamp" in missing_fields:
        for column in unused:
            if column.is_relative_date or (column.is_date_like and not column.is_date):
                yield (
                    f"'{column.name}' has dates such as '{column.sample[0][:40]}', which cannot be read. "
                    "To use them, write them as 2024-12-31."
                )
    if "text" in missing_fields and (phrase_names := [column.name for column in unused if column.is_phrase]):
        remedy = Remedy("set_option", "columns", {"text": phrase_names[0]}, purpose="If it is")
        yield Message(f"'{phrase_names[0]}' was not taken for review text.", remedy)


def describe_selection(selection: Selection, overrides: Mapping[str, str], layout: Layout) -> list[str | Message]:
    """Describe the columns that no name settled, and the unused ones that a missing field might be in."""
    notes: list[str | Message] = []
    if inferred_fields := [field for field in selection.inferred_fields if field not in overrides]:
        choices = ", ".join(f"'{selection.columns[field]}' as {_FIELD_LABELS[field]}" for field in inferred_fields)
        basis = "content and position" if layout.header_row == 0 else "content"
        remedy = Remedy("set_option", "columns", purpose="If that is wrong")
        notes.append(Message(f"Chosen by {basis}: {choices}.", remedy))
    return [*notes, *_describe_missing_fields(selection, overrides)]
