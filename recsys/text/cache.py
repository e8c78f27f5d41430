"""The vector cache's files: checksummed, limited in size, and deleted with the reviews that they came from.

Entries are keyed by content and shared between runs. For each run directory and each reviews file, a usage log lists
the entries that it has used. Any entry may disappear at any time, and is then computed again.
"""

import os
import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file, save_file

from recsys.core.errors import UserError, WriteError
from recsys.core.io import compute_fingerprint, hash_file, write_atomically
from recsys.core.paths import get_cache_directory
from recsys.parallel.dask import Cluster

ENCODINGS_DIRECTORY = "encodings"
WORD_VECTORS_DIRECTORY = "words"
USAGE_LOGS_DIRECTORY = "owners"
SIZE_LIMIT_VARIABLE = "REVIEWLENS_CACHE_GB"
DEFAULT_SIZE_LIMIT_GB = 10
MAX_TEMPORARY_FILE_AGE_SECONDS = 3600  # an older one was left by a killed process

Arrays = dict[str, np.ndarray]


@dataclass(frozen=True)
class CacheContext:
    """For whom cache entries are recorded, and where missing encodings are computed.

    Attributes:
        run_directory: The run that uses the entries. None records no run.
        data_sha256: The hash of its reviews file, whose entries are exempt from eviction. None records no file.
        cluster: The Dask cluster that encodes text. None encodes in this process.
    """

    run_directory: Path | None = None
    data_sha256: str | None = None
    cluster: Cluster | None = None


def get_size_limit() -> float:
    """Return the cache's size limit in bytes."""
    value = os.environ.get(SIZE_LIMIT_VARIABLE) or DEFAULT_SIZE_LIMIT_GB
    with suppress(ValueError):
        if float(value) >= 0:
            return float(value) * 1e9
    raise UserError(f"{SIZE_LIMIT_VARIABLE} must be a number of gigabytes, 0 or more, not {value!r}.")


@contextmanager
def translate_write_errors() -> Iterator[None]:
    """Attribute a write error to the cache. The enclosing stage would otherwise report it as a failure of the run."""
    try:
        yield
    except (OSError, WriteError) as error:
        cause = error.__cause__ if isinstance(error, WriteError) else error
        raise WriteError(
            f"Cannot write to the cache in {get_cache_directory()}: {getattr(cause, 'strerror', None) or cause}. "
            "Set REVIEWLENS_CACHE to a writable directory with free space."
        ) from error


def _get_usage_logs(run_directory: Path | None = None, data_sha256: str | None = None) -> list[Path]:
    """Return the path of the usage log of each argument that is not None."""
    keys = [data_sha256, str(run_directory.resolve()) if run_directory else None]
    return [get_cache_directory() / USAGE_LOGS_DIRECTORY / compute_fingerprint(key) for key in keys if key is not None]


def _read_usage_logs(log_paths: list[Path]) -> set[Path]:
    """Return the entries that any of the logs lists. A missing or unreadable log lists none."""
    names: list[str] = []
    for log_path in log_paths:
        with suppress(OSError):
            names += log_path.read_text(encoding="ascii", errors="ignore").split()
    return {get_cache_directory() / name for name in names}


def _record_usage(path: Path, context: CacheContext) -> None:
    for log_path in _get_usage_logs(context.run_directory, context.data_sha256):
        log_path.parent.mkdir(parents=True, exist_ok=True)
        name = path.relative_to(get_cache_directory()).as_posix().encode()
        with log_path.open("a+b") as log_file:  # appending is safe between processes
            log_file.seek(0)
            if name not in log_file.read():
                log_file.write(b"\n" + name + b"\n")


def _compute_checksum(arrays: Arrays) -> np.ndarray:
    checksum = 0
    for name, array in sorted(arrays.items()):
        checksum = zlib.crc32(f"{name}{array.shape}{array.dtype}".encode(), checksum)
        checksum = zlib.crc32(array.data, checksum)
    return np.array([checksum], np.int64)


def read_entry(path: Path, context: CacheContext) -> Arrays | None:
    """Return the entry's arrays, or None if it is missing, unreadable or corrupt. A corrupt entry is deleted."""
    try:
        arrays = load_file(path)
    except OSError:
        return None
    except (SafetensorError, ValueError):
        arrays = {}
    stored_checksum = arrays.pop("checksum", ())
    is_intact = np.array_equal(stored_checksum, _compute_checksum(arrays))
    with suppress(OSError):  # reading needs no write permission
        if is_intact:
            _record_usage(path, context)
            os.utime(path)  # eviction goes by modification time
        else:
            path.unlink()
    return arrays if is_intact else None


def write_entry(path: Path, arrays: Arrays, context: CacheContext) -> None:
    arrays = {name: np.ascontiguousarray(array) for name, array in arrays.items()}
    with translate_write_errors():
        _record_usage(path, context)
        with write_atomically(path) as temporary_path:
            save_file(arrays | {"checksum": _compute_checksum(arrays)}, temporary_path)


def _stat_entries() -> dict[Path, os.stat_result]:
    """Return the status of every entry, except those that are being written."""
    statuses = {}
    for pattern in (f"{ENCODINGS_DIRECTORY}/*/*.safetensors", f"{WORD_VECTORS_DIRECTORY}/*.safetensors"):
        for path in get_cache_directory().glob(pattern):
            with suppress(OSError):  # another process has just deleted it
                status = path.stat()
                if not path.name.startswith(".") or time.time() - status.st_mtime > MAX_TEMPORARY_FILE_AGE_SECONDS:
                    statuses[path] = status
    return statuses


def evict_entries(context: CacheContext) -> None:
    """Delete the least recently used entries until the cache fits its size limit.

    The entries of `context.data_sha256` stay, or each trial of a study on a large file would encode it again.
    """
    statuses = _stat_entries()
    excess_bytes = sum(status.st_size for status in statuses.values()) - get_size_limit()
    pinned_entries = _read_usage_logs(_get_usage_logs(data_sha256=context.data_sha256))
    for path in sorted(statuses.keys() - pinned_entries, key=lambda path: statuses[path].st_mtime_ns):
        if excess_bytes <= 0:
            return
        with suppress(OSError):
            path.unlink(missing_ok=True)
            excess_bytes -= statuses[path].st_size


def delete_cached_vectors(path: Path, data_sha256: str | None = None) -> None:
    """Delete the cached vectors of a run or of a reviews file. Call it before deleting `path`.

    Entries that no usage log lists may hold the same text, and are deleted as well.

    Args:
        path: A run directory or a reviews file.
        data_sha256: The SHA-256 hash of the reviews file, which a run's manifest records. If it is None, a file is
            hashed here, and a run is identified by its path alone, which misses a run that has been moved.
    """
    if data_sha256 is None:
        with suppress(OSError):  # a run directory, or an unreadable file
            data_sha256 = hash_file(path)
    log_paths = _get_usage_logs(path, data_sha256)
    with translate_write_errors():
        entries = set(_stat_entries())  # before reading the logs, since an entry is logged before it is written
        all_log_paths = list((get_cache_directory() / USAGE_LOGS_DIRECTORY).glob("*"))
        unlogged_entries = entries - _read_usage_logs(all_log_paths)
        for entry in unlogged_entries | (entries & _read_usage_logs(log_paths)):
            entry.unlink(missing_ok=True)
        for log_path in set(log_paths).intersection(all_log_paths):
            log_path.unlink(missing_ok=True)
