"""Background jobs: one `recsys` command line in a detached process, which outlives the tab and the server.

A job's whole state is in its directory, so any process can monitor or cancel it.
"""

import os
import shutil
import signal
import subprocess
import sys
import threading
import time
import uuid
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil
from filelock import FileLock

from recsys.core.errors import Message, UserError
from recsys.core.io import read_json, write_json
from recsys.core.paths import get_jobs_directory
from recsys.jobs import files
from recsys.jobs.files import Status

KILLED_MESSAGE = "It was stopped from outside, by a restart or for lack of memory. Finished work is kept."
CANCELLED_MESSAGE = "It was cancelled. Finished work is kept."
EXIT_TIMEOUT = 5  # seconds
if sys.platform == "win32":
    _DETACHED_FLAGS = subprocess.CREATE_NO_WINDOW | subprocess.CREATE_NEW_PROCESS_GROUP
else:
    _DETACHED_FLAGS = 0


@dataclass(frozen=True)
class Progress:
    label: str
    fraction: float
    seconds_left: float | None


@dataclass(frozen=True)
class Job:
    """The fields are constant, and all but the first are the keys of its record. The properties read the disk."""

    folder: Path
    arguments: list[str]
    run: Path | None
    title: str
    started: float  # Unix time
    pid: int
    process_created: float  # Unix time, as psutil reports it

    @property
    def id(self) -> str:
        return self.folder.name

    @property
    def status(self) -> Status:
        return self._get_outcome()[0]

    @property
    def message(self) -> str | Message:
        """The reason why it stopped; an empty string while it runs and when it is done."""
        return self._get_outcome()[1]

    @property
    def can_resume(self) -> bool:
        """False if the arguments conflict with existing output, since repeating them fails in the same way."""
        message = self.message
        return isinstance(message, str) or all(remedy.option != "overwrite" for remedy in message.remedies)

    @property
    def progress(self) -> list[Progress]:
        """The open progress bars, the outermost first."""
        return [Progress(**bar) for bar in files.read_bars(self.folder)]

    @property
    def step(self) -> str:
        """The description of the current step, or an empty string before the first."""
        steps = files.read_events(self.folder, "step")
        return steps[-1] if steps else ""

    @property
    def log_messages(self) -> list[str | Message]:
        return files.read_messages(self.folder)

    @property
    def curves(self) -> list[dict[str, Any]]:
        """One row for each epoch: `model`, `task`, `epoch`, `passes`, `loss`, `seconds` and the validation metric."""
        return files.read_events(self.folder, "epoch")

    @property
    def finished(self) -> list[str]:
        """The names that the command has passed to `report_finished`."""
        return files.read_events(self.folder, "finished")

    def cancel(self) -> None:
        """Kill the process and its descendants. Results are written atomically, so no finished one is lost."""
        if self.status == "running" and (process := self._find_process()):
            files.write_outcome(self.folder, "cancelled", CANCELLED_MESSAGE)
            _kill_process_tree(process)

    def delete_record(self) -> None:
        """Delete the job's directory, unless it is running."""
        if self.status != "running":
            shutil.rmtree(self.folder, ignore_errors=True)

    def _find_process(self) -> psutil.Process | None:
        """Return the live process. A pid may have been reused, so its identity is checked."""
        with suppress(psutil.Error):
            process = psutil.Process(self.pid)
            # Either test can fail alone: the creation time shifts with the clock, and the command line starts empty.
            is_job_process = process.create_time() == self.process_created or str(self.folder) in process.cmdline()
            if is_job_process and process.status() != psutil.STATUS_ZOMBIE:
                return process
        return None

    def _get_outcome(self) -> tuple[Status, str | Message]:
        is_alive = self._find_process() is not None  # checked first: a job that ends in between has an outcome
        if outcome := files.read_outcome(self.folder):
            return outcome
        return ("running", "") if is_alive else ("killed", KILLED_MESSAGE)


def _kill_process_tree(root: psutil.Process) -> None:
    processes = [root]
    with suppress(psutil.NoSuchProcess):
        root.suspend()  # or it could start a child after the children are listed
        processes += root.children(recursive=True)
    if sys.platform != "win32":
        # The process group also holds orphaned workers, and those forked since the children were listed.
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(root.pid, signal.SIGKILL)
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.kill()
    psutil.wait_procs([root], timeout=EXIT_TIMEOUT)  # so that its lock on the run is released


def _read_job(directory: Path) -> Job:
    record = read_json(directory / files.RECORD_FILE)
    record["run"] = Path(record["run"]) if record["run"] else None
    return Job(directory, **record)


def list_jobs() -> list[Job]:
    """Return every job, the newest first."""
    jobs = []
    for record_path in get_jobs_directory().glob(f"*/{files.RECORD_FILE}"):
        with suppress(OSError, ValueError):  # deleted concurrently, or truncated by a power failure
            jobs.append(_read_job(record_path.parent))
    return sorted(jobs, key=lambda job: -job.started)


def list_run_jobs(run_directory: Path | None) -> list[Job]:
    """Return the jobs on one run or, for None, those on no run. The newest is first."""
    resolved_directory = run_directory.resolve() if run_directory else None
    return [job for job in list_jobs() if job.run == resolved_directory]


def is_run_busy(run_directory: Path) -> bool:
    return any(job.status == "running" for job in list_run_jobs(run_directory))


def _launch_worker(directory: Path, arguments: list[str], run_directory: Path | None, title: str) -> Job:
    files.allocate_outcome_file(directory)
    with (directory / files.LOG_FILE).open("ab") as log_file:
        process = psutil.Popen(
            [sys.executable, "-m", "recsys.jobs.worker", str(directory), *arguments],
            stdin=subprocess.DEVNULL,
            stdout=log_file,
            stderr=log_file,
            start_new_session=True,
            creationflags=_DETACHED_FLAGS,
        )
    record = {
        "arguments": arguments,
        "run": str(run_directory.resolve()) if run_directory else None,
        "title": title,
        "started": time.time(),
        "pid": process.pid,
        "process_created": process.create_time(),
    }
    threading.Thread(target=process.wait, daemon=True).start()  # so that it leaves no zombie
    try:
        write_json(directory / files.RECORD_FILE, record)
    except UserError:
        process.kill()  # without a record it could be neither listed nor cancelled
        raise
    return _read_job(directory)


def start_job(arguments: list[str], *, run: Path | None, title: str) -> Job:
    """Start `recsys ARGUMENTS`, and delete the records of earlier attempts. If it is running, return that job.

    Args:
        arguments: The command line, without the program's name.
        run: The directory of the run that the command writes to, if any.
        title: The job's name on the pages.
    """
    jobs_directory = get_jobs_directory()
    try:
        with FileLock(jobs_directory / ".lock"):
            for job in list_run_jobs(run):
                if job.arguments == arguments:
                    if job.status == "running":
                        return job
                    job.delete_record()
            return _launch_worker(jobs_directory / uuid.uuid4().hex[:12], arguments, run, title)
    except OSError as error:
        raise UserError(f"Cannot start a job in {jobs_directory}: {error.strerror or error}.") from error
