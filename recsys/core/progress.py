"""Messages, progress bars and progress events, all sent through `logging`.

Messages go to the logger "recsys", which writes them to standard error. Events go to "recsys.events", which has no
handler outside a background job.
"""

import logging
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, ClassVar, Literal

from tqdm import tqdm

from recsys.core.errors import Message

EventType = Literal["message", "step", "epoch", "finished", "bars"]

BAR_EVENT_INTERVAL = 0.5  # seconds


class _ConsoleHandler(logging.Handler):
    """Writes above any open progress bar, to whatever `sys.stderr` is at the time."""

    def emit(self, record: logging.LogRecord) -> None:
        tqdm.write(self.format(record), file=sys.stderr)


class _MessageFormatter(logging.Formatter):
    def __init__(self, format_message: Callable[[Message], str]) -> None:
        super().__init__()
        self._format_message = format_message

    def format(self, record: logging.LogRecord) -> str:
        return self._format_message(record.msg) if isinstance(record.msg, Message) else super().format(record)


def _create_logger(name: str) -> logging.Logger:
    logger = logging.getLogger(name)
    if logger.level == logging.NOTSET:  # the application may have silenced it before this import
        logger.setLevel(logging.INFO)
    logger.propagate = False  # a root handler would print each message a second time
    return logger


LOGGER = _create_logger("recsys")
EVENT_LOGGER = _create_logger("recsys.events")
_CONSOLE_HANDLER = _ConsoleHandler()
LOGGER.addHandler(_CONSOLE_HANDLER)


@contextmanager
def use_message_format(format_message: Callable[[Message], str]) -> Iterator[None]:
    """Word the remedies of logged messages with `format_message`. By default they name Python parameters."""
    previous_formatter = _CONSOLE_HANDLER.formatter
    _CONSOLE_HANDLER.setFormatter(_MessageFormatter(format_message))
    try:
        yield
    finally:
        _CONSOLE_HANDLER.setFormatter(previous_formatter)


@contextmanager
def use_event_handler(handler: logging.Handler) -> Iterator[None]:
    """Send events to `handler`. A record's `msg` is an EventType, and its `value` attribute is the payload."""
    EVENT_LOGGER.addHandler(handler)
    try:
        yield
    finally:
        EVENT_LOGGER.removeHandler(handler)


def _log_event(event_type: EventType, value: object) -> None:
    EVENT_LOGGER.info(event_type, extra={"value": value})


class _ReportingBar(tqdm):
    """A bar that also logs "bars" events. It keeps its own count, since a bar that TQDM_DISABLE hides keeps none."""

    _open_bars: ClassVar[dict[int, dict[str, Any]]] = {}  # the outermost first

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self._label = options["desc"]
        self._completed_count = 0.0
        self._start_time = time.monotonic()
        self._report_progress()

    def update(self, n: float | None = 1) -> bool | None:
        self._completed_count += n or 0
        if time.monotonic() - self._report_time > BAR_EVENT_INTERVAL or self._completed_count == self.total:
            self._report_progress()
        return super().update(n)

    def close(self) -> None:
        if self._open_bars.pop(id(self), None):
            _log_event("bars", list(self._open_bars.values()))
        super().close()

    def _report_progress(self) -> None:
        self._report_time = time.monotonic()
        fraction = min(1.0, self._completed_count / self.total) if self.total else 0.0
        elapsed_seconds = self._report_time - self._start_time
        seconds_left = elapsed_seconds * (1 - fraction) / fraction if fraction else None
        self._open_bars[id(self)] = {"label": self._label, "fraction": fraction, "seconds_left": seconds_left}
        _log_event("bars", list(self._open_bars.values()))


def create_progress_bar(label: str, total: int, unit: str, delay: float = 0) -> tqdm:
    """Return a bar on standard error, which stays hidden for the first `delay` seconds."""
    interval = 0.2 if sys.stderr.isatty() else 20  # seconds; frequent updates would flood a log file
    bar_class = _ReportingBar if EVENT_LOGGER.handlers else tqdm
    return bar_class(
        desc=label, total=total, unit=unit, unit_scale=unit == "B", mininterval=interval, maxinterval=60, delay=delay
    )


def format_duration(seconds: float) -> str:
    if seconds < 1.5:
        return "1 second"
    if seconds < 90:
        return f"{seconds:.0f} seconds"
    if seconds < 90 * 60:
        return f"{seconds / 60:.0f} minutes"
    return f"{seconds / 3600:.1f} hours"


def log_message(message: str | Message) -> None:
    _log_event("message", message)
    LOGGER.info(message)


def report_step(step: str) -> None:
    """Report the description of the current step, for display."""
    _log_event("step", step)


def report_epoch(model: str, epoch: dict[str, object]) -> None:
    """Report one point of a learning curve."""
    _log_event("epoch", {"model": model, **epoch})


def report_finished(name: str) -> None:
    """Report that the model or trial `name` can be read from disk, so that a page that shows the job reruns."""
    _log_event("finished", name)
