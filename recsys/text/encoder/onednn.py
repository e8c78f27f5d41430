"""oneDNN for a frozen model's float32 linear layers. torch's default, MKL, is half as fast on AMD CPUs."""

import torch
from torch import Tensor, nn
from torch.nn import functional


class _OneDnnLinear(nn.Module):
    def __init__(self, layer: nn.Linear) -> None:
        super().__init__()
        self.weight = layer.weight.detach().to_mkldnn()
        self.bias = None if layer.bias is None else layer.bias.detach().to_mkldnn()

    def forward(self, inputs: Tensor) -> Tensor:
        return functional.linear(inputs.to_mkldnn(), self.weight, self.bias).to_dense()


def convert_to_onednn(model: nn.Module) -> None:
    """Replace the float32 linear layers of `model` in place, if they are on an x86 CPU with AVX2."""
    if not (torch.backends.mkldnn.is_available() and torch.cpu.get_capabilities().get("avx2")):
        return
    for name, layer in list(model.named_modules()):
        if type(layer) is nn.Linear and layer.weight.is_cpu and layer.weight.dtype == torch.float32:
            model.set_submodule(name, _OneDnnLinear(layer))
