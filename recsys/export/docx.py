"""A Word document with shaded runs, real heading styles and tables that repeat their header."""

import io
import unicodedata
from collections.abc import Sequence
from datetime import UTC, datetime

import docx
from docx.document import Document as WordDocument
from docx.enum.text import WD_ALIGN_PARAGRAPH
from docx.oxml import OxmlElement
from docx.oxml.ns import qn
from docx.oxml.xmlchemy import BaseOxmlElement
from docx.shared import Emu, Mm, Pt, RGBColor
from docx.table import Table as WordTable
from docx.table import _Cell
from docx.text.paragraph import Paragraph as WordParagraph

from recsys.explain.document import (
    GREYS,
    Bar,
    Cell,
    Document,
    Heading,
    Paragraph,
    Table,
    convert_to_spans,
    get_cell_fill,
)

_PAGE_WIDTH, _PAGE_HEIGHT, _MARGIN = Mm(210), Mm(297), Mm(18)
_CELL_PADDING = Pt(10.8)  # Word's default, both sides together
_MIN_BREAKABLE_ROW_LENGTH = 800  # characters
# Each style's font size, and its spacing before and after, in points.
_STYLE_METRICS = {
    "Normal": (10, 3, 4),
    "Title": (22, 0, 8),
    "Subtitle": (12, 0, 4),
    "Heading 1": (13, 16, 3),
    "Heading 2": (10.5, 10, 2),
    "Caption": (9, 0, 6),
    "Quote": (10, 3, 4),
    "No Spacing": (9, 3, 3),
}
_PARAGRAPH_STYLE_NAMES = {"body": "Normal", "lead": "Subtitle", "note": "Caption", "quote": "Quote"}


def render(document: Document) -> bytes:
    word_document = _create_word_document()
    _write_text(word_document.add_paragraph(style="Title"), document.title)
    for block in document.body:
        match block:
            case Heading(text, level):
                _write_text(word_document.add_heading(level=level), text)
            case Paragraph(text, style):
                _write_text(word_document.add_paragraph(style=_PARAGRAPH_STYLE_NAMES[style]), text)
            case _:
                _add_table(word_document, block.to_table())
    file = io.BytesIO()
    word_document.save(file)
    return file.getvalue()


def _create_word_document() -> WordDocument:
    word_document = docx.Document()
    properties = word_document.core_properties
    properties.author, properties.comments = "ReviewLens", ""
    properties.created = properties.modified = datetime.now(UTC)
    section = word_document.sections[0]
    section.page_width, section.page_height = _PAGE_WIDTH, _PAGE_HEIGHT
    section.left_margin = section.right_margin = section.top_margin = section.bottom_margin = _MARGIN
    for name, (size, space_before, space_after) in _STYLE_METRICS.items():
        style = word_document.styles[name]
        style.element.remove_all("w:rPr")  # the template's theme fonts and colors
        style.font.name, style.font.size = "Arial", Pt(size)
        style.font.bold = name.startswith(("Title", "Heading"))
        style.paragraph_format.space_before, style.paragraph_format.space_after = Pt(space_before), Pt(space_after)
    word_document.styles["Caption"].font.color.rgb = RGBColor.from_string(GREYS.note)
    word_document.styles["Caption"].paragraph_format.keep_with_next = True
    word_document.styles["Quote"].paragraph_format.left_indent = Mm(6)
    return word_document


def _append_element(parent: BaseOxmlElement, tag: str, **attributes: str) -> BaseOxmlElement:
    child = OxmlElement(f"w:{tag}", {qn(f"w:{name}"): value for name, value in attributes.items()})
    parent.append(child)
    return child


def _set_fill(properties: BaseOxmlElement, color: str) -> None:
    _append_element(properties, "shd", val="clear", color="auto", fill=color)


def _is_right_to_left(text: str) -> bool:
    """Return whether the first letter is of a right-to-left script, as for `dir="auto"` in HTML."""
    directions = (unicodedata.bidirectional(character) for character in text)
    return next((direction for direction in directions if direction in ("L", "R", "AL")), "L") != "L"


def _write_text(paragraph: WordParagraph, text: Cell) -> None:
    spans = convert_to_spans(text)
    is_right_to_left = _is_right_to_left("".join(span.text for span in spans))
    if is_right_to_left:
        paragraph._p.get_or_add_pPr().insert_element_before(OxmlElement("w:bidi"), "w:spacing", "w:ind", "w:jc")
    for span in spans:
        run = paragraph.add_run(span.text)
        for name in ("bold", "italic", "strike"):
            if getattr(span, name):
                setattr(run.font, name, True)
        if span.shade:
            _set_fill(run.element.get_or_add_rPr(), span.shade.opaque_hex)
        if is_right_to_left and _is_right_to_left(span.text + "\u200f"):  # neutral text follows the paragraph
            run.font.rtl = True


def _add_table(word_document: WordDocument, table: Table) -> None:
    if word_document.element.body[-2].tag == qn("w:tbl"):
        word_document.add_paragraph()  # Word joins tables that touch
    word_table = word_document.add_table(0, len(table.columns))
    word_table.autofit = False
    for column, fraction in zip(word_table.columns, table.width_fractions, strict=True):
        column.width = Emu(round(fraction * (_PAGE_WIDTH - 2 * _MARGIN)))
    numeric_mask = table.numeric_column_mask
    if table.header:
        _add_row(word_table, table.header, numeric_mask, is_header=True)
    for cells in table.rows:
        _add_row(word_table, cells, numeric_mask, is_header=False)


def _add_row(word_table: WordTable, cells: Sequence[Cell], numeric_mask: Sequence[bool], *, is_header: bool) -> None:
    row = word_table.add_row()
    # A long row has to break across pages; a short one reads better whole.
    if sum(len(span.text) for cell in cells for span in convert_to_spans(cell)) < _MIN_BREAKABLE_ROW_LENGTH:
        _append_element(row._tr.get_or_add_trPr(), "cantSplit")
    if is_header:
        _append_element(row._tr.get_or_add_trPr(), "tblHeader")
    for word_cell, cell, is_numeric in zip(row.cells, cells, numeric_mask, strict=True):
        properties, paragraph = word_cell._tc.get_or_add_tcPr(), word_cell.paragraphs[0]
        _append_element(_append_element(properties, "tcBorders"), "bottom", val="single", sz="4", color=GREYS.rule)
        if isinstance(cell, Bar):
            _draw_bar(word_cell, cell)
        elif fill := get_cell_fill(cell):
            _set_fill(properties, fill.opaque_hex)
        elif is_header:
            _set_fill(properties, GREYS.panel)
            paragraph.paragraph_format.keep_with_next = True
        paragraph._p.style = "NoSpacing"  # by id, since a look-up by name scans every style
        if is_numeric:
            paragraph.alignment = WD_ALIGN_PARAGRAPH.RIGHT
        _write_text(paragraph, cell)


def _draw_bar(word_cell: _Cell, bar: Bar) -> None:
    """Draw `bar` as an empty shaded paragraph, indented to its two ends."""
    width = (word_cell.width or 0) - _CELL_PADDING
    start, length = bar.extent
    paragraph = word_cell.paragraphs[0]
    if length * width >= Pt(0.5):
        _set_fill(paragraph._p.get_or_add_pPr(), bar.color)
        paragraph.paragraph_format.left_indent = Emu(round(start * width))
        paragraph.paragraph_format.right_indent = Emu(round((1 - start - length) * width))
