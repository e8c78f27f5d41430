"""The manual's links, commands, examples, generated pages and headline figures."""

import re
import shlex
from typing import Any, ClassVar

import pytest
from pydantic import Field

from docs import generate_reference
from recsys.cli.parser import build_parser
from recsys.core.config import Config
from recsys.core.io import hash_file
from recsys.core.paths import APP_DIRECTORY

DOCS_DIRECTORY = APP_DIRECTORY / "docs"
README = APP_DIRECTORY / "README.md"
MANUAL_PAGES = sorted(DOCS_DIRECTORY.rglob("*.md"))
PAGES = [*sorted(APP_DIRECTORY.glob("*.md")), *MANUAL_PAGES, APP_DIRECTORY / "sample_data" / "README.md"]
# The examples of this page define models, and have a test of their own under tests/models.
MODEL_TUTORIAL = DOCS_DIRECTORY / "development" / "adding-a-model.md"
EXPECTED_EXPORTS = {
    "python-api.md": {"explanation.xlsx", "findings.docx", "cases.tex", "report.html"},
    "export.md": {"themes.docx"},
}

CODE_BLOCK = re.compile(r"^```.*?^```", re.DOTALL | re.MULTILINE)
# A `text` block directly after an example is its output.
PYTHON_EXAMPLE = re.compile(r"^```python\n(.*?)^```\n(?:\n```text\n(.*?)^```)?", re.DOTALL | re.MULTILINE)
FLAG = re.compile(r"--[a-z-]+")
DECIMAL = re.compile(r"\d+(?:\.\d+)?")


def read_page(page):
    return page.read_text(encoding="utf-8")


def read_prose(page):
    return CODE_BLOCK.sub("", read_page(page))


