"""The table of tosac beside Triton."""

import math
import re
from collections.abc import Sequence

from ..markdown import aligned
from .instructions import CLASSES
from .measuring import Row

LEGEND = """\
Columns left of the bar are read from the SASS and the launch. Instructions are counted for a warp
on the usual path through the main loop, and are given for a unit of useful work:

    mma    4,096 operations of MMA, which is one m16n8k16
    fma    32 multiply-adds on scalar units, which is one FFMA
    elem   32 elements; here the whole kernel is counted, with each loop as one pass over them

Where `loop` is 0 the loop was unrolled, and the whole kernel is counted. `x2` means two launches.
`warps` is how many fit an SM, and `waves` is of 132 SMs, also for sm_80.
`flight` is the KiB that a busy SM has requested and not received, at most. `L2` is the MB that all
warps load, so it includes what L1 may catch. `loop` is the main loop's code in KiB.

Columns right of the bar are ESTIMATES for an H100 SXM, from `estimate`: microseconds with cold
caches, the greatest of the bounds, and the speed as a share of the workload's anchor. Code for
sm_80 is put on the same chip, for both compilers.
"""


def cells(row: Row) -> dict[str, str]:
    counts, guess = row.counts, row.estimate
    tile = re.sub(r" queries by ", "x", counts.schedule)
    stages = re.findall(r"(\d+) stages", tile) if counts.unit != "elem" else []
    shape = re.findall(r"\d+(?:x\d+)+", tile) or re.findall(r"(\d+) (?:wide|tiles)", tile) or ["-"]
    flags = f" x{counts.launches}" * (counts.launches > 1)
    flags += " spills" * bool(counts.spills) + " serialized" * counts.serializes_wgmma
    return {
        "workload": row.workload,
        "code": f"{row.compiler} {row.arch[3:]}{flags}",
        "tile/stages": "/".join([shape[0], *stages]),
        "grid": f"{counts.blocks}x{counts.threads}",
        "waves": f"{counts.waves:.2f}",
        "regs": str(counts.registers),
        "KiB": f"{counts.shared_bytes / 1024:.0f}",
        "warps": str(counts.resident_blocks * math.ceil(counts.threads / 32)),
        "unit": counts.unit,
        **{name: f"{counts.per_unit[name]:.2f}" for name in ("all", *CLASSES)},
        "loop": f"{counts.loop_bytes / 1024:.1f}",
        "flight": f"{counts.in_flight_bytes / 1024:.0f}",
        "L2": f"{counts.loaded_bytes / 1e6:.0f}",
        "|": "|",
        "~us": f"{guess.microseconds:.1f}",
        "~bound": guess.bound,
        "~share": f"{row.share_of_anchor:.2f}",
    }


def table(rows: Sequence[Row]) -> str:
    lines = [cells(row) for row in rows]
    return aligned(list(lines[0]), [list(line.values()) for line in lines], names=2)
