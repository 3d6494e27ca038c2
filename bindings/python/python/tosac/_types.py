"""The types of arguments and results."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

from ._errors import Error

# A DLPack capsule, and whether its 16-bit integers stand for bf16, which NumPy cannot export.
Lent: TypeAlias = tuple[object, bool]

# MLIR's element types, by the names that NumPy and PyTorch share.
DTYPES = {
    "i1": "bool",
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
}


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
    return refused(index, f"is {given}, but the program takes {wanted}; convert it with {fix}")
