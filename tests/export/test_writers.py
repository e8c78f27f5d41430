"""Behavior that is specific to one format."""

import codecs
import csv
import io
import json
import re
import zipfile
from dataclasses import replace

import docx
import openpyxl
import pandas as pd
import pytest
from openpyxl.cell.rich_text import CellRichText

from recsys.core.colors import POSITIVE_EFFECT, Shade
from recsys.explain.document import Column, Span, Table
from recsys.explain.record import Explanation
from recsys.export import render
from recsys.export.csv import render_table
from recsys.export.html import render_spans
from recsys.reporting.builders.explanation import build_explanation_document
from tests.explain.factories import build_explanation, build_ranking_explanation
from tests.export.readers import ParsedHtml, compile_latex

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:openpyxl")  # it cannot read data bars

FULL_SHADE = Shade(POSITIVE_EFFECT, 1.0)


@pytest.fixture
def document():
    """Only "great" has an effect, and it follows all that could shift an offset."""
    return build_explanation_document(build_explanation("First one. <b><!-- 😀 naïve e\u0301 great strings", topics=[]))


def render_workbook(document):
    return openpyxl.load_workbook(io.BytesIO(render(document, "xlsx")), rich_text=True)


def list_cells(sheet):
    return [cell for row in sheet.iter_rows() for cell in row if cell.value is not None]


def parse_csv(content):
    return pd.read_csv(io.BytesIO(content), dtype=str, keep_default_na=False)


def test_html_highlights_word_with_effect(document):
    source = render(document, "html").decode()
    assert re.findall(rf"<span style=\"background:{FULL_SHADE.css}[^>]*estimate[^>]*>(.*?)<", source) == ["great"]


def test_html_loads_no_external_resource(document):
    for tag, attributes in ParsedHtml(render(document, "html").decode()).tags:
        assert tag not in ("script", "link", "img")
        assert not {"src", "href"} & attributes.keys()


def test_html_escapes_tooltip_attribute():
    assert ParsedHtml(render_spans([Span("a", hover='"><b>')])).tags == [("span", {"title": '"><b>'})]


def test_html_stylesheet_is_scoped_to_fragment():
    style = re.search(r"<style>(.*)</style>", build_explanation()._repr_html_(), re.DOTALL)[1]
    selectors = [selector.strip() for rule in re.findall(r"([^{}]+)\{", style) for selector in rule.split(",")]
    assert all(selector.startswith((".reviewlens", "@media")) for selector in selectors)


def test_json_round_trips_to_record():
    explanation = build_ranking_explanation()
    assert Explanation(**json.loads(render(build_explanation_document(explanation), "json"))) == explanation


def test_docx_shades_word_with_effect(document):
    body = docx.Document(io.BytesIO(render(document, "docx"))).element
    assert body.xpath(f"//w:r[w:rPr/w:shd/@w:fill='{FULL_SHADE.opaque_hex}']/w:t/text()") == ["great", " strongly "]


def test_xlsx_highlights_word_as_rich_text(document):
    cells = list_cells(render_workbook(document)["Report"])
    rich_texts = [cell.value for cell in cells if isinstance(cell.value, CellRichText) and "😀" in str(cell.value)]
    assert [[run.text for run in value if run.font.b] for value in rich_texts[:2]] == [["great"], ["great"]]


def test_xlsx_effect_is_a_filled_numeric_cell(document):
    cells = list_cells(render_workbook(document)["Report"])
    effect = next(cell for cell in cells if cell.value == 0.375)
    assert effect.fill.fgColor.rgb.endswith(Shade(POSITIVE_EFFECT, 0.75).opaque_hex)


@pytest.mark.parametrize("text", ["=1+1", "+1", "-1", "@A1", "{=A1}", "007", "<r>a & b</r>", "https://a.test"])
def test_xlsx_stores_formula_like_text_as_string(text):
    for sheet in render_workbook(build_explanation_document(build_explanation(text, title=text))):
        assert any(str(cell.value) == text and cell.data_type == "s" for cell in list_cells(sheet))
        assert not any(cell.data_type == "f" or cell.hyperlink for cell in list_cells(sheet))


