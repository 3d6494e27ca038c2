"""PyTorch tensors as arguments and results. Imported only once one is seen."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.utils.dlpack import to_dlpack

from ._errors import Error
from ._types import Lent, refused, shared_as, wrong_dtype


@dataclass(frozen=True)
class Home:
    """Results in PyTorch, whose allocator knows the stream that they are written on."""

    device: torch.device
    stream: int

    def allocate(self, dtype: str, shape: Sequence[int]) -> tuple[Tensor, Lent]:
        try:
            tensor = torch.empty(shape, dtype=getattr(torch, shared_as(dtype)), device=self.device)
        except torch.OutOfMemoryError as error:
            raise Error(str(error), "out_of_memory") from None
        return tensor, export(tensor)

    def finish(self, result: Tensor, place: Lent) -> Tensor:
        return result


def home_on(device: torch.device) -> Home:
    on_gpu = device.type == "cuda"
    return Home(device, torch.cuda.current_stream(device).cuda_stream if on_gpu else 0)


def is_capturing(device: torch.device) -> bool:
    """Whether work on its current stream goes into a CUDA graph."""
    if device.type != "cuda":
        return False
    with torch.cuda.device(device):
        return bool(torch.cuda.is_current_stream_capturing())


def lend(index: int, tensor: Tensor, wanted: str) -> Lent:
    if tensor.dtype != getattr(torch, wanted):
        raise wrong_dtype(index, tensor.dtype, wanted, f"`.to(torch.{wanted})`")
    if tensor.requires_grad and torch.is_grad_enabled():
        fix = "call under `torch.no_grad()`, or pass `.detach()`"
        raise refused(index, f"requires gradients, which tosac does not compute; {fix}")
    if problem := why_not_plain(tensor):
        raise refused(index, problem)
    try:
        return export(tensor)
    except (BufferError, RuntimeError) as error:
        raise refused(index, f"has no memory to share: {error}") from None


def lend_result(tensor: Tensor, wanted: str, home: object) -> Lent | None:
    """None unless a call can fill that very tensor, in the order of its stream."""
    is_beside = tensor.is_cpu or (isinstance(home, Home) and home.device == tensor.device)
    is_plain = not (why_not_plain(tensor) or tensor.is_neg() or tensor.requires_grad)
    if not (is_beside and is_plain and tensor.dtype == getattr(torch, wanted)):
        return None
    if not tensor.is_inference():
        # So that autograd notices, if it has saved the old values.
        torch.autograd.graph.increment_version(tensor)
    return export(tensor)


def why_not_plain(tensor: Tensor) -> str | None:
    if not (tensor.is_cpu or tensor.is_cuda):
        return f"is on the device {tensor.device}, and not on cpu or cuda"
    if tensor.layout != torch.strided or tensor.is_nested:
        return "is sparse or nested, and not dense"
    if type(tensor).__torch_dispatch__ is not Tensor.__torch_dispatch__:
        return f"is a {type(tensor).__name__}, whose values are not plain memory"
    return None


def export(tensor: Tensor) -> Lent:
    # DLPack would lose a negation that PyTorch has put off.
    return to_dlpack(tensor.resolve_neg() if tensor.is_neg() else tensor), 0
