"""Snapshots of the structure of one explanation's export, in each format."""

import codecs
import csv
import io
import json
import re

import docx
import openpyxl
import pytest

from recsys.export import render
from recsys.reporting.builders.explanation import build_explanation_document
from tests.explain.factories import build_ranking_explanation
from tests.export.readers import read_docx_rows, read_xlsx_rows

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:openpyxl")  # it cannot read data bars

TITLE = "Phosphor Bronze Strings"
# A heading is (level, text), and a table is its number of columns.
OUTLINE = [
    (1, "Where the score comes from"),
    3,
    (1, "Topics"),
    4,
    (1, "Sentences and words"),
    (2, "What this user wrote"),
    6,
    (2, "What others wrote about this item"),
    6,
    (1, "The user's earlier items, latest first"),
    4,
    (1, "Are the highlights true of the model?"),
    (1, "What would change the answer"),
    (1, "The real review"),
    (1, "Legend"),
    3,
    (1, "Provenance"),
    2,
]
FIGURE_COUNT = 4  # every format but HTML draws the headline figures as a first table
DATA_COLUMNS = [
    *("kind", "number", "side", "name", "text", "attention", "effect", "effect_estimate", "share", "rating"),
    *("removed", "review_id", "start", "end", "model", "mode", "user_id", "item_id", "title", "prediction", "rank"),
    *("actual", "split", "edits", "unedited_prediction"),
]
PROVENANCE_KEYS = ["run", "data_sha256", "split", "seed", "version"]


@pytest.fixture(scope="module")
def document():
    return build_explanation_document(build_ranking_explanation())


def test_html_matches_outline(document):
    source = render(document, "html").decode().replace("&#x27;", "'")
    outline = [
        columns.count("<col ") if columns else (int(level) - 1, text)
        for level, text, columns in re.findall(r"<h(\d)>(.*?)</h\d>|<colgroup>(.*?)</colgroup>", source)
    ]
    assert outline == [(0, TITLE), *OUTLINE]


def test_tex_matches_outline(document):
    source = " ".join(render(document, "tex").decode().split())
    source = source.replace(r"\rlbreak ", "").replace(r"\textquotesingle{}", "'")
    levels = {"section": 1, "subsubsection": 2}
    pattern = r"\\(\w*section)\*\{(.*?)\}|\\begin\{longtable\}\{(\S*)\}"
    outline = [
        columns.count("{") if columns else (levels[command], text)
        for command, text, columns in re.findall(pattern, source)
    ]
    assert outline == [FIGURE_COUNT, *OUTLINE]


def test_docx_matches_outline(document):
    levels = {"Title": 0, "Heading 1": 1, "Heading 2": 2}
    outline = []
    for element in docx.Document(io.BytesIO(render(document, "docx"))).iter_inner_content():
        if isinstance(element, docx.table.Table):
            outline.append(len(element.columns))
        elif element.style.name in levels:
            outline.append((levels[element.style.name], element.text))
    assert outline == [(0, TITLE), FIGURE_COUNT, *OUTLINE]


def test_docx_table_row_holds_formatted_values(document):
    assert ["3. Tone", "tone, warm, sound", "60%", "+0.110"] in read_docx_rows(render(document, "docx"))


def test_xlsx_matches_headings_and_data_columns(document):
    workbook = openpyxl.load_workbook(io.BytesIO(render(document, "xlsx")))
    levels = {18: 0, 13: 1, 11: 2}  # by font size
    cells = [row[0] for row in workbook["Report"].iter_rows() if row[0].value and row[0].font.b]
    headings = [(levels[cell.font.sz], cell.value) for cell in cells if cell.font.sz in levels]
    assert workbook.sheetnames == ["Report", "Data"]
    assert headings == [(0, TITLE), *(entry for entry in OUTLINE if isinstance(entry, tuple))]
    assert [cell.value for cell in workbook["Data"][1]] == DATA_COLUMNS


def test_xlsx_table_row_holds_numbers(document):
    assert ["3. Tone", "tone, warm, sound", 0.6, 0.11] in read_xlsx_rows(render(document, "xlsx"), "Report")


def test_csv_matches_columns_and_row_types(document):
    header, *rows = csv.reader(io.StringIO(render(document, "csv").removeprefix(codecs.BOM_UTF8).decode()))
    assert header == [*DATA_COLUMNS, *(f"provenance_{key}" for key in PROVENANCE_KEYS), "legend"]
    assert list(dict.fromkeys(row[0] for row in rows)) == [
        *("source", "topic", "sentence", "word", "history", "verdict", "counterfactual", "notice", "actual_review")
    ]


def test_json_matches_keys(document):
    value = json.loads(render(document, "json"))
    assert list(value) == [
        *("model", "mode", "user_id", "item_id", "title", "prediction", "rating", "rating_model", "rank", "ranked"),
        *("rank_model", "actual", "split", "scale", "large_effect", "sources", "topics", "sentences", "history"),
        *("co_attention", "review", "actual_review", "faithfulness", "counterfactual", "notices", "unedited"),
        *("reranked", "provenance", "legend"),
    ]
    assert list(value["sentences"][0]) == [
        *("side", "review_id", "start", "end", "text", "attention", "effect", "words", "user_id", "item_id", "title"),
        *("rating", "complaint", "removed"),
    ]
    assert list(value["provenance"]) == PROVENANCE_KEYS
    assert list(value["legend"]) == ["Attention", "Effect", "Lifts", "Sinks", "Removed", "Not read"]
