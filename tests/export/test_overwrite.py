"""Which existing files an export may replace."""

import io
import zipfile

import docx
import pytest
import xlsxwriter

from recsys.core.errors import UserError
from recsys.export import render, write
from recsys.reporting.builders.explanation import build_explanation_document
from tests.explain.factories import build_explanation


def build_notebook_page(explanation):
    return f"<!doctype html>\n<head></head>\n<body>\n<h1>My analysis</h1>{explanation._repr_html_()}".encode()


def build_paper(explanation):
    source = render(build_explanation_document(explanation), "tex")
    return source.replace(rb"\begin{document}", b"\\begin{document}\n\\section{Introduction}\n")


def build_edited_docx(explanation):
    document, file = docx.Document(io.BytesIO(render(build_explanation_document(explanation), "docx"))), io.BytesIO()
    document.add_paragraph("My comments")
    document.core_properties.last_modified_by, document.core_properties.revision = "Ann", 2
    document.save(file)
    return file.getvalue()


def build_foreign_workbook(explanation):
    file = io.BytesIO()
    with xlsxwriter.Workbook(file) as workbook:
        workbook.add_worksheet("Sales").ignore_errors({"number_stored_as_text": "A:XFD"})
    return file.getvalue()


def build_corrupt_docx(explanation):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("docProps/core.xml", "x" * 1000)
    data_offset = 30 + len("docProps/core.xml")
    return file.getvalue()[:data_offset] + b"\xff" + file.getvalue()[data_offset + 1 :]


@pytest.mark.parametrize(
    ("suffix", "build_content"),
    [
        ("html", build_notebook_page),
        ("tex", build_paper),
        ("docx", build_edited_docx),
        ("xlsx", build_foreign_workbook),
        ("docx", build_corrupt_docx),
    ],
)
def test_write_keeps_a_file_when_it_only_resembles_an_export(tmp_path, suffix, build_content):
    path, content = tmp_path / f"mine.{suffix}", build_content(build_explanation())
    path.write_bytes(content)
    with pytest.raises(UserError, match="did not write it") as error_info:
        write(build_explanation_document(build_explanation()), path)
    remedy = error_info.value.remedy
    assert (remedy.action, remedy.option, remedy.value) == ("set_option", "overwrite", True)
    assert path.read_bytes() == content


@pytest.mark.parametrize(
    "header",
    [
        b"kind,text,provenance_run,provenance_version,legend",
        b'\xef\xbb\xbf"kind","text","provenance_version","legend"',
        b"user_id,item_id,prediction,mode",
        b"user_id,item_id,prediction,mode,fallback,in_sample",
        b"user_id,item_id,rank,score,fallback",
    ],
)
def test_write_replaces_a_csv_of_any_release(tmp_path, header):
    path, document = tmp_path / "old.csv", build_explanation_document(build_explanation())
    path.write_bytes(header + b"\r\n")
    write(document, path)
    assert path.read_bytes() == render(document, "csv")


def test_write_replaces_any_file_when_overwrite_is_set(tmp_path):
    path, document = tmp_path / "mine.html", build_explanation_document(build_explanation())
    path.write_text("My page")
    write(document, path, overwrite=True)
    assert path.read_bytes() == render(document, "html")
