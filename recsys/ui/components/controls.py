"""The control that sets each option of the Python API, and the labels of the options' values."""

from dataclasses import dataclass
from typing import Any

from recsys.reporting.text.labels import SPLIT_NAMES


@dataclass(frozen=True)
class Control:
    label: str  # of the widget, or of the section that holds it
    value_phrase: str  # completes "choose ..." when a remedy suggests no value
    page: str | None = "Data"  # None for a control on the page that reports the error


CONTROLS = {
    "items": Control("Item titles and images", "a file"),
    "sheet": Control("Sheet", "a sheet"),
    "header_row": Control("Header row", "a row"),
    "day_first": Control("Date order", "an order"),
    "columns": Control("Check the columns", "the columns"),
    "zero": Control("Check the columns", "the meaning of 0"),
    "item_columns": Control("Columns of the item file", "the columns"),
    "models": Control("Models", "the models"),
    "split": Control("Test the models on", "another test"),
    "preset": Control("Model size", "another size"),
    "sample": Control("Sample of users", "a number of users"),
    "encoder": Control("Encoder and settings", "an encoder"),
    "scale": Control("Encoder and settings", "the rating scale"),
    "config": Control("Encoder and settings", "a settings file"),
    "settings": Control("Encoder and settings", "a settings file"),
    "out": Control("Name of the run", "another name"),
    "only": Control("Task", "another task", "Compare"),
    "seeds": Control("Seeds", "a number", "Compare"),
    "encoders": Control("Try other encoders, which are downloaded", "whether to try them", "Compare"),
    "top": Control("How many", "a number", "Recommend"),
    "model": Control("Model", "another model", None),
}

REVIEW_FIELD_LABELS = {
    "user_id": "Who reviewed",
    "item_id": "What was reviewed",
    "rating": "Rating",
    "text": "Review text",
    "timestamp": "Date",
    "split": "Split",
}
ITEM_FIELD_LABELS = {
    "item_id": "Item id",
    "title": "Title",
    "brand": "Brand",
    "category": "Category",
    "image": "Image",
}
NO_COLUMN_LABEL = "(none)"
NO_ID_COLUMN_LABELS = {"user_id": "(none: anonymous)", "item_id": "(none: one item)"}
DATE_ORDER_LABELS = {True: "Day first: 31/12/2024", False: "Month first: 12/31/2024"}  # by `day_first`
ZERO_LABELS = {"rating": "The lowest rating", "unrated": "Not rated: leave those rows out"}
PRESET_LABELS = {
    "default": "Default: sized for a laptop",
    "best": "Best: a larger encoder for product reviews, and slow",
    "paper": "Paper: the papers' sizes, for a GPU",
}
VALUE_LABELS: dict[str, dict[Any, str]] = {
    "split": SPLIT_NAMES,
    "day_first": DATE_ORDER_LABELS,
    "zero": ZERO_LABELS,
    "preset": PRESET_LABELS,
}


def get_no_column_label(field: str) -> str:
    """Return the option that says that a review file has no column for `field`."""
    return NO_ID_COLUMN_LABELS.get(field, NO_COLUMN_LABEL)
