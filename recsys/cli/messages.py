"""Messages and their remedies in terms of commands and flags."""

import shlex
from typing import Any

from recsys.core.errors import Message, Remedy, format_message


def _format_flag(option: str, value: Any) -> str:
    """Return the flag for the Python parameter `option`, with `value` quoted for a shell."""
    if option == "day_first" and not value:
        return "--day-first or --month-first" if value is None else "--month-first"
    flag = "--set" if option == "settings" else f"--{option.replace('_', '-')}"
    if value is None and option in ("columns", "item_columns"):
        return f"{flag} FIELD=NAME"
    if value is None or value is True:
        return flag
    if option == "settings":
        return " ".join(f"{flag} {shlex.quote(f'{key}={entry}')}" for key, entry in value.items())
    if option == "encoders":
        return shlex.join([flag, *value])
    if isinstance(value, dict):
        # Always quoted, or the sentence's full stop would read as a part of the last column's name.
        columns = ",".join(f"{name}={entry}" for name, entry in value.items())
        return f"{flag} {quoted if (quoted := shlex.quote(columns)) != columns else repr(columns)}"
    if isinstance(value, list | tuple):
        value = ",".join(map(str, value))
    return f"{flag} {shlex.quote(str(value))}"


def _format_instruction(remedy: Remedy) -> str:
    flag = _format_flag(remedy.option, remedy.value) if remedy.option else ""
    match remedy.action:
        case "set_option":
            return f"use {flag}"
        case "remove_option":
            return f"omit {flag}"
        case "retrain":
            return "repeat the run's `recsys train` command" + (f" with {flag}" if flag else "")
        case "add_model":
            return f"repeat the run's `recsys train` command with {_format_flag('models', remedy.value)}"
        case "rerun_study":
            return "repeat the `recsys study` command"


def format_cli_message(message: str | Message) -> str:
    return format_message(message, _format_instruction)
