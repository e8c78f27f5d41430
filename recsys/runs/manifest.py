"""The manifest of a run: its data, its configs and the directories of its stages."""

from collections.abc import Collection
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel

from recsys.core.errors import Remedy, UserError
from recsys.core.io import read_json, write_json

FORMAT_VERSION = 2
MANIFEST_FILE = "manifest.json"


class Manifest(BaseModel):
    format_version: int = FORMAT_VERSION
    source: str
    data_sha256: str
    synthetic: bool
    split: str
    seed: int
    scale: tuple[float, float] | None = None  # None in format 1, whose scale is the range of the training ratings
    columns: dict[str, str] = {}  # field: the source's column, or "" if it has none
    configs: dict[str, dict[str, Any]] = {}  # by model name, and "topics"
    encoders: dict[str, str] = {}  # name: revision
    stages: dict[str, str] = {}  # name: its directory under stages/
    versions: dict[str, str] = {}

    def exclude_stages(self, names: Collection[str]) -> Self:
        """Return a copy without the stages `names` and their configs."""
        configs = {name: values for name, values in self.configs.items() if name not in names}
        stages = {name: directory for name, directory in self.stages.items() if name not in names}
        return self.model_copy(update={"configs": configs, "stages": stages})


def read_manifest(run_directory: Path) -> Manifest:
    """Raise UserError if the manifest is missing, damaged or of a newer format."""
    path = run_directory / MANIFEST_FILE
    if not path.is_file():
        raise UserError(f"There is no run in {run_directory}. Check the path, or train a run there first.")
    try:
        fields = read_json(path)
        if fields["format_version"] <= FORMAT_VERSION:
            return Manifest.model_validate(fields)
    except (OSError, ValueError, KeyError, TypeError, RecursionError) as error:
        raise UserError(
            f"The run in {run_directory} is damaged: {MANIFEST_FILE} cannot be read. "
            "Copy it again, or delete that file.",
            remedy=Remedy("retrain", purpose="After deleting it"),
        ) from error
    raise UserError(
        f"The run in {run_directory} has the newer format {fields['format_version']}, and this ReviewLens reads "
        f"formats up to {FORMAT_VERSION}. Upgrade ReviewLens to open it."
    )


def write_manifest(run_directory: Path, manifest: Manifest) -> None:
    write_json(run_directory / MANIFEST_FILE, manifest.model_dump())
