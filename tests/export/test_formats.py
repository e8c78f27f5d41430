"""Properties of every format, checked by reading the file back."""

import pandas as pd
import pytest

from recsys.core.errors import UserError
from recsys.explain.anonymization import anonymize
from recsys.explain.document import Bars, Column, Document, Number, Table
from recsys.export import FORMATS, get_output_format, render, write
from recsys.reporting.builders.explanation import build_explanation_document
from tests.explain.factories import build_explanation, build_ranking_explanation
from tests.export.readers import read_raw_text, read_visible_text, remove_whitespace

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:openpyxl")  # it cannot read data bars

NO_REVIEWS = pd.DataFrame({"user_id": [], "text": []}, dtype=str)
# Reading LaTeX back starts pdflatex.
READABLE_FORMATS = [pytest.param(name, marks=[pytest.mark.integration] if name == "tex" else []) for name in FORMATS]
MARKUP = [
    "paid 20$, worth 5$ *sigh* ![](x.png)",
    "<b>Café</b> <!-- great &amp; <script>x()</script>",
    r"\input{x} 100% & #1 a_b ~^ -- ,, <<x>> `q' !`",
    "=SUM(A1:A2) _x0041_",
]


def render_and_read(document, format, directory):
    return remove_whitespace(read_visible_text(render(document, format), format, directory))


@pytest.mark.parametrize("format", READABLE_FORMATS)
def test_export_shows_literal_markup_legend_and_provenance(format, tmp_path):
    title = "[<i>50%</i>] & more"
    document = build_explanation_document(build_explanation("\n".join(MARKUP), title=title))
    text = render_and_read(document, format, tmp_path)
    for expected in [*MARKUP, title, "c0de" * 16, "What the model looked at", "an estimate"]:
        assert remove_whitespace(expected) in text


@pytest.mark.parametrize("format", READABLE_FORMATS)
def test_export_keeps_all_words_of_long_review_with_control_characters(format, tmp_path):
    words = [f"lengthyword{index}" for index in range(3000)]
    body = " ".join(f"{word}." if index % 9 == 0 else word for index, word in enumerate(words))
    document = build_explanation_document(build_explanation(f"Odd\x00\x0b\x1b\uffff start. {body}"))
    text = render_and_read(document, format, tmp_path)
    assert [word for word in words if word not in text] == []
    if format not in ("csv", "json"):
        assert remove_whitespace("[not read] lengthyword") in text


@pytest.mark.parametrize("format", FORMATS)
def test_export_contains_no_user_or_review_id_when_anonymized(format):
    explanation = build_ranking_explanation()
    assert "A2USER007" in read_raw_text(render(build_explanation_document(explanation), format))
    content = read_raw_text(render(build_explanation_document(anonymize(explanation, NO_REVIEWS)), format))
    assert [identifier for identifier in ("A2USER007", "A9OTHER42", "feedbeef") if identifier in content] == []


@pytest.mark.parametrize("format", READABLE_FORMATS)
def test_export_keeps_provenance_when_document_is_empty(format, tmp_path):
    blocks = [Table([Column("Empty")], []), Bars([]), Bars([("zero", Number(0)), ("none", Number(None))])]
    document = Document("Report", blocks, [], {"run": "myrun"}, pd.DataFrame(), {})
    assert "myrun" in render_and_read(document, format, tmp_path)


@pytest.fixture
def document():
    return build_explanation_document(build_explanation())


def test_write_selects_format_by_suffix(document, tmp_path):
    write(document, tmp_path / "new" / "why.HTML")
    assert (tmp_path / "new" / "why.HTML").read_bytes() == render(document, "html")


def test_write_rejects_unknown_suffix(document, tmp_path):
    with pytest.raises(UserError, match=r"\.html, \.xlsx"):
        write(document, tmp_path / "why.pdf")


def test_get_output_format_rejects_suffix_outside_allowed(tmp_path):
    with pytest.raises(UserError, match=r"one of \.html, \.docx\."):
        get_output_format(tmp_path / "report.csv", ("html", "docx"))


def test_render_rejects_module_that_is_not_a_format(document):
    with pytest.raises(UserError, match="html, xlsx"):
        render(document, "text_wrap")
