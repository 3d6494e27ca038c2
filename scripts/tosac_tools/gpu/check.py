"""Looks at the machine, and puts the pieces of the chosen parts in order."""

import os
import signal
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import torch

from ..cases import find_cases
from ..python_package import make_importable
from . import models, results, toolkit
from .comparisons import contests
from .graphs import graphs
from .host_function import host_function
from .pieces import Limits, Piece, run_pieces
from .profiler import profiler
from .python import python
from .report import CHECKED, TIMED, WITH_TOOLS, Finding, Report
from .sanitizer import sanitizer
from .visit import Options, Subject, Visit
from .workloads import COMPILED, OF_PART

# The reference of attention, in float64, takes about this much of the GPU's memory.
BYTES_OF_A_SHARER = 8 << 30
# sim is slow, and a machine that rehearses may be busy.
REHEARSAL_PATIENCE = 10


def describe_gpu() -> Iterator[Finding]:
    if torch.cuda.is_available():
        gpu = torch.cuda.get_device_properties(0)
        yield {"gpu": gpu.name, "gpu_bytes": gpu.total_memory, "l2_bytes": gpu.L2_cache_size}
    else:
        yield {"gpu_bytes": 0}


def look_around(visit: Visit) -> list[Piece]:
    options = visit.options

    def find_arch() -> Iterator[Finding]:
        yield {"arch": toolkit.first_run(visit.scratch, options.device)["arch"]}

    pieces = [Piece("machine", "tosac's first run", find_arch, seconds=30)]
    if not options.rehearsal:
        pieces.append(Piece("machine", "PyTorch's GPU", describe_gpu, seconds=60))
    if "vulkan" in options.parts:
        work = partial(toolkit.find_vulkan, visit.scratch, options.rehearsal)
        pieces.append(Piece("vulkan", "finding a device", work, seconds=20))
    return pieces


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
    }
    checks = [piece for part in CHECKED if part in chosen for piece in planners[part](visit)]
    timed = [each for part in TIMED if part in chosen for each in contests(visit, part)]
    checks += [piece for each in timed for piece in each.checks.values()]
    timings = [each.timing for each in timed]
    rest = [piece for part in WITH_TOOLS if part in chosen for piece in planners[part](visit)]
    # These take longest, and all timings would wait for them.
    slow = [each.checks[COMPILED] for each in timed if COMPILED in each.checks]
    return [*slow, *checks, *timings, *rest]


def run(options: Options, start: float) -> int:
    """`start` is by `time.monotonic`."""
    for folder in options.folders:
        if not find_cases(folder):
            sys.exit(f"{folder} holds no case: no model.mlir is under it")
    # So that the pieces are ended, and the scratch folder goes.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(128 + signal.SIGTERM))
    cores, deadline = len(os.sched_getaffinity(0)), start + 60 * options.minutes
    patience = REHEARSAL_PATIENCE if options.rehearsal else 1
    setting = {"device": options.device, "gpu": None, "pytorch": str(torch.__version__)}
    report = Report(options.report, setting)
    make_importable()
    with tempfile.TemporaryDirectory(prefix="gpu-check-", ignore_cleanup_errors=True) as scratch:
        visit = Visit(options, report, Path(scratch))
        run_pieces(look_around(visit), Limits(deadline, cores, cores, patience), report)
        gpu_bytes = report.setting.get("gpu_bytes")
        if gpu_bytes == 0:
            sys.exit("PyTorch finds no CUDA GPU. To rehearse without one, add `--device sim`.")
        title = (
            "A rehearsal on sim, which reports no times" if options.rehearsal else setting["gpu"]
        )
        title = f"{title}; {report.setting.get('arch')}; PyTorch {torch.__version__}"
        print(title)
        pieces = plan(visit)
        if not pieces and not report.cases:
            sys.exit(f"nothing in those parts has '{options.match}' in its name")
        sharers = max(1, gpu_bytes // BYTES_OF_A_SHARER) if gpu_bytes else cores
        run_pieces(pieces, Limits(deadline, cores, sharers, patience), report)

    report.finished = True
    report.add("machine", {"seconds": round(time.monotonic() - start)})
    print(
        f"\n{title}; {report.setting['seconds']} s\n\n{report.markdown()}; wrote {options.report}"
    )
    return 1 if report.failures() else 0
