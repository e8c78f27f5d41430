import io
import json

import pandas as pd
import pytest

from recsys.export import render
from recsys.reporting.builders.item_findings import build_item_analysis_document
from recsys.reporting.builders.records import build_document
from tests.export.readers import ParsedHtml, read_docx_rows, read_xlsx_rows
from tests.reporting.builders.helpers import find_tables, list_headings

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:openpyxl")  # it cannot read data bars


@pytest.fixture(scope="module")
def analysis(demo):
    return demo.findings("item-0155")


@pytest.fixture(scope="module")
def document(analysis):
    return build_item_analysis_document(analysis)


@pytest.fixture(scope="module")
def top_quote(analysis):
    return analysis.sentences[analysis.themes[0].sentences[0]]


def test_document_has_heading_and_quotes_for_each_theme(analysis, document, top_quote):
    assert {theme.name for theme in analysis.themes} <= set(list_headings(document))
    first_row = find_tables(document, "Quote")[0][0]
    assert (first_row["Quote"], first_row["Effect"].value) == (top_quote.text, top_quote.effect)


def test_xlsx_has_row_of_top_quote(document, top_quote):
    expected = [top_quote.text, f"Rated {top_quote.rating:g}, {top_quote.date}", pytest.approx(top_quote.effect)]
    assert expected in read_xlsx_rows(render(document, "xlsx"), "Report")


def test_docx_has_row_of_top_quote(document, top_quote):
    expected = [top_quote.text, f"Rated {top_quote.rating:g}, {top_quote.date}", f"{top_quote.effect:+.2f}"]
    assert expected in read_docx_rows(render(document, "docx"))


def test_html_has_cell_of_top_quote(document, top_quote):
    assert top_quote.text in ParsedHtml(render(document, "html").decode()).texts


def test_tex_has_heading_of_top_theme(analysis, document):
    assert rf"\subsubsection*{{{analysis.themes[0].name}}}" in render(document, "tex").decode()


def test_csv_has_row_for_each_sentence(analysis, document):
    rows = pd.read_csv(io.BytesIO(render(document, "csv"))).query("kind == 'sentence'")
    assert rows.effect.tolist() == pytest.approx([sentence.effect for sentence in analysis.sentences])
    assert set(rows.theme.dropna()) == {theme.name for theme in analysis.themes}


def test_json_round_trips_to_record(analysis, document):
    assert analysis.model_validate(json.loads(render(document, "json"))) == analysis


@pytest.mark.parametrize("format", ["json", "csv", "html"])
def test_export_contains_no_user_or_review_id_when_users_are_hidden(demo, analysis, format):
    first, *others = analysis.sentences
    signed = first.model_copy(update={"text": f"Regards, {first.user_id}"})
    analysis = analysis.model_copy(update={"sentences": [signed, *others]})
    content = render(build_document(demo.loaded, analysis, hide_users=True), format).decode()
    identifiers = [
        identifier for sentence in analysis.sentences for identifier in (sentence.user_id, sentence.review_id)
    ]
    assert analysis.themes[0].name in content
    assert [identifier for identifier in identifiers if identifier in content] == []
