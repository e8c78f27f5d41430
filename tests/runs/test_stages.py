import pytest

from recsys.core.io import read_json, write_json
from recsys.runs.stages import CHECKSUMS_FILE, STAGES_DIRECTORY, is_intact, prune_stages, write_stage


@pytest.fixture
def stage_directory(tmp_path):
    with write_stage(tmp_path / "stage") as directory:
        for name in ("a.json", "b.safetensors", ".DS_Store"):
            (directory / name).write_text(name)
    return tmp_path / "stage"


@pytest.mark.parametrize("listed_names", [[], ["a.json"]])
def test_is_intact_is_false_when_checksums_omit_file(stage_directory, listed_names):
    checksums = read_json(stage_directory / CHECKSUMS_FILE)
    write_json(stage_directory / CHECKSUMS_FILE, {name: checksums[name] for name in listed_names})
    assert not is_intact(stage_directory)


def test_is_intact_ignores_files_added_by_operating_system(stage_directory):
    for name in (".DS_Store", "._a.json", "Thumbs.db", "desktop.ini", "a (1).json"):
        (stage_directory / name).write_text("unrelated")
    assert is_intact(stage_directory)


def test_prune_stages_keeps_directory_that_is_no_stage(demo_copy):
    path = demo_copy.path / STAGES_DIRECTORY / "my-backup" / CHECKSUMS_FILE
    write_json(path, {})
    prune_stages(demo_copy.path, demo_copy.manifest)
    assert path.exists()
