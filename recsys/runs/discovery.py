"""Finding the runs that the dashboard lists."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

from recsys.core import paths
from recsys.core.errors import WriteError
from recsys.core.io import compute_fingerprint, read_json, write_atomically
from recsys.runs.manifest import MANIFEST_FILE


def _prepare_demo_directory() -> Path:
    """Return the demo's directory. An installed demo is copied once, so that nothing is saved in site-packages."""
    if not paths.is_installed_package():
        return paths.DEMO_DIRECTORY
    # Named by content, so that an upgrade keeps the saved cases unless it brings another demo.
    fingerprint = compute_fingerprint(read_json(paths.DEMO_DIRECTORY / MANIFEST_FILE))
    directory = paths.get_user_directory() / "demos" / fingerprint / "demo"
    if not directory.exists():
        try:
            with write_atomically(directory) as temporary_directory:
                shutil.copytree(paths.DEMO_DIRECTORY, temporary_directory)
        except WriteError:
            if not directory.exists():  # if it does, a concurrent session copied it first
                raise
    return directory


def _list_trained_runs() -> list[Path]:
    """Return the run directories under the run roots, except the demo. The newest is first."""
    modification_times = {}
    for root in paths.list_run_roots():
        for manifest_path in root.glob(f"*/{MANIFEST_FILE}"):
            with suppress(FileNotFoundError):  # another session may be deleting it
                modification_times[manifest_path.parent] = manifest_path.stat().st_mtime
    modification_times.pop(paths.DEMO_DIRECTORY.resolve(), None)
    return sorted(modification_times, key=lambda directory: -modification_times[directory])


def find_runs() -> dict[str, Path]:
    """Return run directories by name: the one that RUN_VARIABLE names, the trained ones, and the demo."""
    directories = [*_list_trained_runs(), _prepare_demo_directory()]
    if initial_run := os.environ.get(paths.RUN_VARIABLE):
        directories.insert(0, Path(initial_run))
    runs: dict[str, Path] = {}
    for directory in map(Path.resolve, directories):
        if directory not in runs.values():
            name = f"{directory.name} ({len(runs) + 1})" if directory.name in runs else directory.name
            runs[name] = directory
    return runs


def resolve_run_path(run: str | Path) -> Path:
    """Return the directory `run` if it exists, else that of the run that the dashboard lists under this name."""
    path = paths.parse_path(run)
    if path.exists() or len(path.parts) > 1:
        return path
    return find_runs().get(str(run), path)
