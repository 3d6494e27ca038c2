"""Keeps AOTAutograd from expanding some operations into formulas that are not eager's.

PyTorch expands these in its Python dispatcher, before a back end sees the graph. There dropout
copies an operand that eager returns, so a later update in place misses it, and `interpolate` reads
other pixels.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch._C import DispatchKey

from .rules import interpolation

aten = torch.ops.aten
_KEYS = (DispatchKey.CompositeImplicitAutograd, DispatchKey.Autograd)


# None leaves an operation to its C++.
_EXPANSIONS: dict[Any, Callable[..., Any] | None] = {
    aten.dropout.default: None,
    aten.multi_margin_loss.default: None,
    aten.multilabel_margin_loss_forward.default: None,
    # These give views, which their schemas do not say.
    aten.unsafe_chunk.default: aten.chunk.default,
    aten.unsafe_split.Tensor: aten.split.Tensor,
    aten.unsafe_split_with_sizes.default: aten.split_with_sizes.default,
    **dict.fromkeys(interpolation.OPERATIONS),
    **{
        each.overloadpacket.vec: interpolation.with_output_size(each)
        for each in interpolation.OPERATIONS
    },
}


@contextmanager
def as_in_eager() -> Iterator[None]:
    """The tables are global, but only tracing reads them, and Dynamo holds its lock meanwhile."""
    # PyTorch lists its composite operations once, for good. A list made meanwhile would lack these,
    # and break every later `torch.onnx.export`.
    torch.export.default_decompositions()
    saved = {operation: dict(operation.py_kernels) for operation in _EXPANSIONS}
    try:
        for operation, expansion in _EXPANSIONS.items():
            for key in _KEYS:
                operation.py_kernels.pop(key, None)
                if expansion:
                    operation.py_kernels[key] = expansion
            operation._dispatch_cache.clear()
        yield
    finally:
        for operation, kernels in saved.items():
            for key in _KEYS:
                operation.py_kernels.pop(key, None)
            operation.py_kernels.update(kernels)
            operation._dispatch_cache.clear()
