"""Accessors for assertions on the blocks of a Document."""

from recsys.explain.document import Bars, Figures, Heading, Paragraph, Table, convert_to_spans


def get_cell_text(cell):
    return "".join(span.text for span in convert_to_spans(cell))


def list_headings(document):
    return [block.text for block in document.blocks if isinstance(block, Heading)]


def list_paragraphs(document):
    return [get_cell_text(block.text) for block in document.blocks if isinstance(block, Paragraph)]


def list_texts(document):
    """Return the text of every heading, paragraph and table cell."""
    tables = [block.to_table() for block in document.blocks if isinstance(block, Table | Bars | Figures)]
    cells = [cell for table in tables for row in (table.header, *table.rows) for cell in row]
    return [*list_headings(document), *list_paragraphs(document), *map(get_cell_text, cells)]


def find_tables(document, column_title):
    """Return the tables that have the column `column_title`, each as a list of rows keyed by column title."""
    tables = []
    for block in document.blocks:
        if isinstance(block, Table) and column_title in (titles := [column.title for column in block.columns]):
            tables.append([dict(zip(titles, row, strict=True)) for row in block.rows])
    return tables
