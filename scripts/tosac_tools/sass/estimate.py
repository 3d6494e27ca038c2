"""Estimates the time of a call on an H100 SXM. Nothing here is a measurement."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

from .counts import PROCESSORS, Counts, Work
from .instructions import operations


@dataclass(frozen=True)
class Chip:
    """An H100 SXM. Rates are for one SM and one cycle, unless they say otherwise.

    The latency and the overlap are fitted to PyTorch's timings of Triton's matmuls on an H100
    (github.com/AlnisM/autoheuristic-datasets). On held-out shapes, with that timer's floor of 5 us
    for a launch, the median error is 13%, and one in ten is off by 39% or more. For Triton's
    attention it is a quarter to a third faster than published figures, and nothing else was
    checked. Unequal blocks, as under a causal mask, are taken to balance.
    """

    megahertz: float = 1755
    wgmma_operations: float = 4096
    mma_operations: float = 4096 * 0.62
    shared_bytes: float = 128
    cache_bytes: float = 64
    memory_bytes_per_us: float = 3.0e6
    latency_cycles: float = 1500
    launch_us: float = 2.0
    # Bounds are combined as a norm of this order; infinity would be perfect overlap.
    overlap: float = 2.4


@dataclass(frozen=True)
class Estimate:
    microseconds: float
    bound: str
    bounds: dict[str, float]


def estimate(counts: Counts, work: Work, chip: Chip) -> Estimate:
    block = defaultdict(float, counts.per_block)
    turns = math.ceil(counts.blocks / PROCESSORS)
    waves = max(turns / counts.resident_blocks, 1)
    tensor = block["mma_ops"] / chip.mma_operations + block["wgmma_ops"] / chip.wgmma_operations
    cycles = {
        "tensor": turns * tensor,
        "issue": max(turns * block["all"] / 4, turns * 2 * block["mufu"], waves * block["stalls"]),
        "shared": turns * block["shared_bytes"] / chip.shared_bytes,
    }
    bounds = {name: value / chip.megahertz for name, value in cycles.items()}
    memory = {
        "DRAM": work.bytes / chip.memory_bytes_per_us,
        "latency": waves * block["trips"] * chip.latency_cycles / chip.megahertz,
        "L2": turns * block["loaded"] / chip.cache_bytes / chip.megahertz,
    }
    busy = sum(it**chip.overlap for it in [*bounds.values(), max(memory.values())])
    bounds |= memory
    time = busy ** (1 / chip.overlap) + counts.launches * chip.launch_us
    return Estimate(time, max(bounds, key=bounds.__getitem__), bounds)


def estimate_call(kernels: Sequence[Counts], work: Work, chip: Chip) -> tuple[Counts, Estimate]:
    """The launch and resources in the counts are those of the kernel that does most."""

    def weight(counts: Counts) -> tuple[float, float]:
        sums = defaultdict(float, counts.per_block)
        return operations(sums) * counts.blocks * bool(work.operations), sums["all"] * counts.blocks

    main = max(kernels, key=weight)
    guess = estimate(main, work, chip)
    # Beside a product, other kernels are taken to cost only their launches.
    for other in [it for it in kernels if it is not main and not work.operations]:
        both = {name: value + other.per_unit[name] for name, value in main.per_unit.items()}
        guess_for_other = estimate(replace(other, launches=0), replace(work, bytes=0), chip)
        guess = replace(guess, microseconds=guess.microseconds + guess_for_other.microseconds)
        main = replace(main, per_unit=both, loaded_bytes=main.loaded_bytes + other.loaded_bytes)
    return main, guess
