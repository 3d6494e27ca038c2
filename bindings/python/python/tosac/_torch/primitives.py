"""The few operations that are given to torch-mlir, and the table that rewrites all others in them.

torch-mlir lowers many more, but some of those to other values than PyTorch's: it rounds an integer
division the wrong way, loses a NaN in `maximum`, and has a coarse constant in `gelu`. So only what
the tests compare with PyTorch passes, and any other graph is left to PyTorch.
"""

import functools
import operator
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch._decomp import core_aten_decompositions, decomposition_table
from torch.fx import Graph, Node

from . import (
    convolutions,
    elementwise,
    grid_sample,
    halves,
    indexing,
    interpolation,
    layout,
    losses,
    pools,
    reductions,
)
from .unsupported import UnsupportedError

aten = torch.ops.aten
_MODULES = (
    *(convolutions, elementwise, grid_sample, halves, indexing),
    *(interpolation, layout, losses, pools, reductions),
)
_PRIMITIVES = {each for module in _MODULES for each in module.RULES.primitives}
IMITATIONS = {each: rule for module in _MODULES for each, rule in module.RULES.imitations.items()}
_DTYPES = (
    *(torch.bool, torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64),
    *(torch.float16, torch.bfloat16, torch.float32, torch.float64),
)


@functools.cache
def decompositions() -> dict[Any, Callable[..., Any]]:
    pytorch = {**decomposition_table, **core_aten_decompositions()}
    table = {each: rule for each, rule in pytorch.items() if each not in _PRIMITIVES}
    for module in _MODULES:
        table.update(module.RULES.rewrites)
    return table


def check(graph: Graph) -> None:
    """Refuses a graph that has anything else."""
    for node in graph.nodes:
        if problem := _problem(node):
            raise UnsupportedError(f"it has {problem}")


def _problem(node: Node) -> str | None:
    value = node.meta.get("val")
    if isinstance(value, Tensor) and value.dtype not in _DTYPES:
        return f"a tensor of {value.dtype}"
    if isinstance(value, Tensor) and value.numel() == 0:
        return "a tensor with no elements"
    if node.target is operator.getitem:
        return "the indices of a max pool" if node.args[1] else None
    if node.op == "call_function" and node.target not in _PRIMITIVES:
        return f"the operation {node.meta.get('original_aten') or node.target}"
    return None
