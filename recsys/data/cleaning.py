"""Conversion of raw cells to strings, and the cleaning of ids and review text."""

import html
import re
import unicodedata
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from html.entities import html5
from typing import Any

import numpy as np
import pandas as pd

from recsys.core.errors import Remedy, UserError

# The semicolon is required, since html.unescape alone would turn "rock&registration" into "rock®istration".
_HTML_ENTITY = re.compile(r"&(?:amp;|#38;)*(#\d{1,7};|#[xX][0-9a-fA-F]{1,6};|\w{2,32};)|&(?:amp;|#38;)+")
# Amazon's markup for videos and product links. A link keeps its text; any other tag may be review text.
_AMAZON_MARKUP = re.compile(
    r"\[\[VIDEOID:\w{1,64}\]\]|\[\[ASIN:\w{10} *(?P<title>.{0,500}?)\]\]"
    r"|<a [^<>]{0,200}?href=[\"'](?:https?:)?/[^<>]{0,2000}>(?P<label>[^<]{0,2000})</a>"
    r"|<div id=\"video-block[^<>]{0,500}>(?:\s*</div>)?|<input type=\"hidden\"[^<>]{0,2000}>"
)
# A number that a spreadsheet or a float column has cut to its leading digits.
ROUNDED_ID = re.compile(r"\d(?:[.,]\d+)?[eE]\+\d\d|\d{16,}\.0")
_BREAK_TAG = re.compile(r"<br\s*/?>", re.IGNORECASE)
# How exports spell an empty rating or date. An id or a review may really be "NA".
MISSING_VALUES = (
    "",
    "na",
    "n/a",
    "#n/a",
    "nan",
    "nat",
    "null",
    "none",
    "-",
    "\\n",
    "0000-00-00",
    "0000-00-00 00:00:00",
)
MAX_EXACT_FLOAT = 2**53
BATCH_ROW_COUNT = 20_000  # cells held as Python strings at once, which take several times the memory


def convert_to_string(cell: Any) -> str:
    """Return `cell` as a valid UTF-8 string: "" for a missing value, and "4" for 4.0."""
    if isinstance(cell, str):
        # A lone surrogate, from a review truncated in JSON, cannot be stored.
        return cell if cell.isascii() else cell.encode(errors="replace").decode()
    if isinstance(cell, bytes):
        return cell.decode(errors="replace")
    if pd.isna(cell) is True:
        return ""
    if isinstance(cell, float | np.floating) and cell.is_integer() and abs(float(cell)) < MAX_EXACT_FLOAT:
        return str(int(cell))
    return str(cell)


def convert_to_strings(cells: pd.Series, clean: Callable[[str], str] = str.strip) -> pd.Series:
    """Return `clean` of each cell as a string, with "" for a missing value."""
    if clean is str.strip and cells.dtype.kind not in "fM":
        with suppress(UnicodeError):  # a lone surrogate, which `convert_to_string` replaces
            if cells.dtype.kind in "iub" or pd.api.types.infer_dtype(cells) in ("string", "integer", "empty"):
                return cells.astype("str").fillna("").str.strip()
    if cells.dtype == "float32":  # exact only up to 2**24
        cells = cells.astype(object).mask(cells.abs() > 2**24, cells.map("{:.8e}".format))
    elif cells.dtype == "float64":  # ratings have few distinct values
        codes, distinct_cells = pd.factorize(cells, use_na_sentinel=False)
        cleaned = pd.Series([clean(convert_to_string(cell)) for cell in distinct_cells], dtype="str")
        return cleaned.take(codes).set_axis(cells.index)
    batches = (cells.iloc[start : start + BATCH_ROW_COUNT] for start in range(0, len(cells) or 1, BATCH_ROW_COUNT))
    return pd.concat(
        pd.Series([clean(convert_to_string(cell)) for cell in batch.tolist()], index=batch.index, dtype="str")
        for batch in batches
    )


def _unescape_entity(match: re.Match[str]) -> str:
    name = match[1] or ""
    return html.unescape(f"&{name}") if name.startswith("#") or name in html5 else f"&{name}"


def clean_text(text: str) -> str:
    """Resolve HTML entities, remove Amazon's markup, turn `<br>` and all line ends into newlines, and trim."""
    text = convert_to_string(text)
    previous_text = None
    while text != previous_text:  # one step can uncover another, as in "&lt;br&gt;"
        previous_text = text
        if "&" in text:
            text = _HTML_ENTITY.sub(_unescape_entity, text)
        if "<" in text or "[[" in text:
            text = _AMAZON_MARKUP.sub(lambda match: match["title"] or match["label"] or "", text)
            text = _BREAK_TAG.sub("\n", text)
        if "\r" in text:
            text = text.replace("\r\n", "\n").replace("\r", "\n")
        text = text.replace("\0", "")
    return text.strip()


