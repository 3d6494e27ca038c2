"""Carries tensors between the suite's .npy files and those of `tosac run`."""

import ml_dtypes
import numpy as np

from ..program import Array
from .graph import Value

# As docs/cli.md has them.
DTYPES = {
    "i1": "bool",
    "i4": "int8",
    "i8": "int8",
    "i16": "int16",
    "i32": "int32",
    "i48": "int64",
    "f16": "float16",
    "bf16": "float32",
    "f32": "float32",
    "f8E4M3FN": "float32",
    "f8E5M2": "float32",
}
# Those that the suite stores as their bits.
ROUNDED = {
    "bf16": ml_dtypes.bfloat16,
    "f8E4M3FN": ml_dtypes.float8_e4m3fn,
    "f8E5M2": ml_dtypes.float8_e5m2,
}


def from_suite(array: Array, value: Value) -> Array:
    if value.element in ROUNDED:
        array = array.view(ROUNDED[value.element])
    return array.astype(DTYPES[value.element]).reshape(value.shape)


def to_suite(array: Array, value: Value) -> Array:
    """Raises ValueError if the array is not exactly a tensor of the value's type."""
    dtype = DTYPES[value.element]
    if array.dtype != dtype or array.shape != value.shape:
        raise ValueError(f"is {array.dtype}{list(array.shape)}, not {dtype}{list(value.shape)}")
    if value.element not in ROUNDED:
        return array
    with np.errstate(invalid="ignore"):
        rounded = array.astype(ROUNDED[value.element])
        if not np.array_equal(rounded.astype(dtype), array, equal_nan=True):
            raise ValueError(f"is not rounded to {value.element}")
    return rounded.view(np.uint8) if value.element == "f8E5M2" else rounded
