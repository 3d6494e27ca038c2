"""Checks every case on a device, times the workloads, and reports as a table and as JSON."""

import ctypes
import json
import os
import sys
import time
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Literal

import torch

from .cases import Case, find_cases
from .gpu_timing import Workload, all_workloads, measure
from .program import TosacError, tosac

# Leaves a minute of the ten for unpacking and for PyTorch's own work.
BUDGET_SECONDS = 540
# So that one hung kernel does not use up the time of all the others.
ROW_SECONDS = 120


@dataclass(frozen=True)
class Row:
    name: str
    status: Literal["passed", "failed", "unsupported"]
    detail: str | None = None
    tosac_ms: float | None = None
    pytorch_ms: float | None = None

    def __str__(self) -> str:
        line = f"{self.name:<40} {self.status:<12}"
        if self.tosac_ms and self.pytorch_ms:
            speedup = self.pytorch_ms / self.tosac_ms
            line += f"{self.tosac_ms:>9.3f} {self.pytorch_ms:>11.3f} {speedup:>8.2f}x"
        return (line + " ".join((self.detail or "").split())[:200]).rstrip()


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


def check_case(case: Case, target: str, device: str, name: str, timeout: float) -> Row:
    # Compiled alone first: only the compiler's refusal counts as unsupported, never a device's.
    try:
        tosac("compile", case.model, "--target", target, timeout=timeout / 2)
    except TosacError as error:
        return Row(name, "unsupported" if error.unsupported else "failed", error.message)
    mismatch = case.mismatch("--target", target, "--device", device, timeout=timeout / 2)
    return Row(name, "failed" if mismatch else "passed", mismatch)


def time_workload(workload: Workload, device: str, name: str, timeout: float) -> Row:
    timing = measure(workload, device, timeout)
    status: Literal["passed", "failed"] = "failed" if timing.mismatch else "passed"
    return Row(name, status, timing.mismatch, timing.tosac_ms, timing.pytorch_ms)


def attempt(name: str, check: Callable[[str, float], Row], deadline: float) -> Row:
    left = deadline - time.monotonic()
    try:
        row = (
            check(name, min(left, ROW_SECONDS)) if left > 0 else Row(name, "failed", "no time left")
        )
    except TosacError as error:
        row = Row(name, "failed", str(error))
    print(row, flush=True)
    return row


def run(device: str, case_folders: Sequence[Path], report: Path) -> int:
    deadline = time.monotonic() + BUDGET_SECONDS
    rehearsal = device == "sim"
    if not rehearsal and not torch.cuda.is_available():
        sys.exit("PyTorch finds no CUDA GPU. To rehearse without one, add `--device sim`.")
    for folder in case_folders:
        if not find_cases(folder):
            sys.exit(f"{folder} holds no case: no model.mlir is under it")
    gpu = None if rehearsal else torch.cuda.get_device_name()
    print(f"{gpu or 'A rehearsal on sim, which times nothing'}; PyTorch {torch.__version__}")

    print(f"\n{'case':<40} status")
    cases = [
        attempt(case.name, partial(check_case, case, "ptx", device), deadline)
        for case in find_cases(*case_folders)
    ]
    columns = "" if rehearsal else f"{'tosac ms':>15} {'PyTorch ms':>11} {'speed-up':>9}"
    print(f"\n{'workload':<40} status{columns}")
    timings = [
        attempt(f"{work.name} {work.element}", partial(time_workload, work, device), deadline)
        for work in all_workloads(small=rehearsal)
    ]

    # Last, so that compiling source cannot take the workloads' time.
    as_source: list[Case] = []
    if rehearsal:
        as_source = find_cases(*case_folders)[:2]
    elif offer_nvrtc():
        as_source = find_cases(*case_folders)
    print(f"\n{'case as CUDA source':<40} {'status' if as_source else 'skipped: no NVRTC'}")
    sources = [
        attempt(case.name, partial(check_case, case, "cuda", device), deadline)
        for case in as_source
    ]

    counts = Counter(row.status for row in cases + timings + sources)
    contents = {
        "device": device,
        "gpu": gpu,
        "pytorch": torch.__version__,
        "cases": [asdict(row) for row in cases],
        "cuda_source_cases": [asdict(row) for row in sources],
        "workloads": [asdict(row) for row in timings],
    }
    report.parent.mkdir(parents=True, exist_ok=True)
    report.write_text(json.dumps(contents, indent=2) + "\n")
    print(
        f"\n{counts['passed']} passed, {counts['failed']} failed,"
        f" {counts['unsupported']} unsupported; wrote {report}"
    )
    return 1 if counts["failed"] else 0
