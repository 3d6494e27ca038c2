"""From a workload's launches to its row of figures."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ..manifest import Call, evaluate
from .assembler import assemble
from .counts import Counts, Launch, count
from .estimate import Chip, Estimate, estimate_call
from .workloads import Workload

ARCHITECTURES = ("sm_80", "sm_90", "sm_90a")


@dataclass(frozen=True)
class Row:
    workload: str
    compiler: str
    arch: str
    counts: Counts
    estimate: Estimate
    share_of_anchor: float


def launches_of(call: Call) -> list[Launch]:
    found = []
    for site in call.sites:
        kernel = site.kernel
        tile = re.search(r"(\d+)(x\d+x\d+ tiles| queries)", kernel["schedule"])
        launch = Launch(
            ptx=call.code[kernel["file"]],
            entry=kernel["name"],
            schedule=kernel["schedule"],
            blocks=math.prod(evaluate(size, call.shapes) for size in site.grid),
            threads=math.prod(kernel["workgroup_size"]),
            shared=kernel["shared_bytes"],
            tile_rows=int(tile[1]) if tile else 1,
            launches=call.launches,
        )
        found.append(launch)
    return found


def measure(
    workload: Workload, compiler: str, arch: str, launches: Sequence[Launch], folder: Path
) -> Row:
    """`folder` keeps the SASS."""
    work, chip = workload.work, Chip()
    kernels = []
    for launch in launches:
        entries = [it.entry for it in launches if it.ptx == launch.ptx]
        assembly = assemble(launch.ptx, entries, arch, folder)[launch.entry]
        kernels.append(count(launch, assembly, work, arch))
    main, guess = estimate_call(kernels, work, chip)
    share = workload.anchor_us(chip) / guess.microseconds
    return Row(workload.name, compiler, arch, main, guess, share)
