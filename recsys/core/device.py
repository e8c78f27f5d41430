"""Device selection, transfers to a device, and recovery from GPU out-of-memory errors."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor

from recsys.core.errors import Remedy, UserError

Result = TypeVar("Result")


def select_device(name: str | None) -> torch.device:
    """Return the device `name`, or by default the first available of CUDA, MPS and CPU."""
    availability = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available(), "cpu": True}
    available_names = [device_type for device_type, is_available in availability.items() if is_available]
    available_names += [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    if name is not None and name not in available_names:
        raise UserError(f"There is no device {name!r} here. Choose from {', '.join(available_names)}.")
    return torch.device(name or available_names[0])


def to_device(array: np.ndarray | Tensor, device: torch.device) -> Tensor:
    """Copy host values to `device`. On CUDA the copy is asynchronous.

    Args:
        array: Values of any shape.
        device: The target device.

    Returns:
        A float32, int64 or bool tensor of the same shape.
    """
    values = torch.as_tensor(array)
    if values.dtype == torch.float64:  # MPS has no float64
        values = values.float()
    values = values.to(device, non_blocking=device.type == "cuda")
    if values.dtype == torch.bool:
        return values
    return values.float() if values.is_floating_point() else values.long()


def convert_lookup_table(array: np.ndarray, device: torch.device) -> Tensor:
    """Convert a lookup table to a tensor, on the GPU if it needs under half of the free memory.

    Args:
        array: The table that batches are gathered from, of any shape.
        device: The model's device.

    Returns:
        A tensor of the same shape and dtype. On the CPU it uses the memory of `array`.
    """
    fits_on_gpu = device.type == "cuda" and array.nbytes < torch.cuda.mem_get_info(device)[0] / 2
    return torch.from_numpy(array).to(device if fits_on_gpu else "cpu")


def build_segment_indices(lengths: np.ndarray, device: torch.device) -> tuple[Tensor, Tensor]:
    """Index the elements of concatenated segments, computing on `device`.

    Args:
        lengths: The length of each segment, shape (N,).
        device: The device of the results.

    Returns:
        Each element's segment index, and its position in that segment. Both have shape (lengths.sum(),).
    """
    element_count = int(lengths.sum())
    device_lengths = to_device(lengths, device)
    segment_indices = torch.repeat_interleave(device_lengths, output_size=element_count)
    segment_starts = device_lengths.cumsum(0) - device_lengths
    return segment_indices, torch.arange(element_count, device=device) - segment_starts[segment_indices]


def use_mixed_precision(values: Tensor, *, training: bool) -> torch.autocast:
    """Return an autocast context: bfloat16 if `training` and `values` is on a GPU that supports it.

    Inference stays in float32, so that rounding error is not reported as a small effect.
    """
    is_enabled = training and values.is_cuda and torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.autocast("cuda" if is_enabled else "cpu", torch.bfloat16, enabled=is_enabled)


@dataclass
class AdaptiveBatchSize:
    """A batch size that is halved after each `torch.OutOfMemoryError` and never increased."""

    size: int

    def run_with_oom_retry(self, function: Callable[[int], Result]) -> Result:
        """Return `function(size)` for the largest size that fits. Raise UserError if a size of 1 does not."""
        while self.size:
            with suppress(torch.OutOfMemoryError):
                return function(self.size)
            self.size //= 2
        self.size = 1
        raise UserError(
            "The GPU ran out of memory, even with the smallest batch. Free some of its memory.",
            remedy=Remedy("set_option", "device", "cpu", purpose="To do without the GPU"),
        )
