"""Takes any library's tensors as arguments, and decides which library gets the results."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from . import _numpy
from ._errors import Error
from ._gpu_array import GpuArray
from ._types import DTYPES, Lent, TensorType, refused, shared_as, wrong_dtype

# DLPack's device types.
_CUDA, _ROCM = 2, 10


class Home(Protocol):
    """A library that allocates the results."""

    @property
    def stream(self) -> int: ...
    def allocate(self, dtype: str, shape: Sequence[int]) -> tuple[Any, Lent]: ...
    def finish(self, result: Any, place: Lent) -> Any: ...


@dataclass(frozen=True)
class OtherGpu:
    """The runtime allocates the results."""

    stream: int


def home_of(arguments: Sequence[Any], stream: int | None) -> Home | OtherGpu:
    """That of the first argument on a GPU; else PyTorch if any is its tensor; else NumPy."""
    if stream is not None and not (type(stream) is int and 0 <= stream < 2**64):
        raise Error(f"`stream` must be a stream's handle as an int, not {stream!r}", "usage")
    tensors = [each for each in arguments if _is_torch(each)]
    if on_gpu := [each for each in tensors if each.is_cuda]:
        if stream is not None:
            raise Error("for PyTorch's tensors, set the stream with torch.cuda.stream", "usage")
        return _torch_home(on_gpu[0])
    if others := [each for each in arguments if _gpu_type(each)]:
        return _other_home(others, stream)
    return _torch_home(tensors[0]) if tensors else _numpy.home_of(arguments)


def must_wait(arguments: Sequence[Any]) -> bool:
    """Whether an argument's library knows nothing of the stream that `home_of` picks by itself.

    It may then reuse the argument's memory as soon as the call returns.
    """
    others = [each for each in arguments if _gpu_type(each) and not isinstance(each, GpuArray)]
    if not others:
        return False
    return not all(map(_is_cupy, others)) or any(_is_torch(it) and it.is_cuda for it in arguments)


def lend(arguments: Sequence[Any], types: Sequence[TensorType], stream: int) -> list[Lent]:
    """Capsules of the arguments, ready for use on the stream."""
    lent = []
    for index, (given, wanted) in enumerate(zip(arguments, types, strict=True)):
        if isinstance(given, _numpy.KINDS):
            lent.append(_numpy.lend(index, given, wanted.dtype))
        elif _is_torch(given):
            from . import _pytorch

            lent.append(_pytorch.lend(index, given, shared_as(wanted.dtype)))
        else:
            lent.append((_lend_other(index, given, shared_as(wanted.dtype), stream), 0))
    return lent


def lend_results(
    out: Sequence[Any] | None, types: Sequence[TensorType], home: Home | OtherGpu
) -> dict[int, tuple[Any, Lent]]:
    """The tensors that the caller wants filled, with their capsules, by the results' numbers."""
    if out is None:
        return {}
    if not isinstance(out, list | tuple) or len(out) != len(types):
        raise Error(f"`out` must be a list of {len(types)}: a tensor or None a result", "usage")
    if isinstance(home, OtherGpu):
        raise Error("`out` needs the arguments to be tensors of NumPy or PyTorch", "usage")
    lent = {}
    for number, (given, wanted) in enumerate(zip(out, types, strict=True)):
        if given is None:
            continue
        if _is_torch(given):
            from . import _pytorch

            place = _pytorch.lend_result(given, shared_as(wanted.dtype), home)
        else:
            place = _numpy.lend_result(given, wanted.dtype)
        if place is None:
            kind = "a writable tensor of NumPy or PyTorch, on the host or beside the arguments"
            raise Error(f"out[{number}] must be {kind}, of {wanted.dtype}", "usage")
        lent[number] = given, place
    return lent


def _is_torch(given: object) -> bool:
    torch = sys.modules.get("torch")
    return isinstance(given, getattr(torch, "Tensor", ()))


def _is_cupy(given: object) -> bool:
    return isinstance(given, getattr(sys.modules.get("cupy"), "ndarray", ()))


def _torch_home(tensor: Any) -> Home:
    from . import _pytorch

    return _pytorch.home_on(tensor.device)


def _gpu_type(given: Any) -> int | None:
    """Of an array that is neither NumPy's nor PyTorch's."""
    if isinstance(given, _numpy.KINDS) or _is_torch(given):
        return None
    try:
        device_type = int(given.__dlpack_device__()[0])
    except Exception:
        # `lend` says what is wrong with it.
        return None
    return device_type if device_type in (_CUDA, _ROCM) else None


def _other_home(arrays: Sequence[Any], stream: int | None) -> OtherGpu:
    if stream is not None:
        return OtherGpu(stream)
    for each in filter(_is_cupy, arrays):
        return OtherGpu(sys.modules["cupy"].cuda.get_current_stream(each.device.id).ptr)
    return OtherGpu(0)


def _lend_other(index: int, given: Any, wanted: str, stream: int) -> object:
    if not hasattr(given, "__dlpack__"):
        fix = f'pass `numpy.asarray(value, "{wanted}")`'
        raise refused(index, f"is of type {type(given).__name__}, and not an array; {fix}")
    # Without a name that we know, the runtime's check of the type has to do.
    dtype = str(getattr(given, "dtype", "")).rpartition(".")[2]
    if dtype != wanted and dtype in DTYPES.values():
        raise wrong_dtype(index, dtype, wanted, "its library's `astype`")
    # DLPack numbers the default stream 1 for CUDA, and 0 for ROCm.
    streams = {_CUDA: {"stream": stream or 1}, _ROCM: {"stream": stream}}
    keywords = streams.get(_gpu_type(given) or 0, {})
    try:
        try:
            return given.__dlpack__(**keywords, max_version=(1, 0))
        except TypeError:
            return given.__dlpack__(**keywords)
    except Exception as error:
        raise refused(index, f"cannot be shared through DLPack: {error}") from error
