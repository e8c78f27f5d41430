"""The locations of the dashboard's files and of the runs, in a checkout and in an installed copy."""

import os
import re
from pathlib import Path

from platformdirs import user_cache_path, user_data_path

from recsys.core.errors import UserError

PACKAGED_APP_DIRECTORY = Path(__file__).parents[1] / "dashboard"
APP_DIRECTORY = PACKAGED_APP_DIRECTORY if PACKAGED_APP_DIRECTORY.is_dir() else Path(__file__).parents[2]
RUN_VARIABLE = "REVIEWLENS_RUN"
RUNS_VARIABLE = "REVIEWLENS_CHECKPOINTS"
DEMO_DIRECTORY = APP_DIRECTORY / "checkpoints" / "demo"
SAMPLE_DIRECTORY = APP_DIRECTORY / "sample_data"
MAX_RUN_NAME_BYTES = 255  # the limit of common file systems
# Windows ignores the case, any extension, and spaces before the extension.
_WINDOWS_DEVICE_NAME = re.compile(r"(?i)(con|prn|aux|nul|conin\$|conout\$|(com|lpt)[1-9¹²³]) *(\..*)?")


def parse_path(value: str | Path) -> Path:
    """Expand a leading `~`, and raise UserError for a path that the file system rejects."""
    path = Path(os.path.expanduser(value))  # noqa: PTH111 (Path.expanduser raises for a name such as ~$reviews.xlsx)
    try:
        path.exists()
    except OSError as error:
        raise UserError(f"Cannot use the path {str(path)[:200]}: {error.strerror}.") from error
    return path


def validate_run_name(name: str) -> None:
    """Raise UserError if a run directory called `name` could not be created on, or copied to, every system."""
    if (byte_count := len(name.encode(errors="replace"))) > MAX_RUN_NAME_BYTES:
        raise UserError(
            f"A run's name may have {MAX_RUN_NAME_BYTES} bytes, and this one has {byte_count:,}. Choose a shorter one."
        )
    if _WINDOWS_DEVICE_NAME.fullmatch(name):
        raise UserError(f"Windows reserves the name {name} for a device. Choose another name for the run.")


def is_installed_package() -> bool:
    """Return True for an installed wheel, and False for a checkout."""
    return APP_DIRECTORY == PACKAGED_APP_DIRECTORY


def get_user_directory() -> Path:
    """Return the directory that an installed package writes to, instead of site-packages."""
    return user_data_path("reviewlens")


def get_runs_directory() -> Path:
    """Return the directory of the runs that the dashboard trains."""
    root = get_user_directory() if is_installed_package() else APP_DIRECTORY
    return Path(os.environ.get(RUNS_VARIABLE) or root / "checkpoints").resolve()


def list_run_roots() -> tuple[Path, Path]:
    """Return the directories that are searched for runs."""
    return (Path.cwd() / "checkpoints").resolve(), get_runs_directory()


def get_data_directory() -> Path:
    """Return the directory of uploads and downloads. It may not exist yet."""
    return get_runs_directory() / "_data"


def get_jobs_directory() -> Path:
    return get_runs_directory() / "_jobs"


def get_cache_directory() -> Path:
    return Path(os.environ.get("REVIEWLENS_CACHE") or user_cache_path("reviewlens"))
