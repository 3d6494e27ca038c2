"""Finds instructions in the kernels that a bundle is sure to launch."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ..program import tosac
from .pieces import CheckError


@dataclass(frozen=True)
class Instruction:
    name: str
    # What it looks like in the code of each target that has it.
    patterns: tuple[tuple[str, str], ...]
    since_sm: int = 0
    # It counts only in kernels whose schedules begin so.
    generator: str = ""
    # Matches the architectures that have it, but for NVIDIA's.
    elsewhere: str = r"coop|apple|gfx(9|11|12)"

    def pattern(self, target: str, arch: str) -> str | None:
        number = re.match(r"sm_(\d+)", arch)
        is_there = int(number[1]) >= self.since_sm if number else re.search(self.elsewhere, arch)
        return dict(self.patterns).get(target) if is_there else None


def in_ptx(name: str, pattern: str, since_sm: int = 0, **others: str) -> Instruction:
    return Instruction(name, (("ptx", pattern), *others.items()), since_sm)


def in_products(instruction: Instruction) -> Instruction:
    """In tiled matmuls and convolutions."""
    return replace(instruction, generator="contract")


MMA = r"\bmma\.sync\S*"
# Either kind of instruction for tensor cores.
ANY_MMA = r"\b(mma\.sync|wgmma\.mma_async)\S*"
F16, BF16 = r"\.f16\.f16", r"\.bf16\.bf16"
AMD_MMA = r"\b__builtin_amdgcn_(mfma|wmma)_\w*"
MMA_F16 = in_ptx(
    "f16 MMA",
    ANY_MMA + F16,
    80,
    cuda=MMA + F16,
    hip=AMD_MMA + "(?<!b)f16",
    metal=r"\bsimdgroup_half8x8\b",
    spirv="CooperativeMatrixMulAdd",
)
MMA_BF16 = in_ptx(
    "bf16 MMA",
    ANY_MMA + BF16,
    80,
    cuda=MMA + BF16,
    hip=AMD_MMA + "bf16",
    metal=r"\bmma_8x8_bf16\b",
)
MMA_TF32 = in_ptx("TF32 MMA", MMA + r"\.tf32\.tf32", 80)
MMA_I8 = replace(in_ptx("int8 MMA", MMA + r"\.s8\.s8", 80, hip=AMD_MMA + "i8"), elsewhere="gfx9")
LDMATRIX = in_ptx("ldmatrix", r"\bldmatrix\.", 80)
CP_ASYNC = in_ptx("cp.async", r"\bcp\.async\.c[ag]\.", 80)
WGMMA = in_ptx("wgmma", r"\bwgmma\.mma_async\.")
TMA = in_ptx("TMA", r"\bcp\.async\.bulk\.tensor\.")
MULTICAST = in_ptx("multicast", r"\.multicast::cluster\b")
SETMAXNREG = in_ptx("setmaxnreg", r"\bsetmaxnreg\.")
SHUFFLE = in_ptx("shfl", r"\bshfl\.sync\.")
SHARED = in_ptx("shared memory", r"\bld\.shared\.")
TILED_FMA = in_products(in_ptx("FMA from shared memory", r"(?s)\bld\.shared\..*\bfma\.rn\.f32"))

# How many launches must have each.
Needs = Mapping[Instruction, int]


def manifest_of(bundle: Path) -> dict[str, Any]:
    manifest: dict[str, Any] = json.loads((bundle / "manifest.json").read_text())
    return manifest


def launched_kernels(manifest: Mapping[str, Any]) -> list[dict[str, Any]]:
    """One for each launch, but for those in loops and branches."""
    launches = [step["launch"] for step in manifest["program"] if "launch" in step]
    return [manifest["kernels"][each["kernel"]] for each in launches if 0 not in each["grid"]]


def code_of_launches(bundle: Path, manifest: Mapping[str, Any]) -> list[str]:
    """A file of source stands for each of its kernels."""
    kernels = launched_kernels(manifest)
    if manifest["target"] == "spirv":
        return [tosac("disasm", bundle / kernel["file"]) for kernel in kernels]
    files = {kernel["file"] for kernel in kernels}
    texts = {file: re.sub(r"//.*", "", (bundle / file).read_text()) for file in files}
    if manifest["target"] != "ptx":
        return [texts[kernel["file"]] for kernel in kernels]
    entries: dict[str, str] = {}
    for text in texts.values():
        _, *parts = re.split(r"\.entry\s+([\w$]+)", text)
        entries.update(zip(parts[::2], parts[1::2], strict=True))
    return [entries[kernel["name"]] for kernel in kernels]


def require(bundle: Path, needs: Needs) -> str | None:
    """Says what it found, or raises CheckError. What the architecture lacks is not asked for."""
    manifest = manifest_of(bundle)
    patterns = {each: each.pattern(manifest["target"], manifest["arch"]) for each in needs}
    launches = code_of_launches(bundle, manifest) if any(patterns.values()) else []
    found = []
    for instruction, pattern in patterns.items():
        if pattern:
            count = sum(
                kernel["schedule"].startswith(instruction.generator)
                and bool(re.search(pattern, code))
                for kernel, code in zip(launched_kernels(manifest), launches, strict=True)
            )
            found.append(f"{instruction.name} in {count} of {len(launches)} launches")
            if count < needs[instruction]:
                raise CheckError(f"{found[-1]}, where {needs[instruction]} should have it")
    return ", ".join(found) or None
