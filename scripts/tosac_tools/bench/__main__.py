"""Measures compile time, memory, launches and kernel quality, beside IREE.

It compiles for sm_80, and installs IREE into the cache on first use. It exits with 1 if tosac fails
on a program, but not for a missed goal.
"""

import argparse
import datetime
import json
import sys
from pathlib import Path

from .. import ROOT
from ..cases import Case, find_cases
from ..program import TosacError, tosac
from ..tools import MissingToolError, case_folders
from .chart import svg
from .measuring import PARTS, Bench, machine
from .results import FORMAT_VERSION, Results, failures
from .tables import markdown


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__)
    add = parser.add_argument
    add(
        "folders",
        nargs="*",
        type=Path,
        help="case folders for the part `models` (default: tests/cases/models, $TOSAC_MODEL_CASES)",
    )
    add("--part", action="append", choices=PARTS, help="may be repeated (default: all)")
    add("--runs", type=positive, default=1, metavar="N", help="take medians of N (default: 1)")
    add("--launch-limit", type=positive, metavar="N", help="a goal for all the models' launches")
    add("--iree-from", type=Path, metavar="JSON", help="reuse IREE's figures from an earlier run")
    add("--show", type=Path, metavar="JSON", help="measure nothing, and report an earlier run")
    add(
        "--json", type=Path, default=ROOT / "target/bench.json", help="(default: target/bench.json)"
    )
    add("--svg", type=Path, help="draw a chart")
    return parser.parse_args()


def load(file: Path) -> Results:
    try:
        results: Results = json.loads(file.read_text())
    except (OSError, ValueError) as error:
        sys.exit(f"cannot read {file}: {error}")
    if not isinstance(results, dict) or results.get("format_version") != FORMAT_VERSION:
        sys.exit(f"{file} is not from this version of scripts/bench")
    return results


def write(file: Path, text: str) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text)


def model_cases(given: list[Path]) -> list[Case]:
    """A model that is in two folders counts once."""
    folders = given or [ROOT / "tests/cases/models", *case_folders()[1:]]
    for folder in folders:
        if not find_cases(folder):
            sys.exit(f"{folder} holds no case: no model.mlir is under it")
    return list({(c.name, c.model.read_bytes()): c for c in find_cases(*folders)}.values())


def measure(args: argparse.Namespace) -> Results:
    cases = model_cases(args.folders)
    results = Results(
        format_version=FORMAT_VERSION,
        date=datetime.date.today().isoformat(),
        machine=machine(),
        tosac=tosac("--version").strip(),
        runs=args.runs,
        launch_limit=args.launch_limit,
    )
    bench = Bench(results, load(args.iree_from) if args.iree_from else None)
    for part in PARTS:
        if part in (args.part or PARTS):
            bench.measure(part, cases)
            write(args.json, json.dumps(results, indent=2) + "\n")
    print(f"wrote {args.json}\n", file=sys.stderr)
    return results


def main() -> int:
    args = arguments()
    try:
        results = load(args.show) if args.show else measure(args)
    except (TosacError, MissingToolError) as error:
        sys.exit(str(error))
    results["launch_limit"] = args.launch_limit or results["launch_limit"]
    print(markdown(results))
    if args.svg:
        chart = svg(results)
        if not chart:
            sys.exit("there is nothing to draw: no program went through both compilers")
        write(args.svg, chart)
    return 1 if failures(results) else 0


if __name__ == "__main__":
    sys.exit(main())
