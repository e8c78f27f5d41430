"""The import rules of the package tree. docs/development/architecture.md explains them."""

import ast
import subprocess
import sys
from graphlib import TopologicalSorter

import pytest

from recsys.core.paths import APP_DIRECTORY

# A package imports only itself and those before it.
PACKAGES = [
    *("core", "parallel", "data", "text", "nn", "models", "inference", "runs", "training", "explain"),
    *("evaluation", "studies", "reporting", "export", "api", "cli", "__main__", "jobs", "ui"),
]
# All are function-level imports: the package's public names, and the notebook display of an explanation.
LAZY_UPWARD_IMPORTS = {
    ("recsys", "recsys.api"),
    ("recsys.explain.record", "recsys.export.html"),
    ("recsys.explain.record", "recsys.reporting.builders.explanation"),
}

PATHS = {
    ".".join(path.relative_to(APP_DIRECTORY).with_suffix("").parts).removesuffix(".__init__"): path
    for directory in ("recsys", "pages")
    for path in (APP_DIRECTORY / directory).rglob("*.py")
}


def list_imported_modules(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            for alias in node.names:
                yield submodule if (submodule := f"{node.module}.{alias.name}") in PATHS else node.module


IMPORTS = {(module, imported) for module, path in PATHS.items() for imported in list_imported_modules(path)}
INTERNAL_IMPORTS = {(module, imported) for module, imported in IMPORTS if imported in PATHS} - LAZY_UPWARD_IMPORTS


def is_within(module, *packages):
    return any(module == package or module.startswith(f"{package}.") for package in packages)


def get_level(module):
    if module == "recsys":
        return 0
    return len(PACKAGES) if is_within(module, "pages") else PACKAGES.index(module.split(".")[1])


def test_packages_import_only_lower_packages():
    assert [edge for edge in sorted(INTERNAL_IMPORTS) if get_level(edge[1]) > get_level(edge[0])] == []


def test_modules_have_no_import_cycle():
    sorter = TopologicalSorter()
    for module, imported in INTERNAL_IMPORTS:
        sorter.add(module, imported)
    assert set(sorter.static_order()) <= set(PATHS)  # raises CycleError, which lists the cycle


def test_networks_import_no_arrays_or_data():
    networks = {module for module in PATHS if is_within(module, "recsys.nn") or module.endswith(".network")}
    assert {"recsys.models.hnner.network", "recsys.models.dlur.network"} <= networks
    forbidden = ("numpy", "scipy", "pandas", "recsys.data", "recsys.models.inputs")
    assert [edge for edge in sorted(IMPORTS) if edge[0] in networks and is_within(edge[1], *forbidden)] == []


@pytest.mark.parametrize(
    ("package", "allowed"),
    [
        ("recsys.export", ("recsys.core", "recsys.reporting", "recsys.explain.document")),
        ("pages", ("recsys.ui",)),
    ],
)
def test_package_imports_only_its_allowed_packages(package, allowed):
    imported = {imported for module, imported in INTERNAL_IMPORTS if is_within(module, package)}
    assert [module for module in sorted(imported) if not is_within(module, package, *allowed)] == []


def test_views_import_no_other_view():
    edges = [edge for edge in sorted(INTERNAL_IMPORTS) if is_within(edge[1], "recsys.ui.views")]
    edges = [edge for edge in edges if not is_within(edge[0], "pages")]
    assert [edge for edge in edges if edge[0].split(".")[:4] != edge[1].split(".")[:4]] == []


def test_streamlit_is_imported_only_by_the_ui():
    importers = {module for module, imported in IMPORTS if is_within(imported, "streamlit")}
    assert [module for module in sorted(importers) if not is_within(module, "recsys.ui", "pages")] == []


@pytest.mark.integration
def test_heavy_libraries_load_on_first_use():
    script = (
        "import sys, recsys.cli\n"
        "assert not {'torch', 'pandas'} & set(sys.modules)\n"
        f"recsys.load({str(APP_DIRECTORY / 'checkpoints' / 'demo')!r}).explain('user-0001', 'item-0155')\n"
        "assert not {'transformers', 'gensim', 'tomotopy', 'streamlit'} & set(sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
