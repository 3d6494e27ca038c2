"""Casts, and numbers as tensors."""

import functools
from typing import Any

import sympy
import torch
from torch import SymBool, SymFloat, SymInt, Tensor
from torch._prims_common import ELEMENTWISE_TYPE_PROMOTION_KIND, elementwise_dtypes
from torch.utils._python_dispatch import _disable_current_modes
from torch.utils._sympy import functions

from ..ir import emit
from ..ir.value import ELEMENTS
from ..unsupported import UnsupportedError
from .table import wide

_REAL_OPERATIONS = {
    **{sympy.Add: torch.add, sympy.Mul: torch.mul, sympy.Pow: torch.pow},
    **{functions.FloatTrueDiv: torch.div, functions.IntTrueDiv: torch.div},
    **{functions.FloatPow: torch.pow, functions.Max: torch.maximum, functions.Min: torch.minimum},
}


def common_type(*operands: Any) -> torch.dtype:
    kind = ELEMENTWISE_TYPE_PROMOTION_KIND.NO_OPMATH
    return elementwise_dtypes(*operands, type_promotion_kind=kind)[1]


def convert(x: Tensor, to: torch.dtype) -> Tensor:
    own = x.dtype
    if to not in ELEMENTS:
        raise UnsupportedError(f"it has a tensor of {to}")
    if own != to and torch.float4_e2m1fn_x2 in (own, to):
        raise UnsupportedError(f"it converts {own} to {to}")
    if ELEMENTS[own] == ELEMENTS[to]:
        return emit.renamed(x, to)
    if own.is_floating_point and own.itemsize == 1:
        # Through 16 bits that hold every value, so that a product is seen to suit tensor cores.
        is_brain = to == torch.bfloat16 or own == torch.float8_e8m0fnu
        return convert(emit.cast("arith.extf", x, torch.bfloat16 if is_brain else torch.half), to)
    if to == torch.bool:
        test = "arith.cmpf une" if own.is_floating_point else "arith.cmpi ne"
        return emit.elementwise(test, x, emit.number(0, own))
    if not own.is_floating_point and not to.is_floating_point:
        widening = "arith.extsi" if own.is_signed else "arith.extui"
        is_wider = own == torch.bool or own.itemsize < to.itemsize
        return emit.cast(widening if is_wider else "arith.trunci", x, to)
    # Eager takes whatever is narrow through 32 bits.
    if own != wide(own):
        x = (
            emit.cast("arith.extf", x, wide(own))
            if own.is_floating_point
            else convert(x, wide(own))
        )
        return convert(x, to)
    if to != wide(to):
        x = convert(x, wide(to))
        return emit.cast("arith.truncf", x, to) if to.is_floating_point else convert(x, to)
    if own.is_floating_point and to.is_floating_point:
        return emit.cast("arith.extf" if to == torch.float64 else "arith.truncf", x, to)
    return emit.cast("arith.fptosi" if own.is_floating_point else "arith.sitofp", x, to)


def as_tensor(dtype: torch.dtype, operand: Any) -> Tensor:
    """An integer that is too large wraps, as in eager."""
    if isinstance(operand, Tensor):
        return operand if operand.dtype == dtype else operand.to(dtype)
    if isinstance(operand, SymInt):
        return convert(emit.size_as_tensor(operand.node.expr), dtype)
    if isinstance(operand, SymFloat):
        return convert(
            _real(operand.node.expr, wide(dtype) if dtype.is_floating_point else torch.float64),
            dtype,
        )
    return emit.number(bool(operand) if isinstance(operand, SymBool) else operand, dtype)


def _real(expression: Any, dtype: torch.dtype) -> Tensor:
    """A formula of sizes."""
    if expression.is_Number:
        return emit.number(float(expression), dtype)
    if expression.is_integer:
        return convert(emit.size_as_tensor(expression), dtype)
    parts = [_real(each, dtype) for each in expression.args]
    if isinstance(expression, functions.ToFloat):
        return parts[0]
    if name := getattr(expression, "_torch_handler_name", None) if len(parts) == 1 else None:
        result: Tensor = getattr(torch, name)(*parts)
        return result
    if type(expression) not in _REAL_OPERATIONS:
        raise UnsupportedError(f"it has the number {expression}, which is no formula of sizes")
    return functools.reduce(_REAL_OPERATIONS[type(expression)], parts)


def constant(values: Any, dtype: torch.dtype) -> Tensor:
    """Of a list of numbers."""
    with _disable_current_modes():
        real = torch.tensor(values, dtype=dtype, device="cpu")
    return emit.constant(real)
