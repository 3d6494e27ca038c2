"""Runs the chosen parts of gpu-check: the cases, and the comparisons with PyTorch."""

import ctypes
import os
import sys
import tempfile
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import torch

from .cases import Case, find_cases
from .gpu_report import PARTS, Outcome, Report
from .gpu_timing import Budget, Variant, compare, noting_failure
from .gpu_workloads import workloads_of
from .program import TosacError, tosac, write_program
from .python_package import make_importable
from .workloads import transpose

HOPPER = ("--arch", "sm_90a")
CASE_FLAGS = {"cases": (), "hopper": HOPPER, "source": ("--target", "cuda")}


@dataclass(frozen=True)
class Options:
    device: str
    folders: Sequence[Path]
    report: Path
    parts: Sequence[str]
    # Only cases and workloads with this in their names.
    match: str
    precisions: Sequence[str]
    tune: bool
    full_size: bool
    minutes: float

    @property
    def rehearsal(self) -> bool:
        return self.device == "sim"


def offer_nvrtc() -> bool:
    """Whether tosac will find NVRTC. PyTorch's wheels bring one, which is put on its path."""
    names = ("libnvrtc.so.13", "libnvrtc.so.12", "libnvrtc.so")
    packages = Path(torch.__file__).parents[1]
    for name in names:
        for library in packages.glob(f"nvidia/*/lib/{name}"):
            folders = [os.environ.get("LD_LIBRARY_PATH"), str(library.parent)]
            os.environ["LD_LIBRARY_PATH"] = os.pathsep.join(filter(None, folders))
            return True
        with suppress(OSError):
            ctypes.CDLL(name)
            return True
    return False


def why_not_hopper(options: Options) -> str | None:
    if not options.rehearsal and torch.cuda.get_device_capability() != (9, 0):
        return "sm_90a needs a Hopper GPU"
    with tempfile.TemporaryDirectory() as folder:
        model, _ = write_program(Path(folder), transpose(2, 2), [])
        try:
            tosac("compile", model, *HOPPER)
        except TosacError as error:
            # Any other error is a fault, which the runs themselves will report.
            if error.status == 2:
                return "this tosac has no sm_90a"
    return None


def check_case(case: Case, flags: Sequence[str], budget: Budget) -> Outcome:
    # Compiled alone first: only the compiler's refusal counts as unsupported, never a device's.
    try:
        tosac("compile", case.model, *flags, timeout=budget.seconds(60))
    except TosacError as error:
        return Outcome(case.name, "unsupported" if error.unsupported else "failed", error.message)
    mismatch = case.mismatch(*flags, "--device", budget.device, timeout=budget.seconds(60))
    return Outcome(case.name, "failed" if mismatch else "passed", mismatch)


def check_cases(part: str, options: Options, budget: Budget, report: Report) -> None:
    cases = [case for case in find_cases(*options.folders) if options.match in case.name]
    if options.rehearsal and part != "cases":
        cases = cases[:2]
    outcomes = report.cases.setdefault(part, [])
    for case in cases:
        with noting_failure(report, outcomes, case.name):
            report.add(outcomes, check_case(case, CASE_FLAGS[part], budget))


def check_python(options: Options, budget: Budget, report: Report) -> None:
    make_importable()
    from .gpu_python import Bench, checks

    outcomes = report.cases.setdefault("python", [])
    for name, check in checks().items():
        if options.match not in name:
            continue
        with noting_failure(report, outcomes, name):
            budget.seconds()
            if why := check(Bench(options.device)):
                report.skipped[f"python: {name}"] = why
            else:
                report.add(outcomes, Outcome(name, "passed"))


def variants_for(part: str, hopper: bool, tune: bool) -> list[Variant]:
    variants = [Variant("tosac"), *([Variant("sm_90a", HOPPER)] if hopper else [])]
    if tune:
        variants += [Variant(f"{each.name} tuned", each.flags, tuned=True) for each in variants]
    if part == "models":
        variants.append(Variant("TOSAC_GRAPHS=0", graphs=False))
    return variants


def run(options: Options) -> int:
    budget = Budget(options.device, time.monotonic() + 60 * options.minutes)
    if not options.rehearsal and not torch.cuda.is_available():
        sys.exit("PyTorch finds no CUDA GPU. To rehearse without one, add `--device sim`.")
    for folder in options.folders:
        if not find_cases(folder):
            sys.exit(f"{folder} holds no case: no model.mlir is under it")
    gpu = None if options.rehearsal else torch.cuda.get_device_name()
    title = f"{gpu or 'A rehearsal on sim, which reports no times'}; PyTorch {torch.__version__}"
    print(title)
    setting = {"device": options.device, "gpu": gpu, "pytorch": torch.__version__}
    report = Report(options.report, setting)
    no_hopper = why_not_hopper(options)
    small = options.rehearsal and not options.full_size

    for part in (part for part in PARTS if part in options.parts):
        print(f"\n== {part}", flush=True)
        if part == "hopper" and no_hopper:
            report.skipped[part] = no_hopper
        elif part == "source" and not options.rehearsal and not offer_nvrtc():
            report.skipped[part] = "no NVRTC"
        elif part == "python":
            check_python(options, budget, report)
        elif part in CASE_FLAGS:
            check_cases(part, options, budget, report)
        else:
            variants = variants_for(part, not no_hopper, options.tune)
            for workload in workloads_of(part, small, options.precisions):
                if options.match in workload.name:
                    compare(workload, variants, budget, report, part)

    report.finished = True
    report.save()
    if not report.outcomes() and not report.skipped:
        sys.exit(f"nothing in those parts has '{options.match}' in its name")
    print(f"\n{title}\n\n{report.markdown()}; wrote {options.report}")
    return 1 if report.failures() else 0
