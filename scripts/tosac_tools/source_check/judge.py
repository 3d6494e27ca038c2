"""Gives a bundle to the compilers of its target."""

import json
from pathlib import Path

from ..targets import Target
from ..tools import PtxasError, assemble, tool
from . import compilers, metal_rules
from .compilers import RefusedError


def judge_kernels(bundle: Path) -> None:
    """Raises RefusedError or MissingToolError."""
    manifest = json.loads((bundle / "manifest.json").read_text())
    target, arch, kernels = manifest["target"], manifest["arch"], manifest["kernels"]
    for file in sorted({kernel["file"] for kernel in kernels}):
        source = (bundle / file).read_text()
        shared_bytes = {k["name"]: k["shared_bytes"] for k in kernels if k["file"] == file}
        if target == "metal":
            compilers.clang_as_metal(source)
            faults = metal_rules.violations(source, shared_bytes)
        elif target == "hip":
            code = compilers.amd_machine_code(source, arch)
            faults = [f"no kernel {k}" for k in shared_bytes if f"\0{k}.kd\0".encode() not in code]
        else:
            try:
                report = assemble(tool("ptxas"), compilers.nvrtc(source, arch), arch)
            except PtxasError as error:
                raise RefusedError(str(error)) from None
            faults = [line for line in report.splitlines() if line.startswith("ptxas warning")]
            faults += [f"no kernel {k}" for k in shared_bytes if f"function '{k}'" not in report]
        if faults:
            raise RefusedError("\n".join(faults))


def judge_host_function(bundle: Path, target: Target) -> None:
    """Raises as judge_kernels does."""
    file = {"cuda": "model.cu", "hip": "model.hip", "metal": "model.mm"}[target.name]
    compilers.compile_with_real_headers(bundle / file, target)
