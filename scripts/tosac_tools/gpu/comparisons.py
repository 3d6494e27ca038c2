"""Checks each way to run a workload against PyTorch in float64, and times those that are right.

Each check is a piece, so that a way that hangs or faults is not there when the others are timed. It
also leaves the driver's and torch.compile's work in their caches, while the GPU is still shared.
"""

import json
import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from ..program import Array, Word, bench, tosac
from .clocks import EventClock
from .graphs import load
from .instructions import require
from .pieces import CheckError, Piece
from .report import Comparison, Finding, Outcome, Time
from .results import compare
from .timing import Side, interleave
from .visit import PORTABLE, Build, Subject, Visit
from .workloads import COPY, OF_PART, Results, Workload

# A peer's check only shows that it computes the same function; how it rounds is its own affair.
PEER_ALLOWANCE = 4
# tosac and torch.compile replay their graphs by the third call, and that is what has to be right.
CALLS_BEFORE_CHECK = 3
COMMAND_LINE = "tosac bench"


@dataclass(frozen=True)
class Variant:
    """A way to run tosac, and a column of the tables."""

    name: str
    subject: Subject
    graphs: bool = True
    pdl: bool = True
    tuning: Path | None = None


def set_precision(precision: str) -> None:
    """As tosac computes: TF32 only on request, and 16-bit products summed in f32."""
    matmul, cudnn = torch.backends.cuda.matmul, torch.backends.cudnn
    matmul.allow_tf32 = cudnn.allow_tf32 = precision == "tf32"
    matmul.allow_fp16_reduced_precision_reduction = False
    matmul.allow_bf16_reduced_precision_reduction = False
    # cuDNN may try all its convolutions and keep the fastest.
    cudnn.benchmark = True


def to_numpy(results: Results) -> list[Array]:
    """NumPy has no bf16."""
    tensors = results if isinstance(results, tuple) else (results,)
    wide = (x.float() if x.dtype == torch.bfloat16 else x for x in tensors)
    return [x.contiguous().cpu().numpy() for x in wide]


