"""Compares the main loops of tosac's HIP kernels with Triton's, for gfx942. Needs no GPU."""

import argparse
import re
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from math import prod
from pathlib import Path

from ..manifest import read_call
from ..markdown import table
from ..options import pattern
from ..program import tosac
from ..source_check.compilers import clang_as_hip, hiprtc
from ..tools import MissingToolError, llvm_tool
from . import triton_side
from .workloads import Peer, Workload, workloads

ARCH = "gfx942"
COMPILERS = {"hiprtc": hiprtc, "clang": clang_as_hip}
# The multiplications in one 32x32x8 instruction.
PRODUCT = 8192
SPILLS = ("private_segment_fixed_size", "vgpr_spill_count", "sgpr_spill_count")
LEGEND = f"""Each side's figure is the instructions in a round of the main loop, for each
{PRODUCT} multiplications of its matrix instructions. A round skips what only some rounds run, on
both sides. Triton's is the least of several tilings that do not spill. These are no timings."""


@dataclass(frozen=True)
class Instruction:
    address: int
    name: str
    # Of a branch.
    target: int | None


@dataclass(frozen=True)
class Loop:
    instructions: Counter[str]
    registers: int
    spills: int

    @property
    def products(self) -> float:
        shapes = (
            (re.search(r"mfma\w*_(\d+)x(\d+)x(\d+)", k), n) for k, n in self.instructions.items()
        )
        return sum(n * prod(map(int, it.groups())) for it, n in shapes if it) / PRODUCT

    @property
    def cost(self) -> float:
        return self.instructions.total() / self.products


def disassembled(file: Path, kernel: str) -> list[Instruction]:
    command = [str(llvm_tool("llvm-objdump")), f"--disassemble-symbols={kernel}", str(file)]
    listing = subprocess.check_output(command, text=True)
    lines = re.findall(r"^\t(\w+).*// (\w+):.*?(?:<\w+\+0x(\w+)>)?$", listing, re.MULTILINE)
    start = int(lines[0][1], 16)
    return [
        Instruction(int(at, 16), name, start + int(to, 16) if to else None)
        for name, at, to in lines
    ]


def shortest_round(code: list[Instruction], first: int) -> Counter[str] | None:
    """The shortest way from an instruction back to itself that skips no lane's work."""
    numbers = {it.address: number for number, it in enumerate(code)}
    before, waiting = {first: -1}, [first]
    for at in waiting:
        own = code[at]
        leaves = own.name in ("s_branch", "s_cbranch_execnz", "s_endpgm") or at + 1 == len(code)
        later = [] if leaves else [at + 1]
        if own.target in numbers and own.name != "s_cbranch_execz":
            later.append(numbers[own.target])
        if first in later:
            way = [at]
            while way[-1] != first:
                way.append(before[way[-1]])
            return Counter(code[it].name for it in way)
        for new in (it for it in later if it not in before):
            before[new] = at
            waiting.append(new)
    return None


def main_loop(machine_code: bytes, kernel: str) -> Loop | None:
    """The loop with the most matrix products, if any has some."""
    with tempfile.NamedTemporaryFile() as file:
        Path(file.name).write_bytes(machine_code)
        code = disassembled(Path(file.name), kernel)
        notes = subprocess.check_output(
            [llvm_tool("llvm-readelf"), "--notes", file.name], text=True
        )
    (own,) = (it for it in notes.split("- .agpr_count") if f" {kernel}.kd" in it)
    fields = {
        name: int(value) for name, value in re.findall(r"\.(\w+): *(\d+)$", own, re.MULTILINE)
    }
    starts = [number for number, it in enumerate(code) if "mfma" in it.name][::8]
    rounds = filter(None, (shortest_round(code, it) for it in starts))
    loops = (Loop(it, fields["vgpr_count"], sum(fields[name] for name in SPILLS)) for it in rounds)
    return max(loops, key=lambda it: it.products, default=None)


def peers(workload: Workload) -> Iterator[Peer]:
    """Tilings that suit 64 KiB of shared memory and waves of 64."""
    own = workload.peers[0]
    if own.kernel == "attention_kernel":
        for rows, warps in ((128, 4), (256, 8)):
            yield replace(own, sizes=own.sizes | {"BM": rows, "BN": 64}, warps=warps, stages=2)
        return
    depth = 32 if own.element == "fp32" else 64
    for rows, columns, warps in ((128, 128, 4), (256, 128, 8), (256, 256, 8)):
        sizes = own.sizes | {"BM": rows, "BN": columns, "BK": depth}
        yield replace(own, sizes=sizes, warps=warps, stages=2)


def tritons(workload: Workload) -> Loop:
    loops = (main_loop(*triton_side.amd_machine_code(it, ARCH)) for it in peers(workload))
    return min((it for it in loops if it and not it.spills), key=lambda it: it.cost)


def ours(workload: Workload, compiler: str) -> tuple[str, Loop]:
    """Its schedule too."""
    with tempfile.TemporaryDirectory() as scratch:
        model, bundle = Path(scratch, "model.mlir"), Path(scratch, "bundle")
        shapes = workload.write(model)
        tosac("compile", model, "--target", "hip", "--arch", ARCH, "-o", bundle)
        call = read_call(bundle, shapes)
    code = COMPILERS[compiler](call.code["kernels.hip"], ARCH)
    loops = ((it.kernel["schedule"], main_loop(code, it.kernel["name"])) for it in call.sites)
    return next((schedule, loop) for schedule, loop in loops if loop)


def compared() -> list[Workload]:
    """Those that fill the GPU with matrix products."""
    return [it for it in workloads() if re.match(r"matmul|attention|linear M=2048", it.name)]


def main() -> int:
    parser = argparse.ArgumentParser(
        prog="scripts/compare-triton amd", description=f"{__doc__} {LEGEND}"
    )
    add = parser.add_argument
    add("--only", type=pattern, default="", metavar="REGEX", help="of the workloads' names")
    add("--compiler", choices=COMPILERS, default="hiprtc", help="of tosac's source")
    add("--instructions", action="store_true", help="list those of each loop")
    args = parser.parse_args()
    rows = []
    try:
        for workload in (it for it in compared() if args.only.search(it.name)):
            (schedule, own), theirs = ours(workload, args.compiler), tritons(workload)
            costs = (f"{it:.2f}" for it in (own.cost, theirs.cost, own.cost / theirs.cost))
            rows.append([workload.name, *costs, str(own.registers), str(own.spills), schedule])
            for side, loop in {"tosac": own, "triton": theirs}.items() if args.instructions else ():
                listed = ", ".join(f"{n} {name}" for name, n in loop.instructions.most_common())
                print(f"{workload.name}, {side}: {listed}\n")
    except MissingToolError as error:
        sys.exit(str(error))
    print(table(["work", "tosac", "Triton", "ratio", "registers", "spills", "schedule"], rows))
    return 0


if __name__ == "__main__":
    sys.exit(main())
