"""The format-independent document model: content is laid out once as blocks, and every export writer renders them."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

import pandas as pd

from recsys.core.colors import AMOUNT, Shade, get_effect_shade

# XML and TeX reject these characters. Replacing each with one space keeps the offsets.
_UNPRINTABLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")


class Greys(NamedTuple):
    """The neutral colors of a white page, as RRGGBB."""

    note: str = "555B63"
    rule: str = "D5D8DC"
    panel: str = "F2F3F5"


GREYS = Greys()


@dataclass(frozen=True)
class Span:
    """Literal text in one style. No writer interprets markup in it. `hover` is a tooltip, in HTML only."""

    text: str
    shade: Shade | None = None
    bold: bool = False
    italic: bool = False
    strike: bool = False
    hover: str = ""


Text = str | Sequence[Span]


@dataclass(frozen=True)
class Number:
    """A value that stays a number in a spreadsheet. Its shade fills the cell."""

    value: float | None
    decimals: int = 2
    signed: bool = False
    percent: bool = False
    shade: Shade | None = None

    @property
    def text(self) -> str:
        if self.value is None or pd.isna(self.value):
            return "–"
        sign = "+" if self.signed else ""
        presentation = "%" if self.percent else "f"
        return f"{self.value:{sign}z,.{self.decimals}{presentation}}"


@dataclass(frozen=True)
class Bar:
    """A cell that draws `value` from zero, on an axis from `low` to `high`."""

    value: float
    low: float
    high: float
    signed: bool = True  # True for an effect, which is colored by its sign; False for an amount

    @property
    def extent(self) -> tuple[float, float]:
        """The bar's start and length, as fractions of the cell's width."""
        axis_length = self.high - self.low
        return (min(self.value, 0.0) - self.low) / axis_length, abs(self.value) / axis_length

    @property
    def color(self) -> str:
        """The fill color, as RRGGBB."""
        color = get_effect_shade(self.value, abs(self.value) or 1.0).color if self.signed else AMOUNT
        return color.removeprefix("#")


Cell = Text | Number | Bar


@dataclass(frozen=True)
class Heading:
    text: str
    level: Literal[1, 2] = 1


@dataclass(frozen=True)
class Paragraph:
    text: Text
    style: Literal["body", "lead", "note", "quote"] = "body"


@dataclass(frozen=True)
class Column:
    title: str = ""
    width: float = 1.0  # relative to the table's other columns


@dataclass(frozen=True)
class Table:
    columns: Sequence[Column]
    rows: Sequence[Sequence[Cell]]

    def to_table(self) -> "Table":
        """Return `self`, so that a writer can treat tables and charts alike."""
        return self

    @property
    def header(self) -> list[Cell]:
        """The header cells, or an empty list if no column has a title."""
        if not any(column.title for column in self.columns):
            return []
        return [[Span(column.title, bold=True)] for column in self.columns]

    @property
    def width_fractions(self) -> list[float]:
        total = sum(column.width for column in self.columns)
        return [column.width / total for column in self.columns]

    @property
    def numeric_column_mask(self) -> list[bool]:
        """For each column, whether it holds a `Number` and is therefore right-aligned."""
        return [any(isinstance(row[index], Number) for row in self.rows) for index in range(len(self.columns))]


@dataclass(frozen=True)
class Bars:
    """A chart of labelled horizontal bars. The axis spans at least `reach`, so that noise stays short."""

    values: Sequence[tuple[str, Number]]
    reach: float = 0.0

    def to_table(self) -> Table:
        bar_values = [0.0 if pd.isna(number.value) else number.value or 0.0 for _, number in self.values]
        low = min([0.0, *bar_values])
        high = max([0.0, low + self.reach, *bar_values])
        rows: list[list[Cell]] = [
            [label, number, Bar(value, low, high if high > low else 1.0, number.signed)]
            for (label, number), value in zip(self.values, bar_values, strict=True)
        ]
        return Table([Column(width=4), Column(width=1.5), Column(width=6.5)], rows)


@dataclass(frozen=True)
class Figures:
    """A few headline numbers, each with its label."""

    values: Sequence[tuple[str, Number]]

    def to_table(self) -> Table:
        return Table(
            [Column(label, len(label) + 6) for label, _ in self.values], [[number for _, number in self.values]]
        )


Block = Heading | Paragraph | Table | Bars | Figures


@dataclass(frozen=True)
class Key:
    """One line of the legend."""

    name: str
    meaning: str
    sample: Text = ""


@dataclass(frozen=True, eq=False)
class Document:
    """A report that `recsys.export.write` can write in any format.

    Attributes:
        title: The main heading.
        blocks: The content, in order.
        legend: The definitions that follow the content.
        provenance: The run's name, data hash, split, seed and version, which end the document.
        frame: The data behind `blocks` as one flat table, for CSV and the workbook's Data sheet.
        value: The same data as nested JSON values.
    """

    title: str
    blocks: Sequence[Block]
    legend: Sequence[Key]
    provenance: Mapping[str, str | int]
    frame: pd.DataFrame
    value: Mapping[str, Any]

    @property
    def body(self) -> list[Block]:
        """The blocks, the legend and the provenance as one list, so that no writer can omit the last two."""
        blocks = list(self.blocks)
        if self.legend:
            legend_rows = [[key.name, key.sample, key.meaning] for key in self.legend]
            blocks += [Heading("Legend"), Table([Column(width=2), Column(width=3), Column(width=7)], legend_rows)]
        provenance_rows = [[PROVENANCE_LABELS.get(name, name), str(value)] for name, value in self.provenance.items()]
        return [*blocks, Heading("Provenance"), Table([Column(width=2), Column(width=10)], provenance_rows)]


def replace_unprintable(text: str) -> str:
    return _UNPRINTABLE.sub(" ", text)


def convert_to_spans(cell: Cell) -> list[Span]:
    """Return the non-empty, printable spans of a cell or of the text of a paragraph."""
    if isinstance(cell, Bar):
        return []
    if isinstance(cell, Number):
        return [Span(cell.text)]
    spans = [Span(cell)] if isinstance(cell, str) else cell
    return [replace(span, text=replace_unprintable(span.text)) for span in spans if span.text]


def get_cell_fill(cell: Cell) -> Shade | None:
    return cell.shade if isinstance(cell, Number) else None


PROVENANCE_LABELS = {
    "run": "Run",
    "data_sha256": "Data SHA-256",
    "split": "Split",
    "seed": "Seed",
    "version": "ReviewLens",
}
