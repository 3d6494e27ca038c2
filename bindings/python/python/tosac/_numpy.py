"""NumPy arrays as arguments and results."""

import importlib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ._errors import Error
from ._types import Lent, refused, wrong_dtype

Array: TypeAlias = NDArray[Any]
KINDS = (np.ndarray, np.generic)

# The floats of ml_dtypes, which NumPy cannot export, with the codes that DLPack has for them here.
_CODES = {
    "bfloat16": 4,
    "float8_e4m3fn": 10,
    "float8_e5m2": 12,
    "float8_e8m0fnu": 14,
    "float4_e2m1fn": 1,
}


@dataclass(frozen=True)
class Home:
    """Results in NumPy. `bfloat16` is that of ml_dtypes, if an argument has it."""

    bfloat16: Any = None
    stream: int = 0

    def allocate(self, dtype: str, shape: Sequence[int]) -> tuple[Array, Lent]:
        try:
            array = np.empty(shape, np.uint16 if dtype == "bfloat16" else _dtype(dtype))
        except MemoryError as error:
            raise Error(str(error), "out_of_memory") from None
        return array, (_bits(array).__dlpack__(), _CODES.get(dtype, 0))

    def finish(self, result: Array, place: Lent) -> Array:
        if place[1] != _CODES["bfloat16"]:
            return result
        return _widen(result) if self.bfloat16 is None else result.view(self.bfloat16)


def home_of(arguments: Sequence[Any]) -> Home:
    dtypes = (each.dtype for each in arguments if isinstance(each, KINDS))
    return Home(next((dtype for dtype in dtypes if _is_bfloat16(dtype)), None))


def lend(index: int, given: Any, wanted: str) -> Lent:
    if isinstance(given, np.ma.MaskedArray) and np.any(given.mask):
        raise refused(index, "has masked values; fill them with `.filled(value)`")
    array = np.asarray(given)
    if not array.dtype.isnative:
        array = array.astype(array.dtype.newbyteorder("="))
    if wanted == "bfloat16":
        array = _bfloat16_bits(index, array)
    elif (array.dtype.name, wanted) == ("int4", "int8"):
        array = array.astype(wanted)
    elif array.dtype.name != wanted:
        name = f"ml_dtypes.{wanted}" if wanted in _CODES else f'"{wanted}"'
        raise wrong_dtype(index, array.dtype, wanted, f"`.astype({name})`")
    return _export(_bits(array)), _CODES.get(wanted, 0)


def lend_result(given: Any, wanted: str) -> Lent | None:
    """None unless a call can fill that very array."""
    if not (isinstance(given, np.ndarray) and given.flags.writeable and given.dtype.isnative):
        return None
    with suppress(BufferError):
        if given.dtype.name == wanted:
            return _bits(given).__dlpack__(), _CODES.get(wanted, 0)
    return None


def from_bytes(data: bytes, dtype: str, shape: Sequence[int]) -> Array:
    if dtype == "bfloat16":
        return _widen(np.frombuffer(data, np.uint16).reshape(shape))
    return np.frombuffer(data, _dtype(dtype)).reshape(shape).copy()


def _dtype(name: str) -> Any:
    if name not in _CODES:
        return name
    try:
        return getattr(importlib.import_module("ml_dtypes"), name)
    except (ImportError, AttributeError):
        fix = "`pip install 'ml_dtypes>=0.5'`"
        raise Error(f"a NumPy array of {name} needs {fix}", "unavailable") from None


def _bits(array: Array) -> Array:
    """A view that NumPy can export."""
    is_foreign = array.dtype.type.__name__ in _CODES
    return array.view(f"u{array.itemsize}") if is_foreign else array


def _export(array: Array) -> object:
    if array.flags.writeable:
        with suppress(BufferError):
            return array.__dlpack__()
    # DLPack has no strides that are not whole elements, and before 1.0 no read-only arrays.
    try:
        return array.__dlpack__(max_version=(1, 0))
    except (BufferError, TypeError):
        return array.copy().__dlpack__()


def _is_bfloat16(dtype: "np.dtype[Any]") -> bool:
    return dtype.type.__name__ == "bfloat16"


def _bfloat16_bits(index: int, array: Array) -> Array:
    """float32 stands in for the type that NumPy lacks, where that changes no value."""
    fix = "`.astype(ml_dtypes.bfloat16)`"
    if _is_bfloat16(array.dtype):
        return array.view(np.uint16)
    if array.dtype != np.float32:
        raise wrong_dtype(index, array.dtype, "bfloat16", fix)
    bits = array.view(np.uint32)
    if (bits & np.uint32(0xFFFF)).any():
        raise wrong_dtype(index, "float32 with values that would be rounded", "bfloat16", fix)
    return np.asarray(bits >> np.uint32(16), np.uint16)


def _widen(bits: Array) -> Array:
    wide = bits.astype(np.uint32)
    wide <<= np.uint32(16)
    return wide.view(np.float32)
