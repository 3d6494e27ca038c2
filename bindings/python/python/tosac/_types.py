"""The types of arguments and results."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

from ._errors import Error

# A DLPack capsule, and DLPack's code of the floats that its integers stand for, or else 0.
Lent: TypeAlias = tuple[object, int]

# MLIR's element types, by the names that NumPy, ml_dtypes and PyTorch share.
DTYPES = {
    "i1": "bool",
    "i4": "int8",
    "i8": "int8",
    "i16": "int16",
    "i32": "int32",
    "i48": "int64",
    "i64": "int64",
    "ui8": "uint8",
    "ui16": "uint16",
    "f16": "float16",
    "bf16": "bfloat16",
    "f32": "float32",
    "f64": "float64",
    "f8E4M3FN": "float8_e4m3fn",
    "f8E5M2": "float8_e5m2",
    "f8E8M0FNU": "float8_e8m0fnu",
    "f4E2M1FN": "float4_e2m1fn",
}


def shared_as(dtype: str) -> str:
    """DLPack and PyTorch have fp4 only in pairs, so there it is a byte with its bits."""
    return "uint8" if dtype == "float4_e2m1fn" else dtype


@dataclass(frozen=True)
class TensorType:
    """`dtype` is a name such as "float32". A dynamic size is None."""

    dtype: str
    shape: tuple[int | None, ...]

    def __str__(self) -> str:
        sizes = ("?" if size is None else str(size) for size in self.shape)
        return f"{self.dtype}[{', '.join(sizes)}]"


def from_native(types: Sequence[tuple[str, Sequence[int | None]]]) -> tuple[TensorType, ...]:
    return tuple(TensorType(DTYPES[element], tuple(shape)) for element, shape in types)


def refused(index: int, problem: str) -> Error:
    return Error(f"input {index} {problem}", "argument")


def wrong_dtype(index: int, given: object, wanted: str, fix: str) -> Error:
    if str(given).removeprefix("torch.") == f"u{wanted}":
        why = (
            "which cannot hold all its values; if the model takes it, export that with tosac.export"
        )
        return refused(index, f"is {given}, but the program takes {wanted}, {why}")
    return refused(index, f"is {given}, but the program takes {wanted}; convert it with {fix}")
