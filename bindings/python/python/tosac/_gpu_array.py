"""A result that stays on the GPU, for any library to take through DLPack."""

from typing import Any

from . import _native
from ._types import DTYPES

_NO_WAITING = -1


class GpuArray:
    """A dense array in GPU memory. Pass it to a library's `from_dlpack`, or to another program.

    Only a call of a `Program` makes one.
    """

    def __init__(self, tensor: _native.GpuTensor) -> None:
        self._tensor = tensor

    @property
    def dtype(self) -> str:
        """A name such as "float32"."""
        return DTYPES[self._tensor.type[0]]

    @property
    def shape(self) -> tuple[int, ...]:
        """The size of each dimension."""
        return tuple(self._tensor.type[1])

    def numpy(self) -> Any:
        """Waits for the values, and copies them to the host. bfloat16 becomes float32."""
        from ._numpy import from_bytes

        return from_bytes(self._tensor.download(), self.dtype, self.shape)

    def __dlpack_device__(self) -> tuple[int, int]:
        return self._tensor.device

    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> object:
        if copy or dl_device not in (None, self._tensor.device):
            raise BufferError("a GpuArray is only shared; `.numpy()` copies it to the host")
        return self._tensor.export(None if stream == _NO_WAITING else stream or 0)

    def __repr__(self) -> str:
        return f"<tosac.GpuArray {self.dtype}{list(self.shape)} on GPU {self._tensor.device[1]}>"
