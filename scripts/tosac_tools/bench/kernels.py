"""Counts spills with ptxas, and bank conflicts and sectors with sim."""

import json
import re
import tempfile
from pathlib import Path

from .. import workloads
from ..program import TosacError, tosac
from ..tools import PtxasError, assemble, tool
from .results import Counts

# Aligned sizes that sim runs in seconds.
PROGRAMS = {
    "f16 matmul, 1024x1024x256": workloads.matmul(1024, 1024, 256, "f16"),
    "bf16 matmul, 1024x1024x256": workloads.matmul(1024, 1024, 256, "bf16"),
    "f32 matmul, 1024x1024x96": workloads.matmul(1024, 1024, 96, "f32"),
    "f16 3x3 convolution, 4x32x32x64": workloads.convolution(4, 32, 64, "f16"),
    "f32 3x3 convolution, 4x32x32x32": workloads.convolution(4, 32, 32, "f32"),
    "f16 attention, 4x512x64": workloads.attention(4, 512, 64, "f16"),
    "f16 causal attention, 2x512x128": workloads.attention(2, 512, 128, "f16", causal=True),
    "f32 attention, 4x256x64": workloads.attention(4, 256, 64, "f32"),
}


def count(text: str) -> Counts | str:
    """For sm_80. A string says why there are no counts."""
    with tempfile.TemporaryDirectory() as folder:
        model, bundle, profile = (Path(folder, n) for n in ("model.mlir", "bundle", "profile.json"))
        model.write_text(text)
        try:
            tosac("compile", model, "--arch", "sm_80", "-o", bundle)
            tosac("run", bundle, "--device", "sim", "--profile", profile)
            assembled = assemble(tool("ptxas"), (bundle / "kernels.ptx").read_text(), "sm_80")
        except (TosacError, PtxasError) as error:
            return str(error)
        report = json.loads(profile.read_text())
    spills = re.findall(r"(\d+) bytes spill stores", assembled)
    if not spills:
        return "ptxas did not report on spills"
    loop = [
        line for kernel in report["kernels"] for line in kernel["lines"] if line["in_main_loop"]
    ]
    return Counts(
        spilled_bytes=sum(map(int, spills)),
        main_loop_accesses=sum(line["shared_accesses"] for line in loop),
        main_loop_conflicts=sum(line["bank_conflicts"] for line in loop),
        sectors=report["global_sectors"],
        fewest_sectors=report["global_sectors_minimum"],
    )
