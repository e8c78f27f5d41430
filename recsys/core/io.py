"""Atomic writes, JSON and array files, and content hashes."""

import hashlib
import json
import shutil
import sys
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from safetensors import SafetensorError

from recsys.core.errors import WriteError

if TYPE_CHECKING:
    import numpy as np

MIN_MAPPED_BYTES = 50_000_000  # the minimum size of a memory-mapped file
TEMPORARY_PREFIX = ".partial-"


def _replace_with_retry(temporary_path: Path, path: Path) -> None:
    """Retry for a second, since Windows refuses while a reader or a virus scanner has the file open."""
    for _ in range(20):
        with suppress(PermissionError):
            temporary_path.replace(path)
            return
        time.sleep(0.05)
    temporary_path.replace(path)


@contextmanager
def write_atomically(path: Path) -> Iterator[Path]:
    """Yield a temporary path for a file or a directory, which replaces `path` if the block succeeds."""
    temporary_path = path.with_name(f"{TEMPORARY_PREFIX}{uuid.uuid4().hex}{path.suffix}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield temporary_path
        _replace_with_retry(temporary_path, path)
    except (OSError, SafetensorError) as error:  # safetensors raises SafetensorError for a full disk
        raise WriteError(f"Cannot write {path}: {getattr(error, 'strerror', None) or error}.") from error
    finally:
        if temporary_path.is_dir():
            shutil.rmtree(temporary_path)
        elif temporary_path.exists():
            temporary_path.unlink()


def write_bytes(path: Path, content: bytes) -> None:
    with write_atomically(path) as temporary_path:
        temporary_path.write_bytes(content)


def write_json(path: Path, value: Any) -> None:
    write_bytes(path, json.dumps(value, indent=1, allow_nan=False).encode())


def read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())


def read_arrays(path: Path) -> dict[str, "np.ndarray"]:
    """Read a safetensors file. A large one is memory-mapped, except on Windows, where that blocks its deletion."""
    from safetensors import numpy, torch

    if path.stat().st_size < MIN_MAPPED_BYTES or sys.platform == "win32":
        return numpy.load_file(path)
    return {name: tensor.numpy() for name, tensor in torch.load_file(path).items()}


def compute_fingerprint(*values: Any) -> str:
    """Return 12 hex digits of the SHA-256 of `values` as JSON. The order of dictionary keys has no effect."""
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:12]


def hash_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
