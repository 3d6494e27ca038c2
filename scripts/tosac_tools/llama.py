"""A decode step of a Llama of any shape, in PyTorch alone and with seeded weights."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional as F

GROUP = 128


@dataclass(frozen=True)
class Shape:
    layers: int
    width: int
    hidden: int
    heads: int
    key_heads: int
    vocabulary: int
    slots: int

    @property
    def depth(self) -> int:
        return self.width // self.heads


LLAMA_3_8B = Shape(32, 4096, 14336, 32, 8, 128256, 8192)


class Linear(nn.Module):
    def __init__(self, columns: int, rows: int) -> None:
        super().__init__()
        weight = torch.randn(rows, columns, dtype=torch.bfloat16) * columns**-0.5
        self.register_buffer("weight", weight)

    def forward(self, x: Tensor) -> Tensor:
        return F.linear(x, self.weight)


class Int4Linear(nn.Module):
    """Two weights to a byte, with a scale and a zero point for each group."""

    def __init__(self, columns: int, rows: int) -> None:
        super().__init__()
        groups = (rows, columns // GROUP, 1)
        self.register_buffer(
            "codes", torch.randint(256, (*groups[:2], GROUP // 2), dtype=torch.uint8)
        )
        self.register_buffer("zeros", torch.randint(7, 9, groups, dtype=torch.int8))
        self.register_buffer("scales", ((torch.rand(groups) + 1) / 7 * columns**-0.5).bfloat16())

    def forward(self, x: Tensor) -> Tensor:
        codes = torch.stack([self.codes & 15, self.codes >> 4], 3).flatten(2)
        return F.linear(x, ((codes.int() - self.zeros).to(x.dtype) * self.scales).flatten(1))


class Layer(nn.Module):
    def __init__(self, shape: Shape, linear: type[nn.Module]) -> None:
        super().__init__()
        self.depth, width, keys = shape.depth, shape.width, shape.key_heads * shape.depth
        self.norms = nn.ModuleList(nn.RMSNorm(width, 1e-5, dtype=torch.bfloat16) for _ in range(2))
        self.q, self.k, self.v, self.out = (linear(width, it) for it in (width, keys, keys, width))
        self.gate, self.up = linear(width, shape.hidden), linear(width, shape.hidden)
        self.down = linear(shape.hidden, width)
        for name in ("keys", "values"):
            empty = torch.zeros(1, shape.key_heads, shape.slots, shape.depth, dtype=torch.bfloat16)
            self.register_buffer(name, empty)

    def forward(
        self, x: Tensor, position: Tensor, cos: Tensor, sin: Tensor, mask: Tensor
    ) -> Tensor:
        def rotated(x: Tensor) -> Tensor:
            low, high = x.chunk(2, 3)
            return x * cos + torch.cat([-high, low], 3) * sin

        y = self.norms[0](x)
        q, k, v = (it(y).view(1, -1, 1, self.depth) for it in (self.q, self.k, self.v))
        self.keys.index_copy_(2, position, rotated(k))
        self.values.index_copy_(2, position, v)
        y = F.scaled_dot_product_attention(
            rotated(q), self.keys, self.values, mask, enable_gqa=True
        )
        x = x + self.out(y.reshape(1, -1))
        y = self.norms[1](x)
        return x + self.down(F.silu(self.gate(y)) * self.up(y))


class Llama(nn.Module):
    def __init__(self, shape: Shape, linear: type[nn.Module] = Linear) -> None:
        super().__init__()
        self.shape, self.head = shape, linear(shape.width, shape.vocabulary)
        self.embedding = nn.Embedding(shape.vocabulary, shape.width, dtype=torch.bfloat16)
        self.layers = nn.ModuleList(Layer(shape, linear) for _ in range(shape.layers))
        self.norm = nn.RMSNorm(shape.width, 1e-5, dtype=torch.bfloat16)
        self.register_buffer("rates", (5e5 ** -(torch.arange(0, 1, 2 / shape.depth))).repeat(2))

    def forward(self, token: Tensor, position: Tensor) -> Tensor:
        """The logits after a token, which takes this position. Each has one element."""
        angles = position * self.rates
        cos, sin = angles.cos().bfloat16(), angles.sin().bfloat16()
        mask = (torch.arange(self.shape.slots, device=token.device) <= position).view(1, 1, 1, -1)
        x = self.embedding(token)
        for layer in self.layers:
            x = layer(x, position, cos, sin, mask)
        return self.head(self.norm(x))

    def needed_bytes(self, live: int) -> int:
        """Of the weights, and of so many keys and values."""
        matrices = (it for it in self.modules() if isinstance(it, Linear | Int4Linear))
        weights: int = sum(each.nbytes for it in matrices for each in it.buffers())
        return weights + self.shape.layers * live * 4 * self.shape.key_heads * self.shape.depth
