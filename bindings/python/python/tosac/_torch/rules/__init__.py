"""The rules, by their operations. Any other operation takes PyTorch's decomposition."""

from collections.abc import Callable
from typing import Any

from . import (
    attention,
    complex_numbers,
    convolutions,
    elementwise,
    fourier,
    fused,
    grid_sample,
    halves,
    indexing,
    int4,
    interpolation,
    layout,
    losses,
    making,
    ordering,
    pools,
    products,
    quantized,
    recurrent,
    reductions,
    scatter,
    special,
    strided,
)

_MODULES = (
    *(attention, complex_numbers, convolutions, elementwise, fourier, fused, grid_sample, halves),
    *(indexing, int4, interpolation, layout, losses, making, ordering, pools, products),
    *(quantized, recurrent, reductions, scatter, special, strided),
)
REWRITES = {each: rule for module in _MODULES for each, rule in module.RULES.rewrites.items()}
IMITATIONS = {each: rule for module in _MODULES for each, rule in module.RULES.imitations.items()}
# Of other libraries, and our own. They go by name, since they may not be registered.
CUSTOM: dict[str, Callable[..., Any]] = {
    "transformers::grouped_mm_fallback": products.grouped,
    "tosac::recurrent": recurrent.layers,
    **quantized.DECOMPOSED,
}
COMPLEX = {each: rule for module in _MODULES for each, rule in module.RULES.complex.items()}
