"""Carries tensors between the suite's .npy files and those of `tosac run`."""

import ml_dtypes
import numpy as np

from ..program import Array
from .graph import Value

# As docs/cli.md has them.
DTYPES = {
    "i1": "bool",
    "i8": "int8",
    "i16": "int16",
    "i32": "int32",
    "i48": "int64",
    "f16": "float16",
    "bf16": "float32",
    "f32": "float32",
}


def from_suite(array: Array, value: Value) -> Array:
    if value.element == "bf16":
        array = array.view(ml_dtypes.bfloat16)
    return array.astype(DTYPES[value.element]).reshape(value.shape)


def to_suite(array: Array, value: Value) -> Array:
    """Raises ValueError if the array is not exactly a tensor of the value's type."""
    dtype = DTYPES[value.element]
    if array.dtype != dtype or array.shape != value.shape:
        raise ValueError(f"is {array.dtype}{list(array.shape)}, not {dtype}{list(value.shape)}")
    if value.element != "bf16":
        return array
    if (array.view(np.uint32) & 0xFFFF).any():
        raise ValueError("is not rounded to bf16")
    with np.errstate(invalid="ignore"):
        return array.astype(ml_dtypes.bfloat16)
