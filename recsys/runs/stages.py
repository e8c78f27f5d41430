"""Checksummed stage directories, which are written atomically, and the lock on a run."""

import re
import shutil
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from recsys.core.errors import Remedy, UserError
from recsys.core.io import TEMPORARY_PREFIX, hash_file, read_json, write_atomically, write_json
from recsys.runs.manifest import MANIFEST_FILE, Manifest, read_manifest

STAGES_DIRECTORY = "stages"
CHECKSUMS_FILE = "checksums.json"
_STAGE_DIRECTORY_NAME = re.compile(r".+-[0-9a-f]{12}")
_STAGE_FILE_NAME = re.compile(r"[\w-]+\.(json|parquet|safetensors)")  # not .DS_Store, Thumbs.db or ._items.parquet


def _compute_checksums(directory: Path) -> dict[str, str]:
    return {path.name: hash_file(path) for path in sorted(directory.glob("[!.]*")) if path.name != CHECKSUMS_FILE}


@contextmanager
def write_stage(directory: Path) -> Iterator[Path]:
    """Yield an empty temporary directory, which is checksummed and renamed to `directory` if the block succeeds."""
    with write_atomically(directory) as temporary_directory:
        temporary_directory.mkdir()
        yield temporary_directory
        checksums_path = temporary_directory / CHECKSUMS_FILE
        write_json(checksums_path, _compute_checksums(temporary_directory))
        for path in temporary_directory.iterdir():  # safetensors creates its files with mode 0600
            shutil.copymode(checksums_path, path)
        shutil.rmtree(directory, ignore_errors=True)  # a damaged earlier copy


def is_intact(directory: Path) -> bool:
    """Return whether the stage's checksums list all of its files, and each listed file matches."""
    try:
        expected = read_json(directory / CHECKSUMS_FILE)
        file_names = {path.name for path in directory.iterdir() if _STAGE_FILE_NAME.fullmatch(path.name)}
        if not expected or file_names - {CHECKSUMS_FILE, *expected}:
            return False
        with ThreadPoolExecutor() as pool:
            actual = pool.map(hash_file, [directory / Path(name).name for name in expected])
            return list(actual) == list(expected.values())
    except (OSError, ValueError, AttributeError, TypeError, RecursionError):
        return False


def verify_stage(run_directory: Path, manifest: Manifest, name: str) -> Path:
    """Return the directory of the stage `name`. Raise UserError if its checksums do not match."""
    directory = run_directory / STAGES_DIRECTORY / Path(manifest.stages.get(name, name)).name
    if not is_intact(directory):
        raise UserError(
            f"The run in {run_directory} is damaged: files of its '{name}' stage are missing or changed. "
            "Copy it again, or rebuild that stage.",
            remedy=Remedy("retrain", purpose="To rebuild it"),
        )
    return directory


class StageReader:
    """Read access to the stages of one manifest. It holds no lock, so another training may replace them."""

    def __init__(self, run_directory: Path, manifest: Manifest) -> None:
        self._run_directory = run_directory
        self._manifest = manifest
        self._verified_directories: dict[str, Path] = {}

    def validate_is_current(self, name: str) -> None:
        """Raise UserError if another training has replaced the stage since the manifest was read."""
        if read_manifest(self._run_directory).stages.get(name) != self._manifest.stages.get(name):
            raise UserError(
                f"The run in {self._run_directory} has been trained anew since it was opened. Load it again."
            )

    def get_directory(self, name: str) -> Path:
        """Return the directory of a stage, whose checksums are verified on first use."""
        directory = self._verified_directories.get(name)
        if directory is None or not directory.is_dir():
            try:
                directory = verify_stage(self._run_directory, self._manifest, name)
            except UserError:
                self.validate_is_current(name)
                raise
            self._verified_directories[name] = directory
        return directory

    @contextmanager
    def open_stage(self, name: str) -> Iterator[Path]:
        """Yield the stage's directory, and raise UserError if a file disappears while the block reads it."""
        directory = self.get_directory(name)
        try:
            yield directory
        except FileNotFoundError as error:
            self.validate_is_current(name)
            raise UserError(
                f"The run in {self._run_directory} is damaged: a file of its '{name}' stage is missing. "
                f"Copy it again, or delete {directory}.",
                remedy=Remedy("retrain", purpose="After deleting it"),
            ) from error


def prune_stages(run_directory: Path, manifest: Manifest) -> None:
    """Delete the stages that `manifest` does not name, and the temporary files of killed jobs."""
    for directory in (run_directory / STAGES_DIRECTORY).iterdir():
        is_stage = _STAGE_DIRECTORY_NAME.fullmatch(directory.name) and (directory / CHECKSUMS_FILE).exists()
        is_obsolete = is_stage and directory.name not in manifest.stages.values()
        if is_obsolete or directory.name.startswith(TEMPORARY_PREFIX):
            shutil.rmtree(directory, ignore_errors=True)
    for temporary_manifest in run_directory.glob(f"{TEMPORARY_PREFIX}*.json"):
        temporary_manifest.unlink()


@contextmanager
def lock_run(run_directory: Path) -> Iterator[None]:
    """Create the run's directory and lock it for one job. The system releases the lock if the job is killed."""
    lock = FileLock(run_directory / ".lock", timeout=0)
    try:
        (run_directory / STAGES_DIRECTORY).mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except Timeout as error:
        raise UserError(
            f"Another job is training into {run_directory}. Wait for it, or choose another directory."
        ) from error
    except OSError as error:
        raise UserError(f"Cannot write to {run_directory}: {error.strerror}.") from error
    try:
        yield
    finally:
        lock.release()


def delete_run(run_directory: Path) -> None:
    try:
        with lock_run(run_directory):
            # First, so that an interrupted deletion leaves nothing that is listed as a run.
            (run_directory / MANIFEST_FILE).unlink(missing_ok=True)
            shutil.rmtree(run_directory / STAGES_DIRECTORY)
        shutil.rmtree(run_directory)  # Windows cannot delete a lock that is held
    except OSError as error:
        raise UserError(f"Cannot delete {run_directory}: {error.strerror or error}.") from error
