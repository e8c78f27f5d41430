import pytest
import torch
from safetensors.torch import save_file
from torch import nn

from recsys import UserError
from recsys.core.errors import Remedy
from recsys.models.checkpoint import WEIGHTS_FILE, load_weights, round_to_float16, write_checkpoint
from recsys.models.state import ModelArrays


def build_network(name, size=2):
    return nn.ModuleDict({name: nn.Linear(size, 1, bias=False)})


def test_load_weights_renames_tensors_when_file_has_no_version(tmp_path):
    save_file({"networks.origin.weight": torch.ones(1, 2)}, tmp_path / WEIGHTS_FILE)
    network = build_network("source_projection")
    load_weights(tmp_path, network)
    assert network.source_projection.weight.tolist() == [[1, 1]]


def test_load_weights_keeps_names_and_rounded_values_of_current_file(tmp_path):
    saved, loaded = build_network("origin"), build_network("origin")  # a name that the migration would change
    round_to_float16(saved)
    write_checkpoint(tmp_path, saved, ModelArrays())
    load_weights(tmp_path, loaded)
    assert torch.equal(loaded.origin.weight, saved.origin.weight)


@pytest.mark.parametrize(("name", "size"), [("decoder", 2), ("encoder", 3)])
def test_load_weights_suggests_retraining_when_name_or_shape_differs(tmp_path, name, size):
    write_checkpoint(tmp_path, build_network("encoder"), ModelArrays())
    with pytest.raises(UserError) as error:
        load_weights(tmp_path, build_network(name, size))
    assert error.value.remedy == Remedy("retrain", "overwrite", True)
