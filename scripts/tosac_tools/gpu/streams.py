"""Checks the Python package on PyTorch's CUDA tensors and streams.

A check raises if it fails, and returns why if it cannot run. A rehearsal has CPU tensors.
"""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn

import tosac

from .visit import NEEDS_GPU

PROGRAM = """
func.func @main(%x: tensor<?x?xf32>, %y: tensor<?x?xf32>) -> tensor<?x?xf32> {
  %z = tosa.sub %x, %y : (tensor<?x?xf32>, tensor<?x?xf32>) -> tensor<?x?xf32>
  return %z : tensor<?x?xf32>
}"""
# About half a second of a GPU's clock.
DELAY_CYCLES = 10**9


class Bench:
    def __init__(self, device: str) -> None:
        self.on_gpu = device == "cuda"
        self.name, self.place = device, "cuda" if self.on_gpu else "cpu"
        self.program = tosac.compile(PROGRAM, device=device)
        self.x, self.y = (torch.randn(64, 64, device=self.place) for _ in range(2))
        # The first call allocates, which may wait.
        self.expect(self.x, self.y)

    def expect(self, x: Tensor, y: Tensor) -> None:
        same(self.program(x, y)[0], x - y)

    @contextmanager
    def on_delayed_stream(self) -> Iterator[Any]:
        """What runs on any other stream overtakes the work that is queued here."""
        if not self.on_gpu:
            yield None
            return
        stream = torch.cuda.Stream()
        torch.cuda.synchronize()
        with torch.cuda.stream(stream):
            # Later tensors reuse this memory, and so need not wait for the driver to allocate.
            torch.empty(2**18, device="cuda").neg_().sub_(self.x[0, 0])
            torch.cuda._sleep(DELAY_CYCLES)
            yield stream
        torch.cuda.synchronize()


class Foreign:
    """Hides that a tensor is PyTorch's."""

    def __init__(self, tensor: Tensor) -> None:
        self.__dlpack__, self.__dlpack_device__ = tensor.__dlpack__, tensor.__dlpack_device__


def same(got: Tensor, want: Tensor) -> None:
    torch.testing.assert_close(got, want, rtol=0, atol=0)


def strided_and_misaligned(bench: Bench) -> None:
    x, y = bench.x, bench.y
    bench.expect(x.T, y)
    bench.expect(x[::2, 1::3], y[1::2, 2::3])
    bench.expect(x[0].expand(64, 64), y)
    bench.expect(x.view(-1)[1:65].view(8, 8), y.view(-1)[3:67].view(8, 8))


def current_stream(bench: Bench) -> None:
    want = -bench.x - bench.y
    with bench.on_delayed_stream() as stream:
        (result,) = bench.program(bench.x.neg_(), bench.y)
        assert not (stream and stream.query()), "the call waited for the GPU"
        bench.x.zero_()
        seen = result.clone()
    same(seen, want)


def stream_of_each_thread(bench: Bench) -> None:
    def work(number: int) -> None:
        with bench.on_delayed_stream():
            bench.expect(bench.x + number, bench.y)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))


def other_library(bench: Bench) -> None:
    want = -bench.x - bench.y
    with bench.on_delayed_stream() as stream:
        arguments = Foreign(bench.x.neg_()), Foreign(bench.y)
        (result,) = bench.program(*arguments, stream=stream and stream.cuda_stream)
        with torch.cuda.stream(torch.cuda.Stream() if stream else None):
            same(torch.from_dlpack(result), want)


def graph_capture(bench: Bench) -> str | None:
    if not bench.on_gpu:
        return NEEDS_GPU
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        (result,) = bench.program(bench.x, bench.y)
    bench.x.neg_()
    graph.replay()
    same(result, bench.x - bench.y)
    return None


def wrong_device(bench: Bench) -> None:
    elsewhere = bench.y if bench.on_gpu else bench.y.to("meta")
    try:
        tosac.compile(PROGRAM, device="sim")(bench.x.cpu(), elsewhere)
    except tosac.Error as error:
        assert "input 1" in str(error), error
    else:
        raise AssertionError(f"sim took a tensor on {elsewhere.device}")


def torch_compile(bench: Bench) -> None:
    convolution = nn.Sequential(nn.Conv2d(3, 8, 3), nn.BatchNorm2d(8), nn.ReLU(), nn.Flatten(2))
    block = nn.TransformerEncoderLayer(64, 2, 64)
    model = nn.Sequential(convolution, block).eval()
    image = torch.randn(2, 3, 10, 10)
    with torch.no_grad():
        want = model(image)
        model, image = model.to(bench.place), image.to(bench.place)
        for freeze in (False, True):
            options = {"strict": True, "freeze": freeze, "device": bench.name}
            compiled = torch.compile(model, backend="tosac", options=options)
            given = -image
            compiled(given)
            with bench.on_delayed_stream():
                result = compiled(given.neg_())
            torch.testing.assert_close(result, want.to(bench.place), rtol=1e-4, atol=1e-4)


def checks() -> dict[str, Callable[[Bench], str | None]]:
    layouts = (strided_and_misaligned, wrong_device, other_library)
    streams = (current_stream, stream_of_each_thread, graph_capture)
    return {check.__name__: check for check in (*layouts, *streams, torch_compile)}
