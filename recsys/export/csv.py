"""Rectangular UTF-8 tables in which a spreadsheet finds no formula, whether it splits at commas, semicolons or tabs."""

import codecs
import csv

import pandas as pd

from recsys.explain.document import Document

_FORMULA = r"[=+\-@\t\r]"
# With another delimiter than the comma, a cell's opening quote is in mid-field, where it is literal. Every semicolon,
# tab and line break in the cell then starts a field, so quoting alone does not prevent a formula.
_INNER_FORMULA = r'([;\t\r\n])([ "]*[=+\-@])'
_PLAIN_ID = r"[A-Za-z0-9_-]+"


def render(document: Document) -> bytes:
    """Render for spreadsheets: all text is quoted, and the byte-order mark makes Excel decode it as UTF-8."""
    provenance = {f"provenance_{name}": value for name, value in document.provenance.items()}
    legend = " ".join(f"{key.name}: {key.meaning}" for key in document.legend)
    # With no data, one blank row still carries the provenance.
    frame = document.frame if len(document.frame) else document.frame.reindex([0])
    return codecs.BOM_UTF8 + render_table(frame.assign(**provenance, legend=legend), quote_text=True)


def render_table(frame: pd.DataFrame, *, quote_text: bool = False) -> bytes:
    """Render with no byte-order mark. Plain ids, in columns named `*_id`, are unchanged so that results still join."""
    columns = {name: _escape_formulas(column, is_id=str(name).endswith("_id")) for name, column in frame.items()}
    header = _escape_formulas(pd.Series(frame.columns), is_id=False).tolist()
    quoting = csv.QUOTE_NONNUMERIC if quote_text else csv.QUOTE_MINIMAL
    # With "\n" alone as the line end, a carriage return in a cell would go unquoted and start a row.
    return pd.DataFrame(columns).to_csv(index=False, header=header, lineterminator="\r\n", quoting=quoting).encode()


def _escape_formulas(column: pd.Series, *, is_id: bool) -> pd.Series:
    """Prefix an apostrophe to each text cell, and each field within one, that a spreadsheet would evaluate."""
    if column.dtype.kind != "O":
        return column
    text = column.astype("str")
    is_formula = text.str.match(_FORMULA)
    if is_id:
        is_formula &= ~text.str.fullmatch(_PLAIN_ID)
    if column.dtype != text.dtype and is_formula.any():
        is_formula &= text == column.astype(object)  # a negative number among text stays a number
    return text.mask(is_formula, "'" + text).str.replace(_INNER_FORMULA, r"\1'\2", regex=True)
