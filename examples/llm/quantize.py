"""Rounds a model's matrices to narrow types. tosac unpacks them in registers, in each product."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

# So many neighbours in a row of int4 have one scale, or else a divisor of that.
GROUP = 128


class Scaled(nn.Module):
    """Bytes, with a scale for each row."""

    def __init__(self, weight: Tensor, dtype: torch.dtype) -> None:
        super().__init__()
        limits = torch.finfo(dtype) if dtype.is_floating_point else torch.iinfo(dtype)
        scales = (weight.float().abs().amax(1, keepdim=True) / limits.max).clamp(min=2**-14)
        scales = scales.to(weight.dtype)
        codes = (weight.float() / scales).clamp(-limits.max, limits.max)
        self.register_buffer(
            "codes", (codes if dtype.is_floating_point else codes.round()).to(dtype)
        )
        self.register_buffer("scales", scales)

    def forward(self) -> Tensor:
        return self.codes.to(self.scales.dtype) * self.scales


class Int4(nn.Module):
    """Two to a byte, with a scale and a zero point for each group."""

    def __init__(self, weight: Tensor) -> None:
        super().__init__()
        groups = weight.float().unflatten(1, (-1, math.gcd(GROUP, weight.shape[1])))
        least, greatest = groups.aminmax(dim=2, keepdim=True)
        least, greatest = least.clamp(max=0), greatest.clamp(min=0)
        scales = ((greatest - least) / 15).clamp(min=2**-14).to(weight.dtype)
        zeros = (-least / scales).round().clamp(0, 15)
        codes = (groups / scales + zeros).round().clamp(0, 15).to(torch.uint8)
        self.register_buffer("codes", codes[..., 0::2] | codes[..., 1::2] << 4)
        self.register_buffer("zeros", zeros.to(torch.int8))
        self.register_buffer("scales", scales)

    def forward(self) -> Tensor:
        codes = torch.stack([self.codes & 15, self.codes >> 4], 3).flatten(2)
        return ((codes.int() - self.zeros).to(self.scales.dtype) * self.scales).flatten(1)


FORMATS = {
    "int8": lambda weight: Scaled(weight, torch.int8),
    "fp8": lambda weight: Scaled(weight, torch.float8_e4m3fn),
    "int4": Int4,
}


class Linear(nn.Module):
    def __init__(self, matrix: nn.Module, bias: Tensor | None) -> None:
        super().__init__()
        self.matrix, self.bias = matrix, bias

    def forward(self, x: Tensor) -> Tensor:
        return F.linear(x, self.matrix(), self.bias)


class Embedding(nn.Module):
    def __init__(self, matrix: nn.Module) -> None:
        super().__init__()
        self.matrix = matrix

    def forward(self, tokens: Tensor) -> Tensor:
        return F.embedding(tokens, self.matrix())


def quantize(model: nn.Module, name: str) -> None:
    """Every linear layer and embedding. Those that had one weight still have."""
    matrices: dict[Tensor, nn.Module] = {}
    for parent in [*model.modules()]:
        for key, layer in parent.named_children():
            if type(layer) in (nn.Linear, nn.Embedding) and layer.weight.shape[1] % 2 == 0:
                if layer.weight not in matrices:
                    matrices[layer.weight] = FORMATS[name](layer.weight.detach())
                matrix = matrices[layer.weight]
                is_linear = isinstance(layer, nn.Linear)
                setattr(parent, key, Linear(matrix, layer.bias) if is_linear else Embedding(matrix))
