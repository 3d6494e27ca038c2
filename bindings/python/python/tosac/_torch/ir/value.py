"""A tensor of the program that is being written. To PyTorch it is a dense one on the CPU."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import torch
from torch import SymInt, Tensor
from torch.fx.experimental.symbolic_shapes import guard_or_false, statically_known_true

from ..unsupported import UnsupportedError

Size: TypeAlias = int | SymInt
Shape: TypeAlias = Sequence[Size]

# MLIR's integers have no sign. A complex tensor is a real one with a last axis of 2. A pair of
# fp4 is a byte, since eager only moves those.
ELEMENTS = {
    **{torch.bool: "i1", torch.uint8: "i8", torch.int8: "i8", torch.int16: "i16"},
    **{torch.int32: "i32", torch.int64: "i64", torch.float16: "f16", torch.bfloat16: "bf16"},
    **{torch.float32: "f32", torch.float64: "f64", torch.complex64: "f32", torch.complex128: "f64"},
    **{torch.float8_e4m3fn: "f8E4M3FN", torch.float8_e5m2: "f8E5M2"},
    **{torch.float8_e8m0fnu: "f8E8M0FNU", torch.float4_e2m1fn_x2: "i8"},
}


def plain(size: Size) -> Size:
    """An `int`, if it has only one value."""
    if isinstance(size, SymInt) and size.node.expr.is_Integer:
        return int(size.node.expr)
    return size


def spelling(size: Size) -> Any:
    """Equal for sizes that are written alike. Unlike `==`, it adds no guard."""
    size = plain(size)
    return size if isinstance(size, int) else size.node.expr


def is_one(size: Size) -> bool:
    return bool(guard_or_false(size == 1))


def is_empty(shape: Shape) -> bool:
    return any(spelling(size) == 0 for size in shape)


def is_known(condition: Any) -> bool:
    """Whether it holds for all sizes."""
    return bool(statically_known_true(condition))


def type_of(shape: Shape, dtype: torch.dtype) -> str:
    if dtype not in ELEMENTS:
        raise UnsupportedError(f"it has a tensor of {dtype}")
    sizes = (each if isinstance(each, int) else "?" for each in map(plain, shape))
    return (
        f"tensor<{''.join(f'{each}x' for each in sizes)}{'2x' * dtype.is_complex}{ELEMENTS[dtype]}>"
    )


class Value(Tensor):
    ssa: str
    mlir_type: str
    # Whether another value would see a change in place.
    is_shared: bool

    __torch_function__ = torch._C._disabled_torch_function_impl

    @staticmethod
    def __new__(cls: Any, ssa: str, shape: Shape, dtype: torch.dtype) -> "Value":
        shape = [*map(plain, shape)]
        value: Value = Tensor._make_wrapper_subclass(cls, shape, dtype=dtype, device="cpu")
        value.ssa, value.mlir_type, value.is_shared = ssa, type_of(shape, dtype), False
        return value

    @classmethod
    def __torch_dispatch__(cls, operation: Any, *_: Any, **__: Any) -> Any:
        # Asked when a value takes another's shape.
        if operation is torch.ops.aten._has_compatible_shallow_copy_type.default:
            return True
        raise UnsupportedError(f"{operation} was called outside a translation")

    def __repr__(self) -> str:
        return f"{self.ssa} : {self.mlir_type}"