def list_anchors(page):
    """Return the anchors that GitHub derives from the page's headings."""
    headings = re.findall(r"^#+ (.*)", read_prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def list_links(page):
    """Return the target path and the anchor, which may be empty, of each relative link."""
    links = re.findall(r"\]\((?!https?:)(.*?)\)", re.sub(r"`.*?`", "", read_prose(page)))
    partitioned_links = [link.partition("#") for link in links]
    return [((page.parent / name).resolve() if name else page, anchor) for name, _, anchor in partitioned_links]


def list_block_commands(page):
    """Return the arguments of each `recsys` command in a code block."""
    blocks = "\n".join(CODE_BLOCK.findall(read_page(page))).replace("\\\n", " ")
    return re.findall(r"^(?:\$ )?(?:\w+=\S+ )*recsys ([a-z][^\n&|>]*)", blocks, re.MULTILINE)


def list_examples(page):
    """Return the code and the output, which may be empty, of each example. Generated signatures are not examples."""
    return PYTHON_EXAMPLE.findall(read_page(page).partition(generate_reference.MARKER)[0])


def parse_table_rows(markdown):
    return [[cell.strip() for cell in row.split("|")] for row in re.findall(r"^\|(.*)\|$", markdown, re.MULTILINE)]


def read_headline_rows():
    """Return the rows of the README's results table, without its header."""
    return parse_table_rows(read_page(README).partition("## Results")[2].partition("\n## ")[0])[2:]


def parametrize_pages(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.relative_to(APP_DIRECTORY).as_posix())


@parametrize_pages(PAGES)
def test_links_resolve(page):
    assert [target for target, _ in list_links(page) if not target.exists()] == []


@parametrize_pages(PAGES)
def test_anchors_resolve(page):
    links = [(target, anchor) for target, anchor in list_links(page) if anchor]
    assert [(target.name, anchor) for target, anchor in links if anchor not in list_anchors(target)] == []


def test_index_links_every_page():
    index = DOCS_DIRECTORY / "index.md"
    assert set(MANUAL_PAGES) - {target for target, _ in list_links(index)} == {index}


@parametrize_pages([page for page in PAGES if list_block_commands(page)])
def test_example_commands_parse(page):
    parser = build_parser()
    for command in list_block_commands(page):
        if "[" not in command:  # a synopsis has only its flags checked
            parser.parse_args(shlex.split(command, comments=True))


@parametrize_pages(PAGES)
def test_mentioned_commands_and_flags_exist(page, capsys):
    parser = build_parser()
    for command in [*list_block_commands(page), *re.findall(r"`recsys ([a-z][^`]*)`", read_prose(page))]:
        with pytest.raises(SystemExit, match="0"):
            parser.parse_args([command.split()[0], "--help"])
        assert set(FLAG.findall(command)) <= set(FLAG.findall(capsys.readouterr().out)), command


@parametrize_pages([page for page in PAGES if list_examples(page) and page != MODEL_TUTORIAL])
def test_python_examples_give_documented_output(page, demo_copy, tmp_path, monkeypatch, capsys):
    (tmp_path / "checkpoints").mkdir()
    demo_copy.path.rename(tmp_path / "checkpoints" / "demo")
    monkeypatch.chdir(tmp_path)
    namespace = {}  # an example continues the earlier ones of its page
    for code, expected_output in list_examples(page):
        exec(code, namespace)
        assert capsys.readouterr().out == expected_output
    assert {path.name for path in tmp_path.glob("*.*")} == EXPECTED_EXPORTS.get(page.name, set())


@pytest.mark.parametrize("name", generate_reference.GENERATORS)
def test_generated_page_is_current(name):
    page = generate_reference.REFERENCE_DIRECTORY / name
    assert read_page(page) == generate_reference.render_page(name), "Run `python docs/generate_reference.py`."


def test_docstring_sections_become_markdown():
    docstring = """Summary.

    Args:
        top: Item count: 1
            or more.
        mode: "a" | "b".

    Returns:
        A table.
    """
    assert list(generate_reference.generate_docstring_blocks(docstring)) == [
        "Summary.",
        '| parameter | meaning |\n| --- | --- |\n| `top` | Item count: 1 or more. |\n| `mode` | "a" \\| "b". |',
        "**Returns:** A table.",
    ]


def test_empty_docstring_yields_no_blocks():
    assert list(generate_reference.generate_docstring_blocks(None)) == []


def test_config_table_shows_key_preset_and_inherited_description():
    class BaseConfig(Config):
        max_length: int = Field(1, alias="history", description="Items read.")

    class DerivedConfig(BaseConfig):
        max_length: int = Field(2, alias="history", ge=1)
        presets: ClassVar[dict[str, dict[str, Any]]] = {"paper": {"history": 3}}

    header, _, row = parse_table_rows(generate_reference.format_config_table(DerivedConfig))
    assert dict(zip(header, row, strict=True)) == {
        "key": "`history`",
        "default": "`2`",
        "paper": "`3`",
        "values": "integer ≥ 1",
        "meaning": "Items read.",
    }


@pytest.mark.parametrize("mode", ["review-given", "history-only", "ranking"])
def test_readme_accuracy_matches_benchmark_table(mode):
    peer_tables = read_page(DOCS_DIRECTORY / "benchmarks" / "accuracy.md").partition("<!-- peers -->")[2]
    table = next(block for block in peer_tables.split("\n\n") if block.startswith(f"| {mode} |"))
    # The table is sorted by accuracy, so the row after the reference model's is the best other library's.
    expected = [f"{name}: {value.split()[0]}" for name, value, *_ in parse_table_rows(table)[2:4]]
    [row] = [row for row in read_headline_rows() if f"`{mode}`" in row[0]]
    assert [cell.upper() for cell in row[1:]] == expected


@pytest.mark.parametrize(
    ("readme_label", "benchmark_label"),
    [("one explanation", "explain a given review"), ("training the default models", "default models")],
)
def test_readme_timing_matches_benchmark_table(readme_label, benchmark_label):
    rows = parse_table_rows(read_page(DOCS_DIRECTORY / "benchmarks" / "performance.md"))
    benchmark_text = " ".join(cell for row in rows if row[0].startswith(benchmark_label) for cell in row)
    [row] = [row for row in read_headline_rows() if row[0].startswith(readme_label)]
    assert set(DECIMAL.findall(" ".join(row[1:]))) <= set(DECIMAL.findall(benchmark_text))


def test_demo_is_under_25_megabytes(demo):
    assert sum(path.stat().st_size for path in demo.path.rglob("*") if path.is_file()) < 25e6


def test_demo_was_trained_on_committed_sample(demo):
    assert demo.manifest.data_sha256 == hash_file(APP_DIRECTORY / "sample_data" / "reviews.csv")
