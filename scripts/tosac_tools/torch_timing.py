"""Times calls of PyTorch as `tosac bench` times its own: back to back, with events between."""

import itertools
import statistics
import time
from collections.abc import Callable
from typing import Self

import torch

# About 50 ms, in which Python queues all the calls.
HEAD_START_CYCLES = 100_000_000


class HostEvent:
    """Stands in for a CUDA event in a rehearsal."""

    def record(self) -> None:
        self.seconds = time.perf_counter()

    def synchronize(self) -> None:
        """Work on the CPU is done by the time that its call returns."""

    def elapsed_time(self, later: Self) -> float:
        return (later.seconds - self.seconds) * 1e3


def set_precision(precision: str) -> None:
    """As tosac computes: TF32 only on request, and 16-bit products summed in f32."""
    matmul, cudnn = torch.backends.cuda.matmul, torch.backends.cudnn
    matmul.allow_tf32 = cudnn.allow_tf32 = precision == "tf32"
    matmul.allow_fp16_reduced_precision_reduction = False
    matmul.allow_bf16_reduced_precision_reduction = False
    # cuDNN may try all its convolutions and keep the fastest.
    cudnn.benchmark = True


def median_ms(
    call: Callable[[], object], on_gpu: bool, head_start: bool, warmup: int, runs: int
) -> float:
    events = [
        torch.cuda.Event(enable_timing=True) if on_gpu else HostEvent() for _ in range(runs + 1)
    ]
    if on_gpu and head_start:
        torch.cuda._sleep(HEAD_START_CYCLES)
    for _ in range(warmup):
        call()
    events[0].record()
    for event in events[1:]:
        call()
        event.record()
    events[-1].synchronize()
    return float(statistics.median(a.elapsed_time(b) for a, b in itertools.pairwise(events)))
