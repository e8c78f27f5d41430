"""The entry point of a job's process: `python -m recsys.jobs.worker JOB_DIRECTORY ARGUMENTS...`."""

import io
import sys
from contextlib import redirect_stderr, redirect_stdout, suppress
from pathlib import Path

from recsys.cli import entry_point
from recsys.cli.parser import UsageError
from recsys.core.errors import Message, UserError
from recsys.core.progress import LOGGER, use_event_handler
from recsys.jobs.files import LOG_FILE, EventFileHandler, Status, write_outcome


class _LogStream(io.TextIOBase):
    """Appends each write to the job's log. It ignores errors, so that printing cannot fail on a full disk."""

    def __init__(self, path: Path) -> None:
        self._path = path

    def write(self, text: str) -> int:
        with suppress(OSError), self._path.open("a", encoding="utf-8", errors="replace") as file:
            file.write(text)
        return len(text)


def _execute_command(arguments: list[str], log_path: Path) -> tuple[Status, str | Message]:
    try:
        entry_point.run_command(arguments)
    except UserError as error:
        LOGGER.error(error.message)
        return "failed", error.message
    except UsageError as error:
        return "failed", error.reason
    except SystemExit as error:  # `--version` and `--help` exit with 0
        if error.code:
            return "failed", f"It exited with status {error.code}. Details are in {log_path}."
    except Exception as error:
        LOGGER.exception("Unexpected error")
        return "failed", f"It stopped on an unexpected error ({error!r:.300}). Details are in {log_path}."
    return "done", ""


def run_job(directory: Path, arguments: list[str]) -> None:
    """Run the command, and store its log, its progress events and its outcome in `directory`."""
    log_stream = _LogStream(directory / LOG_FILE)
    with redirect_stdout(log_stream), redirect_stderr(log_stream), use_event_handler(EventFileHandler(directory)):
        status, message = _execute_command(arguments, directory / LOG_FILE)
    write_outcome(directory, status, message)


if __name__ == "__main__":
    run_job(Path(sys.argv[1]), sys.argv[2:])
