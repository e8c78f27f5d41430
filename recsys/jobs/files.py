"""The files in a job's directory, which its worker writes and any process may read."""

import json
import logging
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

from recsys.core.errors import Message, UserError
from recsys.core.io import read_json, write_bytes, write_json
from recsys.core.progress import EventType

Status = Literal["running", "done", "failed", "cancelled", "killed"]

RECORD_FILE = "job.json"
OUTCOME_FILE = "outcome.json"
LOG_FILE = "log.txt"
BARS_FILE = "bars.json"
EVENTS_FILE = "events.jsonl"
OUTCOME_BYTES = 16_384
MAX_MESSAGE_LENGTH = 1200  # characters; JSON may need 12 bytes for one, and the outcome must fit OUTCOME_BYTES


def _serialize_message(message: str | Message) -> str | dict[str, Any]:
    return message if isinstance(message, str) else message.to_dict()


def _deserialize_message(value: str | dict[str, Any]) -> str | Message:
    return value if isinstance(value, str) else Message.from_dict(value)


def _read_optional_json(path: Path) -> Any:
    with suppress(OSError, ValueError):
        return read_json(path)
    return None


def allocate_outcome_file(directory: Path) -> None:
    """Reserve its space at the start, so that the job can still report that the disk is full."""
    write_bytes(directory / OUTCOME_FILE, b" " * OUTCOME_BYTES)


def write_outcome(directory: Path, status: Status, message: str | Message) -> None:
    if isinstance(message, str):
        message = message[:MAX_MESSAGE_LENGTH]
    else:
        message = replace(message, text=message.text[:MAX_MESSAGE_LENGTH])
    with (directory / OUTCOME_FILE).open("r+b") as file:
        file.write(json.dumps([status, _serialize_message(message)]).encode().ljust(OUTCOME_BYTES))


def read_outcome(directory: Path) -> tuple[Status, str | Message] | None:
    """Return None if no outcome has been written."""
    outcome = _read_optional_json(directory / OUTCOME_FILE)
    return (outcome[0], _deserialize_message(outcome[1])) if outcome else None


class EventFileHandler(logging.Handler):
    """Stores the events of `core.progress` in a job's directory. A failed write does not stop the job."""

    def __init__(self, directory: Path) -> None:
        super().__init__()
        self._directory = directory

    def emit(self, record: logging.LogRecord) -> None:
        event_type, value = record.msg, vars(record)["value"]
        if event_type == "message":
            value = _serialize_message(value)
        with suppress(OSError, UserError):
            if event_type == "bars":  # only the latest state is needed
                write_json(self._directory / BARS_FILE, value)
            else:
                with (self._directory / EVENTS_FILE).open("a", encoding="utf-8") as file:
                    file.write(json.dumps([event_type, value]) + "\n")


def read_events(directory: Path, event_type: EventType) -> list[Any]:
    """Return the payloads of the events of one type, in order."""
    events = []
    with suppress(OSError):
        for line in (directory / EVENTS_FILE).read_bytes().splitlines():
            with suppress(ValueError):  # a line that is still being written
                events.append(json.loads(line))
    return [value for stored_type, value in events if stored_type == event_type]


def read_messages(directory: Path) -> list[str | Message]:
    return [_deserialize_message(value) for value in read_events(directory, "message")]


def read_bars(directory: Path) -> list[dict[str, Any]]:
    return _read_optional_json(directory / BARS_FILE) or []
