"""Listing, naming and deleting run directories on behalf of the browser."""

import re
from contextlib import suppress
from pathlib import Path

from recsys.core.errors import UserError
from recsys.core.paths import DEMO_DIRECTORY, get_runs_directory, list_run_roots, validate_run_name
from recsys.jobs.manager import is_run_busy, list_jobs, list_run_jobs
from recsys.runs import stages
from recsys.runs.discovery import find_runs
from recsys.runs.manifest import read_manifest
from recsys.text.cache import delete_cached_vectors

RUN_NAME_PATTERN = re.compile(r"[^\W_]([\w .-]{0,58}\w)?")
MAX_DEFAULT_NAME_LENGTH = 40


def list_runs() -> dict[str, Path]:
    """Return run directories by name: first those whose first model is still unfinished, then those that open."""
    runs = find_runs()
    job_directories = [
        job.run for job in list_jobs() if job.run and job.run.parent == get_runs_directory() and job.status != "done"
    ]
    pending_directories = [directory for directory in job_directories if directory not in runs.values()]
    return {str(path) if path.name in runs else path.name: path for path in pending_directories} | runs


def suggest_run_name(reviews_path: Path) -> str:
    """Return an unused run name that is derived from the file name."""
    stem = re.sub(r"[\W_]+", "-", reviews_path.name.partition(".")[0])[:MAX_DEFAULT_NAME_LENGTH].strip("-") or "run"
    runs, name, number = list_runs(), stem, 1
    while name in runs:
        number += 1
        name = f"{stem}-{number}"
    return name


def resolve_run_directory(name: str) -> Path:
    """Return the directory of a run that the analyst has named, or raise UserError if `name` is invalid."""
    if not RUN_NAME_PATTERN.fullmatch(name):
        raise UserError("A run's name is up to 60 letters, digits, spaces, dots and dashes, and starts with no sign.")
    if name.lower() == "demo":
        raise UserError("The name demo belongs to the shipped run. Choose another.")
    validate_run_name(name)
    return get_runs_directory() / name


def is_demo(run_directory: Path) -> bool:
    return run_directory == DEMO_DIRECTORY.resolve()


def describe_deletion_blocker(run_directory: Path) -> str | None:
    """Return why the run must not be deleted, or None if it may be."""
    # A run that was opened from elsewhere may share its directory with other files.
    if is_demo(run_directory) or run_directory.parent not in list_run_roots():
        return "The demo, and runs outside the checkpoints folder, are not deleted from here."
    return "A job is working on this run. Cancel it first." if is_run_busy(run_directory) else None


def _read_data_hash(run_directory: Path) -> str | None:
    with suppress(OSError, UserError):  # an unfinished run has no manifest
        return read_manifest(run_directory).data_sha256
    return None


def delete_run(run_directory: Path) -> None:
    """Delete a run with its cached vectors and its job records."""
    if blocker := describe_deletion_blocker(run_directory):
        raise UserError(blocker)
    delete_cached_vectors(run_directory, _read_data_hash(run_directory))
    stages.delete_run(run_directory)
    for job in list_run_jobs(run_directory):
        job.delete_record()
