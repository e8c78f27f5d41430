"""An encoder's revision, and where its files are.

A run records a name and a revision. The revision is a commit for an encoder on the hub, and a hash of the model
files for a local directory. So a local encoder is recognised in any location.
"""

import os
import re
from itertools import chain, combinations, islice
from pathlib import Path, PureWindowsPath

from recsys.core.errors import Remedy, UserError
from recsys.core.io import compute_fingerprint, hash_file
from recsys.core.paths import get_data_directory
from recsys.text.encoder import hub

ENCODERS_VARIABLE = "REVIEWLENS_ENCODERS"
MAX_FILE_SUBSETS = 4096
_MODEL_FILES = (hub.CONFIG_FILE, *hub.TOKENIZER_FILES, *hub.WEIGHT_FILES)
_WEIGHT_SHARD = re.compile(r"(pytorch_)?model-\d+-of-\d+\.(safetensors|bin)")


def is_local_revision(revision: str) -> bool:
    return len(revision) == len(compute_fingerprint())


def _is_model_file(path: Path) -> bool:
    """Whether transformers reads a file of this name."""
    return path.name in _MODEL_FILES or _WEIGHT_SHARD.fullmatch(path.name) is not None


def _list_files(directory: Path) -> list[Path]:
    return [path for path in sorted(directory.iterdir()) if path.is_file()]


def _hash_model_files(directory: Path) -> dict[Path, str]:
    return {path: hash_file(path) for path in _list_files(directory) if _is_model_file(path)}


def _compute_revision(file_hashes: dict[Path, str]) -> str:
    return compute_fingerprint([file_hashes[path] for path in sorted(file_hashes)])


def find_revision(name: str) -> str:
    """Return the hub commit of a named model, or the hash of a local directory's model files."""
    if Path(name).is_dir():
        with hub.translate_load_errors(name):
            return _compute_revision(_hash_model_files(Path(name)))
    if Path(name).is_absolute():
        remedy = Remedy("set_option", "encoder", purpose="To give its current location")
        raise UserError(f"There is no encoder directory {name}.", remedy=remedy)
    return hub.find_commit(name)


def has_revision(directory: Path, revision: str) -> bool:
    """Whether the directory holds the model files that `revision` was computed from."""
    if not is_local_revision(revision) or not directory.is_dir():
        return False
    with hub.translate_load_errors(str(directory)):
        model_hashes = _hash_model_files(directory)
        if _compute_revision(model_hashes) == revision:
            return True
        # Format-1 runs hashed every file of the directory, and more may have been added since.
        other_hashes = {path: hash_file(path) for path in _list_files(directory) if not _is_model_file(path)}
    subsets = chain.from_iterable(combinations(other_hashes.items(), size) for size in range(len(other_hashes), 0, -1))
    return any(
        _compute_revision(model_hashes | dict(subset)) == revision for subset in islice(subsets, MAX_FILE_SUBSETS)
    )


def _list_candidate_directories(name: str) -> list[Path]:
    base_name = PureWindowsPath(name).name  # which splits at both kinds of separator
    configured_paths = [Path(entry) for entry in os.environ.get(ENCODERS_VARIABLE, "").split(os.pathsep) if entry]
    candidates = [Path(name), *configured_paths, Path.cwd() / base_name, get_data_directory() / base_name]
    return [directory for directory in candidates if os.access(directory, os.R_OK) and directory.is_dir()]


def find_local_directory(name: str, revision: str) -> Path | None:
    """Return the first candidate directory that has `revision`. None for an encoder on the hub."""
    return next((path for path in _list_candidate_directories(name) if has_revision(path, revision)), None)


def is_encoder_available(name: str, revision: str) -> bool:
    """Whether the files are probably on this machine. It neither hashes them nor sends a request."""
    if is_local_revision(revision):
        return bool(_list_candidate_directories(name))
    return hub.find_snapshot(name, revision) is not None


def fetch_directory(name: str, revision: str) -> Path:
    """Return the directory with the encoder's files, after downloading them if necessary."""
    if not revision:  # a study was planned while the encoder was unavailable
        find_revision(name)  # raises the specific cause if it is still unavailable
        raise UserError(f"The encoder {name!r} was unavailable when the study started.", remedy=Remedy("rerun_study"))
    if not is_local_revision(revision):
        return hub.download_snapshot(name, revision)
    if directory := find_local_directory(name, revision):
        return directory
    state = "has changed since training" if os.access(name, os.F_OK) else "is missing"
    raise UserError(
        f"The encoder in {name} {state}. Restore it, set {ENCODERS_VARIABLE} to the directory that holds the "
        "original files, or train again."
    )
