import shutil

import pytest

from recsys.core import paths
from recsys.core.io import read_json, write_json
from recsys.runs.discovery import find_runs
from recsys.runs.manifest import MANIFEST_FILE


@pytest.fixture
def packaged_demo(tmp_path, monkeypatch):
    """The demo's directory, as if ReviewLens were installed from a wheel."""
    directory = tmp_path / "site-packages" / "demo"
    write_json(directory / MANIFEST_FILE, {"seed": 0})
    monkeypatch.setattr(paths, "PACKAGED_APP_DIRECTORY", paths.APP_DIRECTORY)
    monkeypatch.setattr(paths, "DEMO_DIRECTORY", directory)
    monkeypatch.setattr(paths, "user_data_path", lambda name: tmp_path / "user")
    monkeypatch.delenv(paths.RUNS_VARIABLE)
    monkeypatch.chdir(tmp_path)
    return directory


def test_installed_package_writes_only_to_user_directory(packaged_demo, tmp_path):
    for directory in (find_runs()["demo"], paths.get_data_directory(), paths.get_jobs_directory()):
        assert directory.is_relative_to(tmp_path / "user")


def test_find_runs_copies_demo_again_only_when_it_changes(packaged_demo):
    assert find_runs()["demo"] == find_runs()["demo"]
    write_json(packaged_demo / MANIFEST_FILE, {"seed": 1})
    assert read_json(find_runs()["demo"] / MANIFEST_FILE) == {"seed": 1}


def test_find_runs_uses_demo_when_concurrent_session_copies_it_first(packaged_demo, monkeypatch):
    copy_tree = shutil.copytree

    def copy_in_both_sessions(source, temporary_directory):
        copy_tree(source, temporary_directory)
        copy_tree(source, temporary_directory.with_name("demo"))

    monkeypatch.setattr(shutil, "copytree", copy_in_both_sessions)
    assert (find_runs()["demo"] / MANIFEST_FILE).exists()
