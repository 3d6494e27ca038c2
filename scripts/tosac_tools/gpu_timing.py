"""Checks each way to run a workload against PyTorch in float64, and then times it."""

import json
import os
import tempfile
import time
import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from .cases import difference
from .gpu_report import Comparison, Outcome, Report
from .gpu_workloads import Peer, Results, Workload
from .program import Array, TosacError, Word, bench, run_files, tosac
from .torch_timing import median_ms, set_precision

# So that one hung kernel does not use up the time of all the others.
COMMAND_SECONDS = 120
# A peer's check only shows that it computes the same function; how it rounds is its own affair.
PEER_ALLOWANCE = 4
# torch.compile replays its graph from the third call on, and that is what has to be right.
CALLS_BEFORE_CHECK = 3


@dataclass(frozen=True)
class Budget:
    """The device, and the time that the run has on it."""

    device: str
    deadline: float

    @property
    def on_gpu(self) -> bool:
        return self.device == "cuda"

    @property
    def calls(self) -> tuple[int, int]:
        """Untimed and timed."""
        return (10, 100) if self.on_gpu else (1, 2)

    def seconds(self, most: float = COMMAND_SECONDS) -> float:
        """For one command. Raises TimeoutError."""
        left = self.deadline - time.monotonic()
        if left <= 0:
            raise TimeoutError("no time left")
        return min(left, most)

    def passed(self, name: str, ms: float, tuning: object = None) -> Outcome:
        """A rehearsal's times say nothing about a GPU, so they end here."""
        return Outcome(name, "passed", ms=ms if self.on_gpu else None, tuning=tuning)


@dataclass(frozen=True)
class Variant:
    """A way to run tosac, and a column of the tables."""

    name: str
    flags: tuple[str, ...] = ()
    tuned: bool = False
    graphs: bool = True

    def lacking(self, precision: str) -> str | None:
        """What it needs that this build of tosac does not have."""
        if precision != "full" and "--precision" not in tosac("compile", "--help"):
            return "--precision"
        if self.tuned and "--tuning" not in tosac("compile", "--help"):
            return "tune"
        return None


@contextmanager
def graphs_allowed(allowed: bool) -> Iterator[None]:
    if not allowed:
        os.environ["TOSAC_GRAPHS"] = "0"
    try:
        yield
    finally:
        os.environ.pop("TOSAC_GRAPHS", None)


def to_numpy(results: Results) -> list[Array]:
    """bf16 travels as float32, as `tosac run` expects."""
    tensors = results if isinstance(results, tuple) else (results,)
    wide = (x.float() if x.dtype == torch.bfloat16 else x for x in tensors)
    return [x.contiguous().cpu().numpy() for x in wide]


def mismatch(got: Sequence[Array], want: Sequence[Array], tolerance: float) -> str | None:
    if len(got) != len(want):
        return f"gave {len(got)} results, not {len(want)}"
    for i, (result, right) in enumerate(zip(got, want, strict=True)):
        if not np.isfinite(right).all():
            return f"result {i} of the reference is not finite"
        if why := difference(result, right, tolerance):
            return f"result {i} {why}"
    return None


@dataclass(frozen=True)
class Trial:
    """A workload that is ready to run."""

    budget: Budget
    workload: Workload
    model: Path
    inputs: list[Path]
    want: list[Array]

    def with_tosac(self, variant: Variant) -> Outcome:
        """Times the very bundle whose results were checked."""
        budget, precision = self.budget, self.workload.precision
        if feature := variant.lacking(precision):
            return Outcome(variant.name, "unsupported", f"this tosac has no {feature}")
        device = ["--device", budget.device]
        flags: list[Word] = [*variant.flags, *device]
        if precision != "full":
            flags += ["--precision", precision]
        bundle, tuning_file = self.model.with_name("bundle"), self.model.with_name("tuning.json")
        tuning = None
        with graphs_allowed(variant.graphs):
            if variant.tuned:
                tosac("tune", self.model, *flags, "-o", tuning_file, timeout=budget.seconds(600))
                tuning = json.loads(tuning_file.read_text())
                flags += ["--tuning", tuning_file]
            got = run_files(self.model, self.inputs, *flags, "-o", bundle, timeout=budget.seconds())
            if why := mismatch(got, self.want, self.workload.tolerance):
                return Outcome(variant.name, "failed", why)
            calls = [f"--warmup={budget.calls[0]}", f"--runs={budget.calls[1]}"]
            times = bench(bundle, self.inputs, *device, *calls, timeout=budget.seconds())
        return budget.passed(variant.name, times["median_ms"], tuning)

    def with_peer(self, peer: Peer) -> Outcome:
        budget = self.budget
        budget.seconds()
        for _ in range(CALLS_BEFORE_CHECK):
            peer.call()
        want = self.want if peer.want is None else to_numpy(peer.want)
        if why := mismatch(to_numpy(peer.call()), want, PEER_ALLOWANCE * self.workload.tolerance):
            return Outcome(peer.name, "failed", why)
        ms = median_ms(peer.call, budget.on_gpu, peer.is_library, *budget.calls)
        return budget.passed(peer.name, ms)


@contextmanager
def noting_failure(report: Report, outcomes: list[Outcome], name: str) -> Iterator[None]:
    """Time on a GPU is scarce, so no error of one step ends the run."""
    try:
        yield
    except (TosacError, TimeoutError) as error:
        report.add(outcomes, Outcome(name, "failed", str(error)))
    except Exception as error:
        traceback.print_exc()
        report.add(outcomes, Outcome(name, "failed", f"{type(error).__name__}: {error}"))


def compare(
    workload: Workload, variants: Sequence[Variant], budget: Budget, report: Report, part: str
) -> None:
    row = Comparison(workload.name, workload.goal, workload.work)
    report.comparisons.setdefault(part, []).append(row)
    print(workload.name, flush=True)
    with (
        tempfile.TemporaryDirectory() as folder,
        torch.no_grad(),
        noting_failure(report, row.tosac, variants[0].name),
    ):
        budget.seconds()
        set_precision(workload.precision)
        model = Path(folder, "model.mlir")
        problem = workload.prepare(model, "cuda" if budget.on_gpu else "cpu")
        inputs = [Path(folder, f"input{i}.npy") for i in range(len(problem.inputs))]
        for path, array in zip(inputs, to_numpy(tuple(problem.inputs)), strict=True):
            np.save(path, array)
        trial = Trial(budget, workload, model, inputs, to_numpy(problem.want))
        # Leaves the GPU's memory to tosac, which is another process.
        torch.cuda.empty_cache()
        for peer in problem.peers:
            with noting_failure(report, row.peers, peer.name):
                report.add(row.peers, trial.with_peer(peer))
        for variant in variants:
            with noting_failure(report, row.tosac, variant.name):
                report.add(row.tosac, trial.with_tosac(variant))
