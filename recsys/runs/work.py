"""Writing user-created files under a run's `work` directory."""

from pathlib import Path

from recsys.core.errors import WriteError
from recsys.core.io import write_bytes
from recsys.runs.loaded_run import LoadedRun
from recsys.runs.manifest import MANIFEST_FILE


def write_work_file(run: LoadedRun, path: Path, content: bytes) -> None:
    """Write a file under the run's `work` directory, without recreating a deleted run."""
    if not (run.path / MANIFEST_FILE).exists():
        raise WriteError(f"Nothing was saved: the run in {run.path} has been deleted.")
    write_bytes(path, content)
