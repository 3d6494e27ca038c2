"""Checks pretrained ResNet-18 and MiniLM-L6 against PyTorch, and their PTX with ptxas."""

import argparse
import os
import subprocess
import sys
import time
from pathlib import Path

from . import ROOT
from .cases import Case
from .program import TosacError, tosac
from .tools import ARCHITECTURES, PtxasError, assemble, find_tool, in_ci

MODELS = ("resnet18", "minilm_l6")
LIMIT_SECONDS = 120


def export(case: Case) -> None:
    print(f"{case.name}: exporting to {case.folder}", flush=True)
    exporter = [str(ROOT / "scripts/torch-python"), "-m", "tosac_tools.export_pretrained"]
    if subprocess.run([*exporter, case.name, case.folder]).returncode:
        sys.exit(f"could not export {case.name}")


def matches_pytorch(case: Case, device: str) -> bool:
    start = time.monotonic()
    try:
        problem = case.mismatch("--device", device, timeout=LIMIT_SECONDS)
    except TosacError as error:
        problem = str(error)
    if problem:
        print(f"{case.name}: FAILED on {device}: {problem}", flush=True)
        return False
    seconds = time.monotonic() - start
    print(f"{case.name}: matches PyTorch on {device}; {seconds:.1f} s with compiling", flush=True)
    return True


def assembles(case: Case, arch: str) -> bool:
    ptxas = find_tool("ptxas")
    if not ptxas:
        verdict = "FAILED" if in_ci() else "skipped"
        print(f"{case.name}: {verdict} for {arch}: ptxas is not installed", flush=True)
        return not in_ci()
    try:
        assemble(ptxas, tosac("compile", case.model, "--arch", arch), arch)
    except (TosacError, PtxasError) as error:
        print(f"{case.name}: FAILED for {arch}: {error}", flush=True)
        return False
    print(f"{case.name}: ptxas accepts the PTX for {arch}", flush=True)
    return True


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/check-pretrained", description=__doc__)
    parser.add_argument("--model", choices=MODELS, help="check only this one")
    parser.add_argument("--device", default="sim", help="where to run them (default: sim)")
    parser.add_argument(
        "--exports",
        type=Path,
        default=Path(os.environ["TOSAC_CACHE"], "exports"),
        metavar="DIR",
        help="holds a case folder for each model; missing ones are exported (default: the cache)",
    )
    args = parser.parse_args()
    passed = []
    for name in [args.model] if args.model else MODELS:
        case = Case(args.exports / name)
        if not case.model.exists():
            export(case)
        passed.append(matches_pytorch(case, args.device))
        passed += [assembles(case, arch) for arch in ARCHITECTURES]
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
