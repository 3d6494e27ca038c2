"""Checks pretrained models against PyTorch, and their code with real compilers.

Each model must match by the rule of --expect within two minutes, compiling included. ptxas must
accept its PTX for sm_75, sm_80, sm_90 and sm_120; source goes to the compilers of check-source, and
SPIR-V to spirv-val. In PTX, each convolution and matmul with weights must have a tiled kernel. A
model that is not exported yet is downloaded from Hugging Face, and exported with torch-mlir.
"""

import argparse
import json
import os
import sys
import tempfile
import time
from pathlib import Path

from .cases import Case
from .exports import MODELS, PRODUCTS, exported
from .gpu.instructions import TILED_FMA, require
from .gpu.pieces import CheckError
from .program import TosacError, tosac
from .source_check.compilers import RefusedError
from .source_check.judge import judge_kernels
from .tools import ARCHITECTURES, MissingToolError, PtxasError, assemble, in_ci, tool
from .vulkan import validate_modules

TARGETS = ("ptx", "cuda", "hip", "metal", "spirv")
LIMIT_SECONDS = 120


def matches_pytorch(case: Case, device: str, flags: list[str]) -> bool:
    start = time.monotonic()
    try:
        problem = case.mismatch("--device", device, *flags, timeout=LIMIT_SECONDS)
    except TosacError as error:
        problem = str(error)
    if problem:
        print(f"{case.name}: FAILED on {device}: {problem}", flush=True)
        return False
    seconds = time.monotonic() - start
    print(f"{case.name}: matches PyTorch on {device}; {seconds:.1f} s with compiling", flush=True)
    return True


def judge_code(bundle: Path) -> None:
    manifest = json.loads((bundle / "manifest.json").read_text())
    if manifest["target"] == "ptx":
        assemble(tool("ptxas"), (bundle / "kernels.ptx").read_text(), manifest["arch"])
    elif manifest["target"] == "spirv":
        validate_modules(bundle)
    else:
        judge_kernels(bundle)


def is_accepted(case: Case, flags: list[str]) -> bool:
    """By the target's real compiler. In PTX, each product must have a tiled kernel."""
    what = " ".join(flags)
    try:
        with tempfile.TemporaryDirectory() as folder:
            tosac("compile", case.model, *flags, "-o", Path(folder, "bundle"))
            judge_code(Path(folder, "bundle"))
            require(Path(folder, "bundle"), {TILED_FMA: PRODUCTS[case.name]})
    except MissingToolError as error:
        print(f"{case.name}: {'FAILED' if in_ci() else 'skipped'} for {what}: {error}", flush=True)
        return not in_ci()
    except (TosacError, PtxasError, RefusedError, CheckError) as error:
        print(f"{case.name}: FAILED for {what}: {error}", flush=True)
        return False
    print(f"{case.name}: the code for {what} is accepted", flush=True)
    return True


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/check-pretrained", description=__doc__)
    parser.add_argument("--model", choices=MODELS, help="check only this one")
    parser.add_argument("--device", default="sim", help="where to run them (default: sim)")
    parser.add_argument("--target", choices=TARGETS, default="ptx", help="(default: ptx)")
    parser.add_argument("--arch", help="(default: tosac's, and for ptxas several)")
    parser.add_argument(
        "--exports",
        type=Path,
        default=Path(os.environ["TOSAC_CACHE"], "exports"),
        metavar="DIR",
        help="holds a case folder for each model; missing ones are exported (default: the cache)",
    )
    args = parser.parse_args()
    flags = ["--target", args.target, *(["--arch", args.arch] if args.arch else [])]
    judged = [flags]
    if args.target == "ptx" and not args.arch:
        judged = [[*flags, "--arch", arch] for arch in ARCHITECTURES]
    passed = []
    for name in [args.model] if args.model else MODELS:
        case = Case(exported(name, args.exports))
        passed.append(matches_pytorch(case, args.device, flags))
        passed += [is_accepted(case, each) for each in judged]
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
