"""Compares the machine code of tosac's kernels with Triton's for the same work. Needs no GPU."""

import argparse
import json
import os
import sys
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path

from ..manifest import read_call
from ..options import pattern
from ..program import TosacError, tosac
from ..tools import MissingToolError, PtxasError
from . import triton_side
from .assembler import ptxas_version
from .estimate import Chip
from .measuring import ARCHITECTURES, Row, launches_of, measure
from .ratios import speeds, summary
from .tables import LEGEND, table
from .workloads import Workload, workloads


def compare(workload: Workload, architectures: Sequence[str], folder: Path) -> Iterator[Row]:
    """`folder` keeps the SASS."""
    with tempfile.TemporaryDirectory() as scratch:
        model = Path(scratch, "model.mlir")
        shapes = workload.write(model)
        for arch in architectures:
            bundle = Path(scratch, arch)
            tosac("compile", model, "--arch", arch, "-o", bundle)
            yield measure(workload, "tosac", arch, launches_of(read_call(bundle, shapes)), folder)
    for arch in sorted({"sm_80" if it == "sm_80" else "sm_90a" for it in architectures}):
        launch = triton_side.launch_of(workload.peers[arch != "sm_80"], arch)
        yield measure(workload, "triton", arch, [launch], folder)


def main() -> int:
    parser = argparse.ArgumentParser(
        prog="scripts/compare-triton",
        description=f"{__doc__}\n\n{LEGEND}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("--only", type=pattern, default="", metavar="REGEX", help="of the workloads' names")
    add("--arch", action="append", choices=ARCHITECTURES, help="may be repeated (default: 80, 90a)")
    add("--json", type=Path, metavar="FILE", help="write every figure here")
    add("--keep", type=Path, metavar="DIR", help="leave the SASS here, and reuse what is there")
    args = parser.parse_args()
    os.environ.setdefault("TRITON_DISABLE_LINE_INFO", "1")
    chosen = [it for it in workloads() if args.only.search(it.name)]
    if not chosen:
        parser.error(f"no workload matches {args.only.pattern}")

    rows: list[Row] = []
    status = 0
    architectures = sorted(set(args.arch or ("sm_80", "sm_90a")))
    with tempfile.TemporaryDirectory() as scratch:
        for workload in chosen:
            try:
                rows += compare(workload, architectures, args.keep or Path(scratch))
            except (TosacError, PtxasError) as error:
                print(f"error: {workload.name}: {error}", file=sys.stderr)
                status = 1
            except MissingToolError as error:
                sys.exit(str(error))
    if rows:
        print(table(rows), summary(rows, chosen), sep="\n\n")
    if args.json:
        tools = {"ptxas": ptxas_version(), "triton": triton_side.VERSION}
        everything = {"tools": tools, "chip": asdict(Chip()), "rows": [asdict(it) for it in rows]}
        everything["speeds"] = speeds(rows, chosen)
        args.json.write_text(json.dumps(everything, indent=1) + "\n")
    return status


if __name__ == "__main__":
    sys.exit(main())
