import pandas as pd
import pytest

import recsys
from recsys import UserError
from recsys.runs.manifest import read_manifest
from recsys.runs.stages import STAGES_DIRECTORY
from recsys.training.titles import TitleCounts, add_titles


def build_titles(item_id):
    return pd.DataFrame({"item_id": [item_id], "title": ["Kite"]})


def test_add_titles_replaces_only_items_stage(run_copy):
    item_count = len(run_copy.data.item_ids)
    titles = build_titles(run_copy.data.item_ids[0])
    assert add_titles(run_copy.path, titles) == TitleCounts(1, item_count, item_count)
    assert add_titles(run_copy.path, titles) == TitleCounts(0, item_count, item_count)
    updated, expected = recsys.load(run_copy.path), run_copy.data.items.copy()
    expected.loc[expected.index[0], "title"] = "Kite"
    pd.testing.assert_frame_equal(updated.data.items, expected)
    assert updated.manifest.exclude_stages(["items"]) == run_copy.manifest.exclude_stages(["items"])
    assert {path.name for path in (updated.path / STAGES_DIRECTORY).iterdir()} == set(updated.manifest.stages.values())


def test_add_titles_changes_nothing_when_no_id_matches(run_copy):
    with pytest.raises(UserError, match="No id in the items file, such as 'unknown'"):
        add_titles(run_copy.path, build_titles("unknown"))
    assert read_manifest(run_copy.path) == run_copy.manifest


def test_add_titles_creates_no_directory_when_run_is_deleted(tmp_path):
    with pytest.raises(UserError, match="There is no run"):
        add_titles(tmp_path / "deleted", build_titles("x"))
    assert not (tmp_path / "deleted").exists()


@pytest.mark.slow
def test_repeated_training_keeps_added_titles_and_every_stage(run_copy, train):
    add_titles(run_copy.path, build_titles(run_copy.data.item_ids[0]))
    expected_stages = read_manifest(run_copy.path).stages
    resumed = train(run_copy.path, items=None)
    assert (resumed.manifest.stages, resumed.data.titles[0]) == (expected_stages, "Kite")


@pytest.mark.slow
def test_add_titles_keeps_studies_of_format_1_run(demo_copy):
    expected_models = list(demo_copy.loaded.list_study_models())
    add_titles(demo_copy.path, build_titles(demo_copy.data.item_ids[0]))
    updated = recsys.load(demo_copy.path)
    assert (updated.data.titles[0], list(updated.loaded.list_study_models())) == ("Kite", expected_models)