def test_xlsx_does_not_double_escape_underscore_sequences():
    content = render(build_explanation_document(build_explanation("First. A great _x0041_ code.")), "xlsx")
    assert b"_x005F" not in zipfile.ZipFile(io.BytesIO(content)).read("xl/sharedStrings.xml")


def test_xlsx_respects_row_height_and_cell_length_limits():
    workbook = render_workbook(build_explanation_document(build_explanation(actual_review="😀" * 20_000)))
    assert sum(str(cell.value).count("😀") for cell in list_cells(workbook["Report"])) == 20_000
    assert max(row.height for row in workbook["Report"].row_dimensions.values()) <= 409
    assert max(len(str(cell.value).encode("utf-16-le")) // 2 for cell in list_cells(workbook["Data"])) == 32_767


@pytest.mark.integration
@pytest.mark.parametrize("engine", ["pdflatex", "lualatex"])
def test_tex_typesets_any_text_without_overflow(engine, document, tmp_path):
    rows = [
        ["[x] 音质很好 Привет łódź\n\n* next", [Span("W" * 400, FULL_SHADE, strike=True)]],
        ["* long", [Span("word " * 3000, FULL_SHADE), Span("last")]],
    ]
    document = replace(document, blocks=[*document.blocks, Table([Column("A"), Column("B")], rows)])
    source = render(document, "tex")
    text, log = compile_latex(source, tmp_path, engine)
    assert rf"\rlshade{{{FULL_SHADE.opaque_hex}}}{{great}}".encode() in source
    assert "Overfull" not in log
    assert "Missing character" not in log
    assert text.count("word") >= 3000
    assert "last" in text
    assert "[U+1F600]" in text


def test_csv_puts_word_effects_in_estimate_column(document):
    rows = parse_csv(render(document, "csv"))
    assert set(rows.provenance_run) == {"demo"}
    assert rows[rows.text == "great"][["effect", "effect_estimate"]].to_numpy().tolist() == [["", "0.125"]]


@pytest.mark.parametrize("dtype", ["str", "string", object, "category"])
def test_csv_escapes_formulas_and_keeps_plain_ids_and_numbers(dtype):
    texts = ["=1+1", "+1", "-a b", "@x", "\tx", "\r=x", "-Yelp_1", "007", "a\r=b", "😀", None]
    column = pd.Series(texts, dtype=dtype)
    rows = parse_csv(render_table(pd.DataFrame({"user_id": column, "text": column, "score": -1.5})))
    escaped = ["'" + text for text in texts[:5]] + ["'\r'=x"]
    assert rows.user_id.tolist() == [*escaped, "-Yelp_1", "007", "a\r'=b", "😀", ""]
    assert rows.text.tolist() == [*escaped, "'-Yelp_1", "007", "a\r'=b", "😀", ""]
    assert set(rows.score) == {"-1.5"}


def test_csv_escapes_only_text_when_column_has_mixed_types():
    assert render_table(pd.DataFrame({"=a": [-3, "-3"]})) == b"'=a\r\n-3\r\n'-3\r\n"


def test_csv_has_header_when_frame_has_no_rows():
    assert render_table(pd.DataFrame(columns=["user_id", "score"])) == b"user_id,score\r\n"


@pytest.mark.parametrize("delimiter", [",", ";", "\t"])
def test_csv_has_no_formula_when_split_at_any_delimiter(delimiter):
    content = render(
        build_explanation_document(build_explanation('nice;=1+1;x\t+2\n-3+A1; @A1;"=4"', title="a;=5;b")), "csv"
    )
    rows = csv.reader(io.StringIO(content.decode("utf-8-sig"), newline=""), delimiter=delimiter)
    assert [cell for row in rows for cell in row if re.match(r" *([=+@]|-\d\+)", cell)] == []


def test_csv_export_has_a_byte_order_mark_and_keeps_its_types_in_pandas():
    document = build_explanation_document(build_explanation("Très bien; 音质很好", title="a;b"))
    content = render(document, "csv")
    assert content.startswith(codecs.BOM_UTF8)
    assert b',"a;b",' in content
    rows = pd.read_csv(io.BytesIO(content))
    assert rows.text[rows.kind == "review"].tolist() == ["Très bien; 音质很好"]
    pd.testing.assert_series_equal(rows.effect, document.frame.effect)
