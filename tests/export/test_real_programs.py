"""Each document type, opened in LibreOffice and compiled by TeX."""

import shutil
import subprocess
from xml.etree import ElementTree

import pandas as pd
import pytest

import recsys
from recsys.cli.entry_point import main
from recsys.core.errors import UserError
from recsys.explain.cases.store import list_saved_cases
from recsys.export import render, write
from recsys.reporting.builders.cases.tables import build_cases_document
from recsys.reporting.builders.comparison import build_study_document
from recsys.reporting.builders.explanation import build_explanation_document
from recsys.reporting.builders.item_findings import build_item_analysis_document
from recsys.reporting.builders.run_report import build_report_document
from recsys.studies.comparison import build_study_table
from recsys.studies.text_benefit import assess_text_benefit
from tests.export.readers import compile_latex, remove_whitespace

pytestmark = pytest.mark.slow

DOCUMENT_TYPES = ("rating", "ranking", "findings", "cases", "study")
TITLE = "=1+1 Café łódź;=2+2;x\t=3+3"
NOTE = '=4+4;"=5+5";@A1\n=6+6;+7+7;-8+8 & 100% 音质'
DELIMITERS = {"comma": "44", "semicolon": "59", "tab": "9", "all": "44/59/9"}
TABLE, TEXT, OFFICE = (f"{{urn:oasis:names:tc:opendocument:xmlns:{name}:1.0}}" for name in ("table", "text", "office"))


def get_text(element):
    return remove_whitespace("".join("".join(paragraph.itertext()) for paragraph in element.iter(f"{TEXT}p")))


def get_formulas(root):
    """LibreOffice stores a boolean cell as TRUE() or FALSE(), which is not counted."""
    formulas = (cell.get(f"{TABLE}formula") for cell in root.iter(f"{TABLE}table-cell"))
    return [formula for formula in formulas if formula not in (None, "of:=TRUE()", "of:=FALSE()")]


def get_rows(sheet, column_count):
    """Return the non-empty rows, with floats for numeric cells and text without whitespace for the others."""
    rows = []
    for row in sheet.iter(f"{TABLE}table-row"):
        values = []
        for cell in row:
            value = float(cell.get(f"{OFFICE}value")) if cell.get(f"{OFFICE}value-type") == "float" else get_text(cell)
            values += [value] * min(column_count, int(cell.get(f"{TABLE}number-columns-repeated", 1)))
        if any(value != "" for value in values):
            rows += [(values + [""] * column_count)[:column_count]] * int(row.get(f"{TABLE}number-rows-repeated", 1))
    return rows


@pytest.fixture(scope="module")
def converter(tmp_path_factory):
    """A function that opens files in LibreOffice, saves them in `format`, and returns the output paths by stem."""
    if not shutil.which("soffice"):
        pytest.skip("soffice is not installed")
    profile_directory = tmp_path_factory.mktemp("profile")

    def convert_files(paths, format, *options):
        output_directory = tmp_path_factory.mktemp("converted")
        command = ["soffice", f"-env:UserInstallation={profile_directory.as_uri()}", "--headless", *options]
        command += ["--convert-to", format, "--outdir", output_directory, *paths]
        subprocess.run(command, check=True, capture_output=True, timeout=300)
        return {path.stem: output_directory / f"{path.stem}.{format}" for path in paths}

    return convert_files


@pytest.fixture(scope="module")
def hostile_run(demo, tmp_path_factory):
    """The demo, with formulas in every item title and in the note of a saved case."""
    run = recsys.load(shutil.copytree(demo.path, tmp_path_factory.mktemp("hostile") / "demo"))
    run.data.set_items(run.data.items.assign(title=TITLE).reset_index())
    run.save_case(run.explain("user-0001", "item-0155"), NOTE)
    return run


@pytest.fixture(scope="module")
def documents(hostile_run):
    run = hostile_run
    return {
        "rating": build_explanation_document(run.explain("user-0001", "item-0155", without_sentences=[0])),
        "ranking": build_explanation_document(run.explain("user-0001", "item-0002", model="dlur")),
        "findings": build_item_analysis_document(run.findings("item-0155")),
        "cases": build_cases_document(run.loaded, [*list_saved_cases(run.loaded), ("user-0001", "item-0002")]),
        "study": build_study_document(
            run.loaded, build_study_table(run.loaded, "baselines"), assess_text_benefit(run.loaded)
        ),
        "report": build_report_document(run.loaded),
    }


@pytest.fixture(scope="module")
def expected_texts(hostile_run):
    """By document type, the texts that its export must show."""
    run = hostile_run
    rating = run.explain("user-0001", "item-0155", without_sentences=[0])
    ranking = run.explain("user-0001", "item-0002", model="dlur")
    texts = {
        "rating": [TITLE, f"{rating.prediction:.2f}", rating.sentences[1].text],
        "ranking": [TITLE, ranking.sentences[0].text],
        "findings": [TITLE, run.findings("item-0155").themes[0].name],
        "cases": [TITLE, "Case studies", "=4+4", "& 100%"],
        "study": ["Models compared", "review"],
        "report": [TITLE, "Caveats", "=4+4"],
    }
    return {
        document_type: [*map(remove_whitespace, values), run.manifest.data_sha256]
        for document_type, values in texts.items()
    }


