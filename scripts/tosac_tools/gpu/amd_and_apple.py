"""The parts for HIP and Metal. NumPy is the reference, and `tosac bench` times with no peer."""

import math
import sys
from collections.abc import Callable, Iterator

import numpy as np

from .. import workloads
from ..program import Array, Word, bench
from . import instructions as has
from . import probes, results
from .instructions import require
from .pieces import Piece
from .probes import Probe
from .report import Comparison, Finding, Outcome, Time, Work
from .visit import Subject, Visit

# A laptop's GPU shares little memory with its CPU.
SHARERS = 4


def matmuls(small: bool) -> Iterator[tuple[Probe, Work]]:
    n = 128 if small else 4096
    for element, needs in (("f16", [has.MMA_F16]), ("bf16", [has.MMA_BF16]), ("f32", [])):
        yield probes.matmul(element, element, (n, n, n), needs), (2 * n**3 / 1e12, "TFLOP/s")


def attentions(small: bool) -> Iterator[tuple[Probe, Work]]:
    heads, positions = (1, 128) if small else (16, 4096)
    for width, causal in ((64, False), (128, True)):
        flops = (2 if causal else 4) * heads * positions**2 * width
        probe = probes.attention("f16", width, causal, (heads, positions, positions))
        yield probe, (flops / 1e12, "TFLOP/s")


def bandwidth(small: bool) -> Iterator[tuple[Probe, Work]]:
    """At full size each reads 256 MiB, and writes as much."""
    rows, columns = shape = (24, 256) if small else (32768, 2048)
    programs: list[tuple[str, str, Callable[..., Array]]] = [
        ("softmax", workloads.softmax(*shape), probes.softmax),
        ("transpose", workloads.transpose(*shape), np.transpose),
    ]
    for name, text, reference in programs:
        probe = Probe(f"{name} {rows}x{columns}", text, [shape], "f32", reference, [])
        yield probe, (2 * 4 * math.prod(shape) / 1e9, "GB/s")


OF_PART = {"matmul": matmuls, "attention": attentions, "bandwidth": bandwidth}


def timing(visit: Visit, part: str, subject: Subject, work: Work) -> Piece:
    build, case, rehearsal = visit.build(part, subject), subject.case, visit.options.rehearsal

    def time() -> Iterator[Finding]:
        flags: list[Word] = ["--device", visit.options.device, "--tolerance", str(case.tolerance)]
        flags += ["--expect", case.expected[0]]
        flags += ["--warmup=0", "--runs=1"] if rehearsal else ["--warmup=5", "--runs=20"]
        median = bench(build.bundle, case.inputs, *flags)["median_ms"]
        yield Outcome(subject.name, "passed", require(build.bundle, subject.needs))
        # A rehearsal's times say nothing about a GPU.
        yield Comparison(
            subject.name, None, work, [Time("tosac", None if rehearsal else median)], []
        )

    return Piece(part, subject.name, time, "alone", 90, [build.piece])


def timings(visit: Visit) -> list[Piece]:
    pieces: list[Piece] = []
    makers: list[Piece] = []
    for part in filter(visit.options.parts.__contains__, OF_PART):
        for probe, work in OF_PART[part](visit.options.small):
            if visit.wants(probe.name):
                subject = probe.subject(visit, part)
                # One at a time, since a reference in float64 takes gigabytes.
                (maker,) = subject.makers
                maker.after, maker.seconds = makers[-1:], 120
                makers.append(maker)
                pieces.append(timing(visit, part, subject, work))
    return pieces


def look_around(visit: Visit) -> list[Piece]:
    return []


def sharers(visit: Visit) -> int | None:
    options = visit.options
    if "arch" not in visit.report.setting:
        (_, failure), *_ = visit.report.with_status("failed")
        advice = f"\nTo rehearse without a GPU, give `--device sim --target {options.target}`."
        why = f"tosac cannot run on {options.device}: {failure.detail}"
        sys.exit(why if options.rehearsal else why + advice)
    return None if options.rehearsal else SHARERS


def plan(visit: Visit) -> list[Piece]:
    planners = {"kernels": results.kernels, "cases": results.cases}
    chosen = (planner for part, planner in planners.items() if part in visit.options.parts)
    return [*(piece for planner in chosen for piece in planner(visit)), *timings(visit)]
