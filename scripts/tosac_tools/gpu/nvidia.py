"""The parts for an NVIDIA GPU, where PyTorch is the reference and the peer."""

import sys
from collections.abc import Callable, Iterator
from functools import partial

import torch

from ..python_package import make_importable
from . import models, results, toolkit
from .comparisons import contests
from .decoding import decoding
from .graphs import graphs
from .host_function import host_function
from .pieces import Piece
from .profiler import profiler
from .python import python
from .report import CHECKED, LONG, TIMED, WITH_TOOLS, Finding
from .sanitizer import sanitizer
from .visit import Subject, Visit
from .workloads import COMPILED, OF_PART

# The reference of attention, in float64, takes about this much of the GPU's memory.
BYTES_OF_A_SHARER = 8 << 30


def describe_gpu() -> Iterator[Finding]:
    if torch.cuda.is_available():
        gpu = torch.cuda.get_device_properties(0)
        yield {"gpu_bytes": gpu.total_memory, "l2_bytes": gpu.L2_cache_size}
    else:
        yield {"gpu_bytes": 0}


def look_around(visit: Visit) -> list[Piece]:
    options, pieces = visit.options, []
    make_importable()
    visit.report.add("machine", {"pytorch": str(torch.__version__)})
    if not options.rehearsal:
        pieces.append(Piece("machine", "PyTorch's GPU", describe_gpu, seconds=60))
    if "vulkan" in options.parts:
        work = partial(toolkit.find_vulkan, visit.scratch, options.rehearsal)
        pieces.append(Piece("vulkan", "finding a device", work, seconds=20))
    return pieces


def sharers(visit: Visit) -> int | None:
    gpu_bytes = visit.report.setting.get("gpu_bytes")
    if gpu_bytes == 0:
        sys.exit("PyTorch finds no CUDA GPU. To rehearse without one, add `--device sim`.")
    return max(1, gpu_bytes // BYTES_OF_A_SHARER) if gpu_bytes else None


def plan(visit: Visit) -> list[Piece]:
    """Checks share the GPU, and then each timing has it alone."""
    chosen = visit.options.parts

    def whole(part: str) -> list[Subject]:
        return [models.subject(visit, part, name) for name in models.names(visit)]

    def ncu(visit: Visit) -> list[Piece]:
        parts = [part for part in TIMED if part != "models"]
        others = [each.subject for part in parts for each in OF_PART[part](visit)]
        return profiler(visit, whole("ncu"), others, timings)

    planners: dict[str, Callable[[Visit], list[Piece]]] = {
        "kernels": results.kernels,
        "hopper": results.hopper,
        "pretrained": models.pretrained,
        "graphs": lambda visit: graphs(visit, whole("graphs")),
        "cases": results.cases,
        "python": python,
        "sanitizer": sanitizer,
        "host": host_function,
        "ncu": ncu,
        "vulkan": results.vulkan,
        "source": results.source,
        "decoding": decoding,
    }
    checks = [piece for part in CHECKED if part in chosen for piece in planners[part](visit)]
    timed = [each for part in TIMED if part in chosen for each in contests(visit, part)]
    checks += [piece for each in timed for piece in each.checks.values()]
    timings = [each.timing for each in timed]
    rest = [
        piece for part in (*WITH_TOOLS, *LONG) if part in chosen for piece in planners[part](visit)
    ]
    # These take longest, and all timings would wait for them.
    slow = [each.checks[COMPILED] for each in timed if COMPILED in each.checks]
    return [*slow, *checks, *timings, *rest]
