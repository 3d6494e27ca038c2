"""Times calls on PyTorch's current stream, with events."""

import itertools
import time
from collections.abc import Callable
from typing import Self

import torch

# About 5 ms, in which Python queues a turn's calls.
HEAD_START_CYCLES = 10_000_000
MOST_HEAD_START_CYCLES = 16 * HEAD_START_CYCLES
# They fill the L2 after another side's turn.
UNTIMED_CALLS = 2


class HostEvent:
    """Stands in for a CUDA event in a rehearsal."""

    def record(self) -> None:
        self.seconds = time.perf_counter()

    def synchronize(self) -> None:
        """Work on the CPU is done by the time that its call returns."""

    def elapsed_time(self, later: Self) -> float:
        return (later.seconds - self.seconds) * 1e3


class EventClock:
    """With `head_start`, the GPU waits until the calls are queued, to leave out Python's time."""

    def __init__(self, device: str, head_start: bool) -> None:
        self.on_gpu = device == "cuda"
        self.cycles = HEAD_START_CYCLES if head_start and self.on_gpu else 0
        l2_bytes = torch.cuda.get_device_properties(0).L2_cache_size if self.on_gpu else 1024
        # Four times the L2. It is read, since lines that were written would cost the next call.
        self.evictor = torch.ones(l2_bytes, dtype=torch.float32, device=device)

    def event(self) -> HostEvent:
        event: HostEvent = torch.cuda.Event(enable_timing=True) if self.on_gpu else HostEvent()
        return event

    def __call__(self, call: Callable[[], object], runs: int, cold: bool) -> list[float]:
        if cold:
            pairs = [(self.event(), self.event()) for _ in range(runs)]
        else:
            # One event ends a call and starts the next, as in `tosac bench`.
            pairs = list(itertools.pairwise(self.event() for _ in range(runs + 1)))
        woken = None
        if self.cycles:
            torch.cuda._sleep(self.cycles)
            woken = torch.cuda.Event()
            woken.record()
        for _ in range(UNTIMED_CALLS):
            call()
        for number, (start, end) in enumerate(pairs):
            if cold:
                self.evictor.sum()
            if cold or number == 0:
                start.record()
            call()
            end.record()
        was_overtaken = woken is not None and woken.query()
        pairs[-1][1].synchronize()
        if was_overtaken and self.cycles < MOST_HEAD_START_CYCLES:
            self.cycles *= 2
            return self(call, runs, cold)
        return [start.elapsed_time(end) for start, end in pairs]
