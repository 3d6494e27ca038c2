"""SASS instructions, and what each costs a warp."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

# The first that matches an opcode is its class.
CLASSES = {
    "mma": r"[HIQ]G?MMA",
    "fma": r"FFMA|HFMA2(?!\.MMA)",
    "mufu": r"MUFU",
    "cvt": r"F2F|F2I|I2F|HADD2\.F32|FRND",
    "float": r"F(ADD|MUL|MNMX|SEL|SET|CHK)|H(ADD|MUL|MNMX|SET)|D(ADD|MUL|FMA)",
    "global": r"LDG(?!DEPBAR)|STG|UTMA|UBLKCP|LDL|STL|RED\b|ATOMG",
    "shared": r"LDS|STS|SHFL",
    "sync": r"BAR|SYNCS|DEPBAR|LDGDEPBAR|WARPGROUP|WARPSYNC|MEMBAR|FENCE",
    "branch": r"BRA|BRX|BSSY|BSYNC|CALL|RET|EXIT",
    "int": r"",
}


@dataclass(frozen=True)
class Instruction:
    opcode: str
    operands: str
    guard: str
    # Cycles before its warp may issue again, from the control bits.
    stall: int

    @cached_property
    def kind(self) -> str:
        return next(name for name, pattern in CLASSES.items() if re.match(pattern, self.opcode))

    @property
    def width(self) -> int:
        """Bytes that a thread moves, if it is a memory instruction."""
        if self.opcode.startswith(("LDSM", "STSM")):
            return 4 * int(self.opcode[-1]) if self.opcode[-2:] in (".2", ".4") else 4
        bits = re.search(r"\.[US]?(8|16|64|128)\b", self.opcode)
        return int(bits[1]) // 8 if bits else 4

    @cached_property
    def measures(self) -> dict[str, float]:
        """What it adds to a warp's totals."""
        name, moved = self.opcode.split(".")[0], 32 * self.width
        found: dict[str, float] = {"all": 1, self.kind: 1, "stalls": max(self.stall, 1)}
        if self.guard == "@!PT":
            return found
        if shape := re.match(r"HGMMA\.64x(\d+)x(\d+)", self.opcode):
            n, k = int(shape[1]), int(shape[2])
            m = 0 if re.match(r"R\d+, R\d+", self.operands) else 64
            found |= {"wgmma_ops": 32 * n * k, "shared_bytes": (m + n) * 8}
        elif shape := re.match(r"HMMA\.168(\d+)", self.opcode):
            found["mma_ops"] = 256 * int(shape[1])
        elif self.kind == "fma":
            found["fma_ops"] = 128 if name == "HFMA2" else 64
        elif name == "LDGSTS":
            found |= {"copied": moved, "loaded": moved, "shared_bytes": moved}
        elif name in ("LDG", "STG"):
            found["loaded" if name == "LDG" else "stored"] = moved
        elif name in ("LDSM", "STSM", "STS"):
            found["shared_bytes"] = max(moved, 128)
        elif name in ("LDS", "SHFL"):
            # Tiles for scalar units are read with broadcasts, which halve a wide read's cost.
            found["shared_bytes"] = max(moved // 2, 128)
        elif name in ("LDL", "STL"):
            found["spills"] = 1
        elif name == "BAR":
            found["barriers"] = 1
        elif self.opcode.startswith("SYNCS.PHASECHK"):
            found["phases"] = 1
        return found


Code = Sequence[Instruction]


def total(code: Iterable[Instruction]) -> dict[str, float]:
    """A measure that nothing has is zero."""
    sums: dict[str, float] = defaultdict(float)
    for instruction in code:
        for name, value in instruction.measures.items():
            sums[name] += value
    return sums


def operations(sums: dict[str, float]) -> float:
    return sums["mma_ops"] + sums["wgmma_ops"] or sums["fma_ops"]
