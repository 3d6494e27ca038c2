"""Counts what a launch executes, for a unit of useful work."""

import math
import re
from collections import defaultdict
from dataclasses import dataclass

from .assembler import Assembly
from .flow import Function, passes, round_trips
from .instructions import CLASSES, Code, operations, total

PROCESSORS = 132
SHARED_BYTES = {"sm_80": 164 << 10, "sm_90": 228 << 10, "sm_90a": 228 << 10}


@dataclass(frozen=True)
class Launch:
    ptx: str
    entry: str
    schedule: str
    blocks: int
    threads: int
    shared: int
    # The rows of a tile, to tell how much of the work is padding.
    tile_rows: int = 1
    # Of the whole call that it is part of.
    launches: int = 1


@dataclass(frozen=True)
class Work:
    # Multiplications and additions, or none for work that is counted in elements.
    operations: float
    # Bytes that must pass to or from memory.
    bytes: int
    # What tiles are filled with: a product's rows, or a head's queries.
    rows: int = 1
    elements: int = 0
    element_bytes: int = 2


@dataclass(frozen=True)
class Part:
    code: Code
    # How often the warps of an average block run it, in all.
    times: float


@dataclass(frozen=True)
class Counts:
    schedule: str
    # The file of its SASS.
    listing: str
    launches: int
    blocks: int
    threads: int
    registers: int
    shared_bytes: int
    resident_blocks: int
    waves: float
    unit: str
    per_unit: dict[str, float]
    loop_bytes: int
    code_bytes: int
    in_flight_bytes: int
    loaded_bytes: int
    spills: int
    serializes_wgmma: bool
    # Totals of an average block, over its warps; `trips` and `stalls` are of one warp.
    per_block: dict[str, float]


def working_warps(function: Function, launch: Launch) -> int:
    """All but a warpgroup that gives its registers away, and only starts copies."""
    shifts = any(it.opcode.startswith("USETMAXREG") for it in function.code(range(function.end)))
    return math.ceil(launch.threads / 32) - 4 * shifts


def parts_of(function: Function, launch: Launch, work: Work) -> tuple[list[Part], set[int]]:
    """The code outside the main loops, then a round of each; and the blocks of those loops."""
    rounds = function.rounds()
    if work.operations:
        loops = [it for it in rounds if operations(total(rounds[it]))]
        # Of several, a masked copy or a remainder is the dearer for its work.
        loops = sorted(loops, key=lambda it: len(rounds[it]) / operations(total(rounds[it])))[:1]
    else:
        loops = passes(rounds)
    inside = {block for header in loops for block in function.loops[header]}
    rest = function.code(block for block in function.usual_path() if block not in inside)

    def times(code: Code) -> float:
        sums = total(code)
        if work.operations:
            padding = math.ceil(work.rows / launch.tile_rows) * launch.tile_rows / work.rows
            return work.operations * padding / operations(sums) / launch.blocks
        moved = sums["stored"] or sums["loaded"]
        return work.elements * work.element_bytes / moved / launch.blocks

    once: float = working_warps(function, launch)
    if not loops and not work.operations and total(rest)["stored"]:
        # The path may include code for a tail, which few threads run.
        once = min(once, times(rest))
    return [Part(rest, once), *(Part(rounds[it], times(rounds[it])) for it in loops)], inside


def count(launch: Launch, assembly: Assembly, work: Work, arch: str) -> Counts:
    function, warps = assembly.function, math.ceil(launch.threads / 32)
    shared = launch.shared + assembly.static_shared
    resident = min(
        512 // (math.ceil(assembly.registers / 8) * 8) * 4 // warps,
        SHARED_BYTES[arch] // (shared + 1024),
        64 // warps,
        32,
    )
    warps = working_warps(function, launch)
    parts, inside = parts_of(function, launch, work)
    block: dict[str, float] = defaultdict(float)
    for part in parts:
        for name, value in (total(part.code) | {"trips": round_trips(part.code)}).items():
            block[name] += value * part.times / (warps if name in ("trips", "stalls") else 1)

    main = max(parts[1:] or parts, key=lambda part: len(part.code) * part.times)
    sums = total(main.code)
    in_flight = sums["loaded"] * warps / (round_trips(main.code) or 1)
    own = launch.ptx.partition(f".entry {launch.entry}(")[2].partition(".entry ")[0]
    if sums["phases"] and (sizes := re.findall(r"expect_tx[^;]*, (\d+);", own)):
        # TMA fills a ring of stages, of which one is being read by whole warpgroups.
        stage = max(map(int, sizes))
        copied = stage * sums["phases"] * main.times / max(warps // 4 * 4, 1)
        in_flight = max(shared // stage - 1, 1) * stage
        block["loaded"] += copied
        block["shared_bytes"] += copied
        block["trips"] += copied / in_flight

    if work.operations:
        unit, size = ("mma", 4096) if sums["mma"] else ("fma", 64)
        counted = {name: value * main.times for name, value in sums.items()}
        units = work.operations / size / launch.blocks
    else:
        unit, counted, units = "elem", block, work.elements / 32 / launch.blocks
    return Counts(
        schedule=launch.schedule,
        listing=assembly.listing,
        launches=launch.launches,
        blocks=launch.blocks,
        threads=launch.threads,
        registers=assembly.registers,
        shared_bytes=shared,
        resident_blocks=resident,
        waves=launch.blocks / PROCESSORS / resident,
        unit=unit,
        per_unit={name: counted.get(name, 0) / units for name in ("all", *CLASSES, "barriers")},
        loop_bytes=16 * sum(len(function.blocks[number]) for number in inside),
        code_bytes=16 * sum(map(len, function.blocks)),
        in_flight_bytes=round(in_flight * min(resident, math.ceil(launch.blocks / PROCESSORS))),
        loaded_bytes=round(block["loaded"] * launch.blocks),
        spills=assembly.spills,
        serializes_wgmma=assembly.serializes_wgmma,
        per_block=dict(block),
    )
