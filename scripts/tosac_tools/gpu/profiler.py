"""Has ncu profile the slowest kernels of each model, and of the workloads furthest behind."""

import csv
import itertools
import subprocess
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path

from ..program import Word, input_flags
from ..tools import tosac_path
from . import toolkit
from .instructions import manifest_of
from .pieces import CheckError, Piece
from .report import Finding, Outcome, Profile, Report
from .visit import NEEDS_GPU, Subject, Visit

WORKLOADS = 3
KERNELS_OF_EACH = 2
# All that its advice rests on, in a fraction of the passes of `--set full`.
SECTIONS = (
    *("SpeedOfLight", "LaunchStats", "Occupancy", "ComputeWorkloadAnalysis"),
    *(
        "MemoryWorkloadAnalysis",
        "MemoryWorkloadAnalysis_Tables",
        "SchedulerStats",
        "WarpStateStats",
    ),
)
DURATION = "gpu__time_duration.sum"
# How it says that this machine does not let it read the counters.
REFUSALS = ("ERR_NVGPUCTRPERM", "Failed to initialize the profiler")


class RefusedError(Exception):
    """ncu cannot profile here."""


def measure(ncu: Path, run: Sequence[Word], *flags: str) -> list[dict[str, str]]:
    """A row for each metric and each piece of advice of each launch."""
    # By default it would set the GPU's clocks.
    common = [
        "--clock-control",
        "none",
        "--target-processes",
        "all",
        "--csv",
        "--print-units",
        "base",
    ]
    command = list(map(str, [ncu, *common, *flags, *run]))
    done = subprocess.run(command, capture_output=True, text=True, errors="replace")
    lines = done.stdout.splitlines()
    errors = [line for line in lines if line.startswith(("==ERROR==", "==WARNING=="))]
    said = "\n".join([*errors, done.stderr]).strip()
    if any(each in said for each in REFUSALS):
        raise RefusedError(said)
    table = itertools.dropwhile(lambda line: not line.startswith('"ID",'), lines)
    rows = list(csv.DictReader((line for line in table if not line.startswith("==")), restval=""))
    if done.returncode or not rows:
        raise CheckError(f"exit {done.returncode}: {said[:2000] or 'it profiled no kernel'}")
    for row in rows:
        row["Metric Value"] = row["Metric Value"].replace(",", "")
    return rows


def profile(ncu: Path, name: str, bundle: Path, inputs: Sequence[Path]) -> Iterator[Finding]:
    run: list[Word] = [tosac_path(), "run", bundle, "--device", "cuda", *input_flags(inputs)]
    schedules = {each["name"]: each["schedule"] for each in manifest_of(bundle)["kernels"]}
    try:
        totals: dict[str, float] = defaultdict(float)
        for row in measure(ncu, run, "--metrics", DURATION):
            if row["Metric Name"] == DURATION:
                totals[row["Kernel Name"]] += float(row["Metric Value"])
        if not totals:
            raise CheckError(f"it gave no {DURATION}")
        for kernel in sorted(totals, key=lambda each: -totals[each])[:KERNELS_OF_EACH]:
            flags = [word for each in SECTIONS for word in ("--section", each)]
            rows = measure(ncu, run, *flags, "--kernel-name", kernel, "--launch-count", "1")
            metrics: dict[str, dict[str, str]] = {}
            for row in filter(lambda row: row["Metric Name"], rows):
                metrics.setdefault(row["Section Name"], {})[row["Metric Name"]] = row[
                    "Metric Value"
                ]
            advice = [row["Rule Description"] for row in rows if row.get("Rule Description")]
            share = totals[kernel] / sum(totals.values())
            yield Profile(name, kernel, schedules.get(kernel, ""), share, metrics, advice)
    except RefusedError as error:
        yield Outcome(name, "skipped", str(error))
    else:
        yield Outcome(name, "passed")


def furthest_behind(report: Report, names: Sequence[str]) -> list[str]:
    """By the share of its goal that each reached. Those with no time come last."""
    rows = (row for rows in report.comparisons.values() for row in rows)
    reached = {
        row.name: share / row.goal.share
        for row in rows
        if row.goal and (share := row.share(row.tosac[0]))
    }
    return sorted(names, key=lambda name: reached.get(name, float("inf")))


def profiler(
    visit: Visit, models: Sequence[Subject], others: Sequence[Subject], timings: Sequence[Piece]
) -> list[Piece]:
    if visit.options.rehearsal:
        return visit.skip("ncu", f"ncu cannot run: {NEEDS_GPU}")
    if not (ncu := toolkit.find("ncu")):
        return visit.lacks("ncu", "ncu is not installed")
    subjects = {each.name: each for each in (*models, *others) if visit.wants(each.name)}
    builds = {name: visit.build("ncu", each) for name, each in subjects.items()}

    def work(group: Mapping[str, Subject], rank: int) -> Iterator[Finding]:
        ranked = furthest_behind(
            visit.report, [name for name in group if builds[name].piece.passed]
        )
        for name in ranked[rank : rank + 1]:
            yield from profile(ncu, name, builds[name].bundle, group[name].case.inputs)

    after, pieces = [*timings, *(each.piece for each in builds.values())], []
    for rank in range(WORKLOADS):
        for kind, members in (("workload", others), ("model", models)):
            group = {each.name: each for each in members if each.name in subjects}
            if rank < len(group):
                name = f"the {kind} in place {rank + 1} from the slowest"
                pieces.append(Piece("ncu", name, partial(work, group, rank), "alone", after=after))
    return pieces