def _clean_masked(values: pd.Series, row_mask: pd.Series, clean: Callable[[str], str]) -> pd.Series:
    """Apply `clean` only where `row_mask` is True, since it is not vectorized."""
    if row_mask.any():
        values = values.copy()
        values[row_mask] = convert_to_strings(values[row_mask], clean).array
    return values


def clean_texts(cells: pd.Series) -> pd.Series:
    """Apply `clean_text` to each cell."""
    texts = (
        convert_to_strings(cells).str.replace("<br />", "\n", regex=False).str.strip()
    )  # the most frequent case, vectorized
    return _clean_masked(texts, texts.str.contains(r"[&<\r\x00]|\[\["), clean_text)


def clean_ids(cells: pd.Series) -> pd.Series:
    """Return `cells` as trimmed, NFC-normalized strings, without ".0" if every id ends in it."""
    ids = convert_to_strings(cells)
    ids = _clean_masked(ids, ~ids.str.isascii(), partial(unicodedata.normalize, "NFC"))
    if ids.str.endswith(".0").any() and ids.str.fullmatch(r"(?:\d{1,15}\.0)?").all():
        return ids.str.removesuffix(".0")  # one empty cell makes pandas write whole ids this way
    return ids


def match_ids(ids: pd.Series, known_ids: pd.Index) -> pd.Series:
    """Replace each cleaned id that is not in `known_ids` by an equivalent spelling that is, if there is one.

    `clean_ids` removes ".0" only if a whole column has it, so a query and the training data can differ in that suffix.
    """
    unknown_ids = ids[known_ids.get_indexer(ids) < 0]
    spellings = (
        unknown_ids.str.replace(r"^(\d{1,15})\.0$", r"\1", regex=True),
        unknown_ids.str.replace(r"^(\d{1,15})$", r"\1.0", regex=True),
        unknown_ids.str.replace(r"([;\t\r\n])'", r"\1", regex=True),  # as the CSV export escapes it
    )
    ids = ids.copy()
    for spelling in spellings:
        matches = spelling[known_ids.get_indexer(spelling) >= 0]
        ids.loc[matches.index] = matches
    return ids


def parse_id(value: object, known_ids: pd.Index) -> str:
    """Return one id as it would be read from a file, so that 34, 34.0 and " 34" are one user."""
    if not pd.api.types.is_scalar(value):
        raise UserError(f"Give one id, not a {type(value).__name__}.")
    if isinstance(value, str) and value in known_ids:
        return value
    parsed_id = match_ids(clean_ids(pd.Series([value])), known_ids).iloc[0]
    if ROUNDED_ID.fullmatch(parsed_id) and parsed_id not in known_ids:
        raise UserError(f"The id {parsed_id} has lost digits as a floating-point number. Give it as a string.")
    return parsed_id


def find_rounded_ids(ids: pd.Series, field: str, max_fraction: float = 0.5) -> pd.Series:
    """Return True for each id that has lost digits, and so may stand for several users or items.

    Raises:
        UserError: If more than `max_fraction` of the non-empty `ids` are rounded. The message names `field`.
    """
    is_rounded = ids.str.fullmatch(ROUNDED_ID.pattern)
    long_ids = ids[ids.str.len() > 16]
    long_ids = long_ids[long_ids.str.isdigit()]
    if len(long_ids) > 1 and long_ids.str.fullmatch(r"\d{15}0+").all():  # Excel keeps 15 digits
        is_rounded[long_ids.index] = True
    if is_rounded.sum() > max_fraction * (ids != "").sum():
        row_number = is_rounded.idxmax()
        raise UserError(
            f"Row {row_number:,} has the {field} '{ids[row_number]}', which a spreadsheet has rounded or a float "
            "column has cut short. Export the file again with the id columns formatted as text."
        )
    return is_rounded


def validate_mostly_readable(
    cells: pd.Series, is_unreadable: pd.Series, is_filled: pd.Series, advice: str, remedy: Remedy
) -> None:
    """Raise UserError, ending in `advice` and `remedy`, if over half of the filled `cells` are unreadable.

    A few unreadable cells are typos. If most are, the column is the wrong one or has an unsupported format.
    """
    if is_unreadable.sum() * 2 > is_filled.sum():
        row_number = is_unreadable.idxmax()
        raise UserError(
            f"Row {row_number:,} has '{cells[row_number][:60]}', and most rows are like it. {advice}", remedy=remedy
        )
