"""Looks at the machine, and runs the pieces of the chosen parts."""

import os
import signal
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Protocol

from ..cases import find_cases
from . import toolkit
from .pieces import Limits, Piece, run_pieces
from .report import Finding, Report
from .visit import Options, Visit

# sim is slow, and a machine that rehearses may be busy.
REHEARSAL_PATIENCE = 10


class Vendor(Protocol):
    """The module `nvidia` or `amd_and_apple`."""

    def look_around(self, visit: Visit) -> list[Piece]:
        """These run first, beside tosac's first run."""

    def sharers(self, visit: Visit) -> int | None:
        """How many processes may use the GPU at once, if that is known. Exits if there is none."""

    def plan(self, visit: Visit) -> list[Piece]:
        """Those of the chosen parts, in order."""


def first_run(visit: Visit) -> Piece:
    options = visit.options

    def work() -> Iterator[Finding]:
        flags = visit.full_flags(("--arch", options.arch) if options.arch else ())
        said = toolkit.first_run(visit.scratch, options.device, *flags)
        yield {"arch": said["arch"], "gpu": None if options.rehearsal else said["device"]}

    return Piece("machine", "tosac's first run", work, seconds=30)


def count_cores() -> int:
    """macOS has no affinities."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def run(options: Options, vendor: Vendor, start: float) -> int:
    """`start` is by `time.monotonic`."""
    for folder in options.folders:
        if not find_cases(folder):
            sys.exit(f"{folder} holds no case: no model.mlir is under it")
    # So that the pieces are ended, and the scratch folder goes.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(128 + signal.SIGTERM))
    cores, deadline = count_cores(), start + 60 * options.minutes
    patience = REHEARSAL_PATIENCE if options.rehearsal else 1
    setting = {"device": options.device, "target": options.target, "gpu": None, "pytorch": None}
    report = Report(options.report, setting)
    with tempfile.TemporaryDirectory(prefix="gpu-check-", ignore_cleanup_errors=True) as scratch:
        visit = Visit(options, report, Path(scratch))
        pieces = [first_run(visit), *vendor.look_around(visit)]
        run_pieces(pieces, Limits(deadline, cores, cores, patience), report)
        sharers = vendor.sharers(visit) or cores
        place = (
            "A rehearsal on sim, which reports no times" if options.rehearsal else setting["gpu"]
        )
        title = f"{place}; {setting.get('arch')}"
        title += f"; PyTorch {setting['pytorch']}" if setting["pytorch"] else ""
        print(title)
        pieces = vendor.plan(visit)
        if not pieces and not report.cases:
            sys.exit(f"nothing in those parts has '{options.match}' in its name")
        run_pieces(pieces, Limits(deadline, cores, sharers, patience), report)

    report.finished = True
    report.add("machine", {"seconds": round(time.monotonic() - start)})
    print(
        f"\n{title}; {report.setting['seconds']} s\n\n{report.markdown()}; wrote {options.report}"
    )
    return 1 if report.failures() else 0
