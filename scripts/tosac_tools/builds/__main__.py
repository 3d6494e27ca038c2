"""Compares two builds of tosac on the test models and on the workloads of compare-triton.

Exits with 1 if the new build fails on a program, if one of its kernels spills, if a workload's
estimate is over 1.05 times the old one, or if a part takes over 1.1 times the CPU time to compile.
"""

import argparse
import json
import shutil
import sys
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

from .. import ROOT
from ..bench.usage import CommandError
from ..options import pattern
from ..sass.measuring import ARCHITECTURES
from ..tools import MissingToolError
from .comparison import Pair, compare, failures
from .figures import Build
from .subjects import PARTS, subjects
from .tables import report

DEFAULT_ARCHITECTURES = {"models": ("sm_80",), "workloads": ARCHITECTURES}


def program(text: str) -> Path:
    if found := shutil.which(text):
        return Path(found).absolute()
    raise argparse.ArgumentTypeError(f"{text} is not a program")


def count(text: str) -> int:
    if int(text) < 0:
        raise ValueError(text)
    return int(text)


def arguments(words: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/compare-builds", description=__doc__)
    add = parser.add_argument
    add("old", type=program, help="a tosac program")
    add("new", type=program, help="another")
    add("--part", action="append", choices=PARTS, help="may be repeated (default: all)")
    add("--only", type=pattern, default="", metavar="REGEX", help="of the programs' names")
    add(
        "--arch",
        action="append",
        choices=ARCHITECTURES,
        help="may be repeated (default: sm_80 for models, all for workloads)",
    )
    add("--runs", type=count, default=3, metavar="N", help="timed compiles, or 0 (default: 3)")
    add("--json", type=Path, metavar="FILE", help="write every figure here, with the schedules")
    add(
        "--keep",
        type=Path,
        default=ROOT / "target/compare-builds",
        metavar="DIR",
        help="holds figures and SASS for later runs (default: target/compare-builds)",
    )
    return parser.parse_args(words)


def main(words: Sequence[str] | None = None) -> int:
    args = arguments(words)
    chosen = [it for it in subjects(args.part or PARTS) if args.only.search(it.name)]
    if not chosen:
        sys.exit(f"no program matches {args.only.pattern}")
    builds = Pair(Build(args.old, args.keep), Build(args.new, args.keep))
    comparisons = []
    for number, subject in enumerate(chosen, 1):
        print(f"{number}/{len(chosen)} {subject.name}", file=sys.stderr, flush=True)
        architectures = sorted(set(args.arch or DEFAULT_ARCHITECTURES[subject.part]))
        try:
            comparisons.append(compare(subject, builds, architectures, args.runs))
        except (CommandError, MissingToolError) as error:
            sys.exit(f"{subject.name}: {error}")

    failed = failures(comparisons)
    print(report(comparisons), end="\n\n")
    print("\n".join(f"FAILED: {it}" for it in failed) or "No check failed.")
    if args.json:
        everything = {
            "old": str(args.old),
            "new": str(args.new),
            "programs": [asdict(it) for it in comparisons],
            "failures": failed,
        }
        args.json.parent.mkdir(parents=True, exist_ok=True)
        args.json.write_text(json.dumps(everything, indent=1) + "\n")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