def write_exports(documents, document_types, suffix, directory):
    paths = [directory / f"{document_type}.{suffix}" for document_type in document_types]
    for path in paths:
        write(documents[path.stem], path)
    return paths


def test_xlsx_opens_in_libreoffice_with_its_values_and_no_formula(documents, expected_texts, converter, tmp_path):
    for document_type, path in converter(write_exports(documents, DOCUMENT_TYPES, "xlsx", tmp_path), "fods").items():
        root, frame = ElementTree.parse(path).getroot(), documents[document_type].frame
        sheets = {sheet.get(f"{TABLE}name"): sheet for sheet in root.iter(f"{TABLE}table")}
        assert list(sheets) == ["Report", "Data"]
        assert get_formulas(root) == []
        assert [text for text in expected_texts[document_type] if text not in get_text(sheets["Report"])] == [], (
            document_type
        )
        header, *rows = get_rows(sheets["Data"], len(frame.columns))
        assert header == [remove_whitespace(name) for name in frame.columns]
        for (name, values), cells in zip(frame.items(), zip(*rows, strict=True), strict=True):
            if values.dtype.kind in "if":
                assert list(cells) == ["" if pd.isna(value) else pytest.approx(value) for value in values], name
            elif values.dtype == "str":
                assert list(cells) == [remove_whitespace(value) for value in values.fillna("")], name


def test_docx_opens_in_libreoffice_with_its_text_and_tables(documents, expected_texts, converter, tmp_path):
    for document_type, path in converter(
        write_exports(documents, [*DOCUMENT_TYPES, "report"], "docx", tmp_path), "fodt"
    ).items():
        body = ElementTree.parse(path).find(f"{OFFICE}body")
        visible_text = remove_whitespace("".join(body.itertext()))
        assert [text for text in expected_texts[document_type] if text not in visible_text] == [], document_type
        assert list(body.iter(f"{TABLE}table"))
        assert get_formulas(body) == []


@pytest.mark.parametrize("delimiter", DELIMITERS)
def test_csv_has_no_formula_in_libreoffice(documents, hostile_run, converter, tmp_path, delimiter):
    paths = write_exports(documents, DOCUMENT_TYPES, "csv", tmp_path)
    pairs_path, control_path = tmp_path / "pairs.csv", tmp_path / "control.csv"
    pd.DataFrame({"user_id": ["nice;=1+1;x", "=1+1"], "item_id": ["a\t=1+1\tx", "a\n=1+1"]}).to_csv(pairs_path)
    paths += [tmp_path / "predict.csv", tmp_path / "recommend.csv", control_path]
    assert main(["predict", str(hostile_run.path), str(pairs_path), f"--out={paths[-3]}"]) == 0
    assert main(["recommend", str(hostile_run.path), "--user=nice;=1+1;x", f"--out={paths[-2]}"]) == 0
    control_path.write_text("=1+1\n")  # proves that this import evaluates formulas

    converted = converter(paths, "fods", f"--infilter=CSV:{DELIMITERS[delimiter]},34,76,1")
    roots = {document_type: ElementTree.parse(path).getroot() for document_type, path in converted.items()}
    assert {name: formulas for name, root in roots.items() if (formulas := get_formulas(root))} == {
        "control": ["of:=1+1"]
    }
    assert "Caféłódź" in get_text(roots["findings"])
    if delimiter in ("comma", "all"):
        frame = documents["rating"].frame
        header, *rows = get_rows(roots["rating"], len(frame.columns))
        assert header == list(frame.columns)
        assert [row[header.index("prediction")] for row in rows] == pytest.approx(frame.prediction.tolist())
        assert {row[header.index("title")] for row in rows} == {"'=1+1Caféłódź;'=2+2;x'=3+3"}


@pytest.mark.parametrize("suffix", ["docx", "xlsx"])
def test_write_keeps_an_export_when_libreoffice_has_saved_it(documents, converter, tmp_path, suffix):
    saved_path = converter(write_exports(documents, ["rating"], suffix, tmp_path), suffix)["rating"]
    with pytest.raises(UserError, match="did not write it"):
        write(documents["rating"], saved_path)


@pytest.mark.parametrize("engine", ["pdflatex", "lualatex"])
@pytest.mark.parametrize("document_type", DOCUMENT_TYPES)
def test_tex_compiles_with_its_text(documents, expected_texts, tmp_path, document_type, engine):
    pdf_text, log = compile_latex(render(documents[document_type], "tex"), tmp_path, engine)
    assert [text for text in expected_texts[document_type] if text not in remove_whitespace(pdf_text)] == []
    assert "Missing character" not in log
