"""PyTorch's matmuls by packed int4 weights.

The packing is private, and differs between processors. So a layout is used only if it unpacks what
eager packs on that very device.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.utils._python_dispatch import _disable_current_modes

from ..unsupported import UnsupportedError
from .products import product
from .table import Rules, wide

aten = torch.ops.aten
RULES = Rules()
Unpack = Callable[[Tensor], Tensor]


def _nibbles(words: Tensor, places: Tensor) -> Tensor:
    return (words >> 4 * places) & 15


def _counting(count: int, like: Tensor) -> Tensor:
    return torch.arange(count, dtype=torch.int32, device=like.device)


def _from_blocks(packed: Tensor, block: int, is_split: bool) -> Tensor:
    """A CPU keeps a block of rows together, column by column.

    A byte has two neighbouring rows, or in a whole block that `is_split` one of each half.
    """
    rows, columns = packed.shape[0], 2 * packed.shape[1]
    whole, halves, parts = rows // block * block, _counting(2, packed)[:, None], []
    for first, last in ((0, whole), (whole, rows)):
        if height := min(last - first, block):
            pairs = packed[first:last].reshape(-1, columns, height // 2).mT
            both = _nibbles(pairs.unsqueeze(2), halves)
            is_apart = is_split and height == block
            parts.append((both.transpose(1, 2) if is_apart else both).reshape(-1, columns))
    return torch.cat(parts)


def _from_fragments(packed: Tensor) -> Tensor:
    """An NVIDIA GPU keeps in a word what one lane gives to two `mma.sync` of 8 rows by 16."""
    tiles, steps, _, words = packed.shape
    lanes = packed.reshape(tiles, steps, 8, 4, words).permute(0, 2, 1, 4, 3)
    places = _counting(4, packed)[:, None, None] + 4 * _counting(2, packed)
    return _nibbles(lanes[..., None, :, None], places).reshape(8 * tiles, -1)


def _layout(pack: Unpack, device: torch.device, layouts: Sequence[Unpack]) -> Unpack:
    """`pack` takes a matrix of int32."""
    with _disable_current_modes():
        seeded = torch.Generator().manual_seed(0)
        # Whole blocks of every size, and a part of one.
        values = torch.randint(16, (176, 256), generator=seeded, dtype=torch.int32, device="cpu")
        packed = pack(values.to(device)).cpu()
        for unpack in layouts:
            if torch.equal(unpack(packed), values):
                return unpack
    raise UnsupportedError("its weight is packed in a layout that tosac does not know")


@functools.cache
def _on_cpu() -> Unpack:
    layouts = [
        functools.partial(_from_blocks, block=block, is_split=is_split)
        for block in (16, 32, 64)
        for is_split in (True, False)
    ]
    return _layout(
        lambda it: aten._convert_weight_to_int4pack_for_cpu(it, 1), torch.device("cpu"), layouts
    )


@functools.cache
def _on_gpu(device: torch.device, inner_tiles: int) -> Unpack:
    def pack(values: Tensor) -> Tensor:
        pairs = (values[:, ::2] << 4 | values[:, 1::2]).to(torch.uint8)
        packed: Tensor = aten._convert_weight_to_int4pack(pairs, inner_tiles)
        return packed

    return _layout(pack, device, [_from_fragments])


def _dequantized(values: Tensor, group: int, scales_and_zeros: Tensor) -> Tensor:
    """In a wide type. A zero is the value of the code 8."""
    dtype = wide(scales_and_zeros.dtype)
    scales, zeros = scales_and_zeros.to(dtype).transpose(0, 1).unsqueeze(2).unbind(-1)
    return ((values.unflatten(1, (-1, group)) - 8).to(dtype) * scales + zeros).flatten(1)


@RULES.rewrite(aten._weight_int4pack_mm_for_cpu.default)
def product_on_cpu(x: Tensor, packed: Tensor, group: int, scales_and_zeros: Tensor) -> Tensor:
    weight = _dequantized(_on_cpu()(packed), group, scales_and_zeros)
    return product(x, weight, "mk,nk->mn").to(x.dtype)


@RULES.imitate(aten._weight_int4pack_mm.default)
def product_on_gpu(
    originals: Sequence[Any], x: Tensor, packed: Tensor, group: int, scales_and_zeros: Tensor
) -> Tensor:
    """Unlike the CPU's kernel, this one rounds the weights."""
    unpack = _on_gpu(originals[1].device, 2 * int(packed.shape[3]))
    weight = _dequantized(unpack(packed), group, scales_and_zeros)
    return product(x, weight.to(x.dtype), "mk,nk->mn").to(x.dtype)
