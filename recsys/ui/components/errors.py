"""Errors and notes on a page, with their remedies in terms of the page's controls."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from recsys.core.errors import Message, Remedy, UserError, format_message
from recsys.models.registry import format_model_name
from recsys.ui.components.controls import (
    CONTROLS,
    ITEM_FIELD_LABELS,
    NO_COLUMN_LABEL,
    REVIEW_FIELD_LABELS,
    VALUE_LABELS,
    get_no_column_label,
)
from recsys.ui.components.html import render_callout

_REPEAT_TRAINING = "train on the Data page with this run's name, file and choices"


def _format_column_choice(option: str, field: str, column: str) -> str:
    if option == "columns":
        field_labels, no_column_label = REVIEW_FIELD_LABELS, get_no_column_label(field)
    else:
        field_labels, no_column_label = ITEM_FIELD_LABELS, NO_COLUMN_LABEL
    return f"“{column or no_column_label}” as “{field_labels.get(field, field)}”"


def _format_value(option: str, value: Any) -> str:
    """Return `value` as the control of `option` shows it."""
    if option in ("columns", "item_columns") and isinstance(value, dict):
        return " and ".join(_format_column_choice(option, field, column) for field, column in value.items())
    if option == "settings" and isinstance(value, dict):
        return "a settings file with " + " and ".join(f"“{key} = {entry}”" for key, entry in value.items())
    if isinstance(value, list | tuple):
        separator = " to " if option == "scale" else " and "
        return separator.join(_format_value(option, entry) for entry in value)
    if option in ("model", "models"):
        return " and ".join(map(format_model_name, value.split(",")))
    return f"“{VALUE_LABELS.get(option, {}).get(value, value)}”"


def _format_location(option: str) -> str:
    control = CONTROLS[option]
    return f"under “{control.label}” on the {control.page} page" if control.page else f"under “{control.label}”"


def _format_set_instruction(option: str, value: Any) -> str:
    if option == "overwrite":
        # The form never overwrites a run.
        return "first delete the run, and with it its saved cases, under “Runs” on the Data page"
    if option not in CONTROLS:
        target = "" if value is None or value is True else f" to {_format_value(option, value)}"
        return f"set the option “{option}”{target} on the command line or in Python"
    choice = CONTROLS[option].value_phrase if value is None else _format_value(option, value)
    return f"choose {choice} {_format_location(option)}"


def _format_instruction(remedy: Remedy) -> str:
    option = remedy.option or ""
    match remedy.action:
        case "set_option":
            return _format_set_instruction(option, remedy.value)
        case "remove_option":
            if option in CONTROLS:
                return f"reset the choice {_format_location(option)}"
            return f"omit the option “{option}” on the command line or in Python"
        case "retrain":
            if option == "overwrite":  # deleting the run here would lose its saved cases
                return "repeat the run's training on the command line or in Python, with the option “overwrite”"
            if option:
                return f"repeat the run's training, and {_format_set_instruction(option, remedy.value)}"
            return _REPEAT_TRAINING
        case "add_model":
            model = "such a model" if remedy.value is None else _format_value("models", remedy.value)
            return f"{_REPEAT_TRAINING}, and add {model} under “{CONTROLS['models'].label}”"
        case "rerun_study":
            return "start the study again on the Compare page"


def format_page_message(message: str | Message) -> str:
    return format_message(message, _format_instruction)


@contextmanager
def catch_user_errors() -> Iterator[None]:
    """Render a UserError of the block as a warning. The rest of the page still renders."""
    try:
        yield
    except UserError as error:
        render_callout(format_page_message(error.message), "warning")
