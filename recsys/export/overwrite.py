"""Overwrite protection for files that ReviewLens did not write. An export is recognized by its content."""

import re
import zipfile
import zlib
from contextlib import suppress
from pathlib import Path
from typing import IO

from recsys.core.errors import Remedy, UserError

SCANNED_BYTE_COUNT = 20_000  # at each end of a file

# By suffix: what every export of that format matches, earlier releases' included. The signatures are anchored, because
# a notebook or a paper may embed a part of an export.
_TEXT_SIGNATURES = {
    ".html": rb'(?s)\A<!doctype html>\n.*</head>\n<body>\n<div class="reviewlens tex2jax_ignore',
    ".tex": rb"(?s)\A\\documentclass.*\n\\begin\{document\}\\raggedright\\arrayrulecolor\{rlrule\}\n",
    ".json": rb'\n "provenance": \{\n[^}]*\n \},\n "legend": \{',
    ".csv": rb"\A(?:user_id,item_id,(?:prediction,mode|rank,score)(?:,fallback)?(?:,in_sample)?"
    rb'|[^\n]*,"?provenance_\w+"?,"?legend"?)\r\n',
}
# By suffix and zip member. An office program that saves the file rewrites `lastModifiedBy` or the revision.
_ZIP_SIGNATURES = {
    ".docx": {"docProps/core.xml": rb"<dc:creator>ReviewLens</dc:creator>.*<cp:lastModifiedBy/><cp:revision>1<"},
    ".xlsx": {
        "docProps/core.xml": rb"<cp:lastModifiedBy></cp:lastModifiedBy><dcterms:created",
        "docProps/app.xml": rb'baseType="lpstr"><vt:lpstr>Report<',
        "xl/worksheets/sheet1.xml": rb'<ignoredError sqref="A:XFD" numberStoredAsText="1"/>',
    },
}


def _has_signature(file: IO[bytes], signature: bytes) -> bool:
    with file:
        head = file.read(SCANNED_BYTE_COUNT)
        file.seek(max(0, file.seek(0, 2) - SCANNED_BYTE_COUNT))
        return any(re.search(signature, chunk) for chunk in (head, file.read(SCANNED_BYTE_COUNT)))


def _is_reviewlens_export(path: Path) -> bool:
    suffix = path.suffix.lower()
    # zipfile raises RuntimeError for an encrypted member or an unknown compression method.
    with suppress(OSError, KeyError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error):
        if suffix in _TEXT_SIGNATURES:
            return _has_signature(path.open("rb"), _TEXT_SIGNATURES[suffix])
        with zipfile.ZipFile(path) as archive:
            signatures = _ZIP_SIGNATURES[suffix]
            return all(_has_signature(archive.open(member), signature) for member, signature in signatures.items())
    return False


def validate_output_path(path: Path, *, overwrite: bool) -> None:
    """Raise UserError if writing `path`, whose suffix is an export format, would replace someone else's file."""
    if not overwrite and path.is_file() and path.stat().st_size and not _is_reviewlens_export(path):
        raise UserError(
            f"{path} exists, and ReviewLens did not write it. Choose another name.",
            remedy=Remedy("set_option", "overwrite", True, purpose="To replace it"),
        )
