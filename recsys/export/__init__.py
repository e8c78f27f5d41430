"""Export of a Document. Each format has one writer module, named after its suffix and imported on first use."""

from collections.abc import Collection
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from recsys.core.errors import UserError
from recsys.core.io import write_bytes
from recsys.core.paths import parse_path
from recsys.export.overwrite import validate_output_path

if TYPE_CHECKING:
    from recsys.explain.document import Document


class ExportFormat(NamedTuple):
    label: str
    mime: str


FORMATS = {
    "html": ExportFormat("Web page", "text/html"),
    "xlsx": ExportFormat("Excel", "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"),
    "docx": ExportFormat("Word", "application/vnd.openxmlformats-officedocument.wordprocessingml.document"),
    "tex": ExportFormat("LaTeX", "application/x-tex"),
    "csv": ExportFormat("CSV", "text/csv"),
    "json": ExportFormat("JSON", "application/json"),
}


def get_output_format(path: Path, allowed: Collection[str] = FORMATS) -> str:
    """Return the format that the suffix of `path` names. Raise UserError if it is not in `allowed`."""
    suffix = path.suffix.lower().removeprefix(".")
    if suffix not in allowed:
        choices = ", ".join(f".{choice}" for choice in allowed)
        raise UserError(f"Cannot export to {path}: end its name with one of {choices}.")
    return suffix


def render(document: "Document", format: str) -> bytes:
    """Return the file content of `document` in `format`, a key of `FORMATS`."""
    if format not in FORMATS:
        raise UserError(f"There is no export format {format!r}. Choose one of {', '.join(FORMATS)}.")
    return import_module(f"{__name__}.{format}").render(document)


def write(document: "Document", path: Path, *, overwrite: bool = False) -> None:
    """Write a document to a file.

    Args:
        document: The content.
        path: The output file. Its suffix selects the format: .html, .xlsx, .docx, .tex, .csv or .json.
        overwrite: Whether to replace a file that ReviewLens did not write. An earlier export is always replaced.

    Raises:
        UserError: If the suffix is unknown, or the file must not or cannot be written.
    """
    write_export(path, render(document, get_output_format(path)), overwrite=overwrite)


def write_export(path: Path, content: bytes, *, overwrite: bool) -> None:
    """Write rendered `content` under the overwrite rule of `write`."""
    path = parse_path(path)
    validate_output_path(path, overwrite=overwrite)
    write_bytes(path, content)
