import io
import json
import re

import docx
import openpyxl
import pytest

from recsys import export
from recsys.reporting.builders.comparison import build_display_table, build_study_document, format_study_table
from recsys.reporting.builders.paper_results import TITLE, build_paper_document
from recsys.studies.comparison import build_study_table
from recsys.studies.text_benefit import assess_text_benefit
from tests.studies.fake_trials import FAILURE_MESSAGE, copy_with_baselines_study


@pytest.fixture(scope="module")
def document(run, tmp_path_factory):
    studied_run = copy_with_baselines_study(run, tmp_path_factory.mktemp("studied")).loaded
    return build_study_document(
        studied_run, build_study_table(studied_run, "baselines"), assess_text_benefit(studied_run)
    )


def read_docx_rows(document):
    tables = docx.Document(io.BytesIO(export.render(document, "docx"))).tables
    return [[cell.text for cell in row.cells] for table in tables for row in table.rows]


def read_xlsx_rows(document):
    """Return the non-empty values of each row of each sheet."""
    workbook = openpyxl.load_workbook(io.BytesIO(export.render(document, "xlsx")))
    return [[value for value in row if value is not None] for sheet in workbook for row in sheet.values]


def get_history_rmse(document, variant):
    return document.frame.set_index(["mode", "variant"]).rmse["history-only", variant]


@pytest.mark.parametrize(
    ("output_format", "expected"),
    [("html", "SAFMR (reconstruction)"), ("csv", f"'{FAILURE_MESSAGE}"), ("tex", "It diverged.")],
)
def test_study_export_contains_expected_text(document, output_format, expected):
    assert expected in export.render(document, output_format).decode()


def test_study_json_has_verdicts_and_variants(document):
    exported = json.loads(export.render(document, "json"))
    assert (exported["verdict"][0]["outcome"], exported["verdict"][0]["rival"]) == ("gain", "bias")
    assert [row["variant"] for row in exported["variants"]] == document.frame.variant.tolist()


def test_study_docx_has_a_table_row_for_a_variant(document):
    expected = ["SAFMR (reconstruction)", f"{get_history_rmse(document, 'safmr'):.4f}"]
    assert expected in [row[:2] for row in read_docx_rows(document)]


def test_study_xlsx_stores_metric_as_number(document):
    expected = ["SAFMR (reconstruction)", pytest.approx(get_history_rmse(document, "safmr"))]
    assert expected in [row[:2] for row in read_xlsx_rows(document)]


def test_display_table_has_titles_for_column_names(document):
    table = build_display_table(document.frame)
    assert {"Model", "Question", "NDCG@10", "95% interval", "Seconds a pass"} <= set(table)
    assert [title for title in table if "_" in title] == []
    assert set(table.Question) == {"Rating, review given", "Rating, history only", "Ranking"}


def test_printed_p_value_agrees_with_finding_when_seeds_vary(demo):
    text = "\n".join(format_study_table(build_study_table(demo.loaded, "baselines")))
    assert re.search(r"\d +no measurable difference", text)
    assert not re.search(r"<0\.001 +no measurable difference", text)


@pytest.mark.parametrize("output_format", ["html", "csv", "json", "tex"])
def test_paper_export_has_its_label_and_printed_values(output_format):
    text = export.render(build_paper_document(), output_format).decode()
    assert TITLE in text
    assert "0.660" in text


@pytest.mark.parametrize("read_rows", [read_docx_rows, read_xlsx_rows])
def test_paper_export_has_the_printed_table_row(read_rows):
    assert ["NARRE", "0.676", "0.969", "0.394", "0.660", "0.847", "1.090"] in read_rows(build_paper_document())
