"""The files that the browser may name: the shipped sample, and those in the data directory."""

import hashlib
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Literal

from recsys.core.config import Config
from recsys.core.errors import UserError
from recsys.core.io import hash_file, write_bytes
from recsys.core.paths import SAMPLE_DIRECTORY, get_data_directory
from recsys.jobs.manager import Job, list_jobs
from recsys.text.cache import delete_cached_vectors

FileRole = Literal["reviews", "items", "titles", "settings"]  # "titles" is an item file for an existing run

SAMPLE_NAMES = {"reviews": "Synthetic sample: reviews", "items": "Synthetic sample: items"}
MAX_FILE_NAME_LENGTH = 60  # characters, which may take four bytes each
HUB_NAME_PATTERN = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?")


def _find_visible_files(pattern: str) -> dict[str, Path]:
    """Return the matches in the data directory by relative name. Hidden files may be partly written."""
    directory = get_data_directory()
    paths = [path for path in sorted(directory.rglob(pattern)) if path.is_file()]
    paths_by_name = {path.relative_to(directory).as_posix(): path for path in paths}
    return {name: path for name, path in paths_by_name.items() if "/." not in f"/{name}"}


def list_local_encoders() -> dict[str, Path]:
    return {name.rpartition("/")[0]: path.parent for name, path in _find_visible_files("*/config.json").items()}


def validate_encoders(configs: Mapping[str, Config]) -> None:
    """Reject an encoder directory outside the data directory, whether it was typed or is in a settings file."""
    local_directories = {str(directory.resolve()) for directory in list_local_encoders().values()}
    for config in configs.values():
        name = config.encoder_name
        if name and name not in local_directories and (not HUB_NAME_PATTERN.fullmatch(name) or Path(name).is_dir()):
            raise UserError("An encoder is a Hugging Face name, such as owner/model, or a folder in the data folder.")


def _matches_role(name: str, role: FileRole) -> bool:
    return name.lower().endswith(".toml") == (role == "settings")


def list_files(role: FileRole) -> dict[str, Path]:
    """Return the selectable files for `role` by display name."""
    encoder_directories = set(list_local_encoders().values())
    paths = {
        name: path
        for name, path in _find_visible_files("*").items()
        if encoder_directories.isdisjoint(path.parents) and _matches_role(name, role)
    }
    if (sample_path := SAMPLE_DIRECTORY / f"{role}.csv").is_file():
        paths[SAMPLE_NAMES[role]] = sample_path
    return paths


def _sanitize_file_name(name: str) -> str:
    base_name = re.split(r"[/\\]", name)[-1]
    return re.sub(r'[<>:"|?*\x00-\x1f]', "_", base_name)[-MAX_FILE_NAME_LENGTH:].strip(". ") or "upload"


def save_upload(name: str, content: bytes, role: FileRole = "reviews") -> Path:
    """Save `content` in the data directory. It overwrites no file, because a stopped run may resume from one."""
    file_name = _sanitize_file_name(name)
    if not _matches_role(file_name, role):
        if role == "settings":
            reason = "a settings file is in TOML format, and its name must end in .toml."
        else:
            reason = "it is a settings file, not a table. Upload it under “Encoder and settings”."
        raise UserError(f"{file_name} was not saved: {reason}")
    stem, dot, suffixes = file_name.partition(".")
    path, copy_number, digest = get_data_directory() / file_name, 1, hashlib.sha256(content).hexdigest()
    while path.exists():
        if path.is_file() and path.stat().st_size == len(content) and hash_file(path) == digest:
            return path
        copy_number += 1
        path = path.with_name(f"{stem} ({copy_number}){dot}{suffixes}")
    write_bytes(path, content)
    return path


def list_dependent_jobs(path: Path) -> list[Job]:
    """Return the jobs that read `path`, or would if they were resumed."""

    def is_path_argument(argument: str) -> bool:
        return str(path) in (argument, argument.partition("=")[2])

    return [job for job in list_jobs() if job.status != "done" and any(map(is_path_argument, job.arguments))]


def delete_file(path: Path) -> None:
    """Delete a file in the data directory, and the cached vectors of its text."""
    if path not in _find_visible_files("*").values():
        raise UserError("Only a file in the data folder can be deleted here.")
    if any(job.status == "running" for job in list_dependent_jobs(path)):
        raise UserError("A training is using this file. Wait for it, or cancel it under Runs.")
    delete_cached_vectors(path)
    try:
        path.unlink(missing_ok=True)
    except OSError as error:
        raise UserError(f"Cannot delete {path}: {error.strerror or error}.") from error


def get_file_signature(path: Path) -> tuple[str, int, int]:
    """Return the cache key of a file: its path, modification time and size."""
    status = path.stat()
    return str(path), status.st_mtime_ns, status.st_size


FILE_HASH_FUNCS: dict = {type(Path()): get_file_signature}  # `hash_funcs` for Streamlit's caches
