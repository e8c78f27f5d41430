"""Readers that return the content of an exported file."""

import csv
import io
import json
import shutil
import subprocess
import zipfile
from html.parser import HTMLParser

import docx
import openpyxl
import pytest


class ParsedHtml(HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(source)

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))

    def handle_data(self, data):
        self.texts.append(data)


def remove_whitespace(text):
    """Each format wraps lines differently, so texts are compared across formats without whitespace."""
    return "".join(text.split())


def compile_latex(source, directory, engine="pdflatex"):
    """Return the text of the PDF and the log. Skip the test if `engine` is not installed."""
    if not (shutil.which(engine) and shutil.which("pdftotext")):
        pytest.skip(f"{engine} or pdftotext is not installed")
    (directory / "export.tex").write_bytes(source)
    command = [engine, "-interaction=nonstopmode", "-halt-on-error", "-no-shell-escape", "export.tex"]
    result = subprocess.run(command, cwd=directory, capture_output=True)
    log = (directory / "export.log").read_text(errors="replace")
    assert result.returncode == 0, log[-2000:]
    return subprocess.check_output(["pdftotext", "-raw", "export.pdf", "-"], cwd=directory).decode(), log


def read_raw_text(content):
    """Return all of `content` as text, markup included. A zip archive is decompressed."""
    if zipfile.is_zipfile(io.BytesIO(content)):
        archive = zipfile.ZipFile(io.BytesIO(content))
        content = b" ".join(map(archive.read, archive.namelist()))
    return content.decode(errors="ignore")


def read_xlsx_rows(content, sheet_name):
    """Return the non-empty values of each non-empty row."""
    rows = openpyxl.load_workbook(io.BytesIO(content))[sheet_name].values
    return [values for row in rows if (values := [value for value in row if value is not None])]


def read_docx_rows(content):
    """Return the cell texts of each row of each table."""
    tables = docx.Document(io.BytesIO(content)).tables
    return [[cell.text for cell in row.cells] for table in tables for row in table.rows]


def read_visible_text(content, format, directory):
    """Return the text that a reader of the file sees. LaTeX is compiled in `directory`."""
    match format:
        case "html":
            return "".join(ParsedHtml(content.decode()).texts)
        case "xlsx":
            return " ".join(str(value) for row in read_xlsx_rows(content, "Report") for value in row)
        case "docx":
            return "".join(docx.Document(io.BytesIO(content)).element.xpath("//w:t/text()"))
        case "tex":
            return compile_latex(content, directory)[0]
        case "csv":
            return " ".join(cell for row in csv.reader(io.StringIO(content.decode(), newline="")) for cell in row)
    return json.dumps(json.loads(content), ensure_ascii=False).replace("\\\\", "\\").replace('\\"', '"')
