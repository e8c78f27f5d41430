"""A model's files: its network's weights in float16, its fitted arrays and its text states."""

from pathlib import Path

import numpy as np
import torch
from safetensors import safe_open
from safetensors.numpy import save_file
from torch import nn

from recsys.core.errors import Remedy, UserError
from recsys.core.io import read_arrays
from recsys.models.migration import CURRENT_METADATA, migrate_weights
from recsys.models.state import Arrays, ModelArrays

WEIGHTS_FILE = "weights.safetensors"
FITTED_ARRAYS_FILE = "fitted.safetensors"
TEXT_STATES_FILE = "reading.safetensors"


def round_to_float16(network: nn.Module) -> None:
    """Round the weights in place, so that a trained model predicts exactly what its checkpoint will."""
    for tensor in network.state_dict().values():
        tensor.copy_(tensor.half())


def _write_arrays(path: Path, arrays: Arrays, metadata: dict[str, str] | None = None) -> None:
    save_file({name: np.asarray(array, order="C") for name, array in arrays.items()}, path, metadata)


def write_checkpoint(directory: Path, network: nn.Module | None, arrays: ModelArrays) -> None:
    tensors = {} if network is None else network.state_dict()
    weights = {name: tensor.half().cpu().numpy() for name, tensor in tensors.items()}
    _write_arrays(directory / WEIGHTS_FILE, weights, CURRENT_METADATA)
    _write_arrays(directory / FITTED_ARRAYS_FILE, arrays.fitted_arrays)
    _write_arrays(directory / TEXT_STATES_FILE, arrays.text_states)


def load_weights(directory: Path, network: nn.Module) -> None:
    """Replace every tensor of `network` with the one stored in `directory`.

    Raises:
        UserError: A stored tensor is missing, is unknown, or has another shape.
    """
    weights = read_arrays(directory / WEIGHTS_FILE)
    with safe_open(directory / WEIGHTS_FILE, "numpy") as file:
        weights = migrate_weights(weights, file.metadata())
    try:
        network.load_state_dict({name: torch.from_numpy(array) for name, array in weights.items()}, strict=True)
    except RuntimeError as error:
        raise UserError(
            f"The weights in {directory} do not fit this version of ReviewLens. Training again keeps the saved cases.",
            remedy=Remedy("retrain", "overwrite", True),
        ) from error


def read_model_arrays(directory: Path) -> ModelArrays:
    return ModelArrays(read_arrays(directory / FITTED_ARRAYS_FILE), read_arrays(directory / TEXT_STATES_FILE))
