"""A tiny run of 44 models with version 1 tensor names, and the outputs of the code that trained it.

The fixture is never rebuilt. Its encoder does not exist, so only stored text is scored.
"""

import shutil
from pathlib import Path

import pandas as pd
import pytest

import recsys
from recsys.core.io import read_json
from recsys.models.registry import MODELS

FIXTURE_DIRECTORY = Path(__file__).parents[1] / "fixtures" / "golden"
EXPECTED = read_json(FIXTURE_DIRECTORY / "expected.json")
PAIRS = pd.DataFrame(EXPECTED["pairs"])


@pytest.fixture(scope="module")
def golden_run(tmp_path_factory):
    return recsys.load(
        shutil.copytree(FIXTURE_DIRECTORY / "run", tmp_path_factory.mktemp("golden") / "run"), device="cpu"
    )


def compute_outputs(run, name):
    user_id, item_id, capabilities = PAIRS.user_id[0], PAIRS.item_id[0], run.loaded.get_model(name).capabilities
    sentences = run.explain(user_id, item_id, model=name).sentences[:4]
    outputs = {
        "effects": [sentence.effect or 0 for sentence in sentences],
        "attention": [sentence.attention or 0 for sentence in sentences],
    }
    if capabilities.can_rate:
        outputs["predictions"] = run.predict(PAIRS, model=name).prediction.tolist()
    if capabilities.can_rank:
        outputs["scores"] = run.recommend(user_id, model=name, top=5).score.tolist()
    return outputs


@pytest.mark.parametrize("name", EXPECTED["models"])
def test_migrated_model_gives_recorded_outputs(golden_run, name):
    expected = {key: pytest.approx(values, abs=1e-4) for key, values in EXPECTED["models"][name].items()}
    assert compute_outputs(golden_run, name) == expected


@pytest.mark.parametrize("name", EXPECTED["models"])
def test_config_serializes_to_recorded_keys_and_values(golden_run, name):
    recorded = golden_run.manifest.configs[name]
    config = MODELS[name].model_class.config_type.build(name, "default", recorded)
    assert config.model_dump(mode="json") == recorded