class Contest:
    """The pieces of one workload."""

    def __init__(self, visit: Visit, part: str, workload: Workload) -> None:
        self.visit, self.part, self.workload = visit, part, workload
        self.name, self.device = workload.subject.name, visit.options.device
        self.on_gpu, self.is_model = not visit.options.rehearsal, part == "models"
        self.place = "cuda" if self.on_gpu else "cpu"

        self.variants = [Variant("tosac", workload.subject)]
        if workload.uses_wgmma and visit.is_hopper:
            name, flags = f"{self.name}, {PORTABLE[1]}", (*workload.subject.flags, *PORTABLE)
            self.variants.append(
                Variant(PORTABLE[1], replace(workload.subject, name=name, flags=flags))
            )
        if visit.options.tune:
            self.variants += [self.tuned(each) for each in self.variants]
        if self.is_model:
            self.variants.append(Variant("TOSAC_GRAPHS=0", workload.subject, graphs=False))
        if self.is_model and visit.is_hopper:
            self.variants.append(Variant("TOSAC_PDL=0", workload.subject, pdl=False))

        self.builds: dict[str, Build] = {}
        self.checks: dict[str, Piece] = {}
        for peer in reversed(workload.peers):
            # Nothing can be wrong with a copy.
            if peer != COPY:
                name, work = f"{self.name}: {peer}", partial(self.check_peer, peer)
                seconds, makers = 150 if self.is_model else 45, workload.subject.makers
                self.checks[peer] = Piece(part, name, work, seconds=seconds, needs=makers)
        for variant in self.variants:
            build = self.builds[variant.name] = visit.build(part, variant.subject)
            name, work = f"{self.name}: {variant.name}", partial(self.check_variant, variant)
            self.checks[variant.name] = Piece(
                part, name, work, seconds=variant.subject.seconds, needs=[build.piece]
            )
        seconds, after = 75 if self.is_model else 30, [*self.checks.values()]
        self.timing = Piece(
            part,
            f"{self.name}: timing",
            self.time,
            "alone",
            seconds,
            workload.subject.makers,
            after,
        )

    def tuned(self, variant: Variant) -> Variant:
        subject, file = variant.subject, self.visit.new_path("tuning")
        flags = self.visit.full_flags(subject.flags)
        command: list[Word] = [
            "tune",
            subject.case.model,
            *flags,
            "--device",
            self.device,
            "-o",
            file,
        ]

        def tune() -> Sequence[Finding]:
            tosac(*command)
            return ()

        name = f"{subject.name}, tuned"
        tuner = Piece(self.part, name, tune, "alone", 300, subject.makers)
        # The fastest schedule may be one with other instructions.
        flags = (*flags, "--tuning", str(file))
        subject = replace(subject, name=name, flags=flags, needs={}, makers=[tuner])
        return Variant(f"{variant.name} tuned", subject, tuning=file)

    def inputs(self) -> Sequence[Tensor]:
        torch.set_grad_enabled(False)
        set_precision(self.workload.precision)
        return self.workload.inputs(self.place)

    def call_of(self, variant: Variant, inputs: Sequence[Tensor]) -> Callable[[], Results]:
        os.environ["TOSAC_PDL"] = str(int(variant.pdl))
        call = partial(load(self.builds[variant.name].bundle, self.device, variant.graphs), *inputs)
        call()
        del os.environ["TOSAC_GRAPHS"], os.environ["TOSAC_PDL"]
        return call

    def check(self, call: Callable[[], Results], inputs: Sequence[Tensor], allowance: int) -> None:
        for _ in range(CALLS_BEFORE_CHECK if self.on_gpu else 0):
            call()
        # First, or a result could get the memory in which the reference had been.
        got = to_numpy(call())
        want = to_numpy(self.workload.reference(*inputs))
        if not all(np.isfinite(each).all() for each in want):
            raise CheckError("the reference is not finite")
        compare(got, want, allowance * self.workload.tolerance)

    def check_peer(self, peer: str) -> Iterator[Outcome]:
        inputs = self.inputs()
        self.check(self.workload.peers[peer](*inputs), inputs, PEER_ALLOWANCE)
        yield Outcome(self.checks[peer].name, "passed")

    def check_variant(self, variant: Variant) -> Iterator[Outcome]:
        inputs = self.inputs()
        self.check(self.call_of(variant, inputs), inputs, 1)
        found = require(self.builds[variant.name].bundle, variant.subject.needs)
        yield Outcome(self.checks[variant.name].name, "passed", found)

    def is_right(self, name: str) -> bool:
        return name == COPY or bool(self.checks[name].passed)

    def time(self) -> Iterator[Comparison]:
        """Times the very bundles whose results were checked, on the same inputs."""
        inputs, workload = self.inputs(), self.workload
        peers = {name: make for name, make in workload.peers.items() if self.is_right(name)}
        sides = [Side(name, make(*inputs)) for name, make in peers.items()]
        right = [each for each in self.variants if self.is_right(each.name)]
        sides += [Side(each.name, self.call_of(each, inputs)) for each in right]
        clock = EventClock(self.place, head_start=not self.is_model)
        rounds, runs = (5, 20) if self.on_gpu else (1, 1)
        times = interleave(sides, clock, rounds, runs) if sides else []
        # A rehearsal's times say nothing about a GPU, so they end here.
        found = {each.name: each for each in times if self.on_gpu}
        ours = []
        for variant in self.variants:
            file = variant.tuning if variant in right else None
            tuning = json.loads(file.read_text()) if file else None
            ours.append(replace(found.get(variant.name, Time(variant.name)), tuning=tuning))
        theirs = [found.get(name, Time(name)) for name in workload.peers]
        row = Comparison(self.name, workload.goal, workload.work, ours, theirs)
        yield row
        if self.is_model and self.builds["tosac"].piece.passed:
            yield replace(row, tosac=[*ours, self.time_command()])

    def time_command(self) -> Time:
        """With no Python, and so with every launch in the graph. It checks its own results."""
        case, bundle = self.workload.subject.case, self.builds["tosac"].bundle
        flags: list[Word] = ["--device", self.device, "--tolerance", str(case.tolerance)]
        flags += [word for path in case.expected for word in ("--expect", path)]
        flags += [] if self.on_gpu else ["--warmup=0", "--runs=1"]
        warm, cold = (bench(bundle, case.inputs, *flags, *more) for more in ([], ["--cold-l2"]))
        if not self.on_gpu:
            return Time(COMMAND_LINE)
        return Time(COMMAND_LINE, warm["median_ms"], cold["median_ms"])


def contests(visit: Visit, part: str) -> list[Contest]:
    wanted = (each for each in OF_PART[part](visit) if visit.wants(each.subject.name))
    return [Contest(visit, part, each) for each in wanted]
