"""Generates Arm's TOSA 1.0 conformance suite, runs it with tosac, and judges with tosa_verify."""

import argparse
import os
import shutil
import sys
import tempfile
from pathlib import Path

from ..program import TIMEOUT_SECONDS
from ..tools import tosac_path
from . import report, suite
from .judge import BAD, GOOD, Machine, Verdict, judge
from .outside import ToolError, mlir_opt


def positive(text: str) -> int:
    if (number := int(text)) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return number


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/conformance", description=__doc__)
    add = parser.add_argument
    every = suite.operations()
    add("--op", nargs="+", choices=every, default=every, metavar="OP", help="(default: all)")
    add(
        "--profile",
        nargs="+",
        choices=suite.PROFILES,
        default=suite.PROFILES,
        help="(default: all)",
    )
    add(
        "--extension",
        nargs="*",
        choices=suite.EXTENSIONS,
        default=suite.EXTENSIONS,
        metavar="NAME",
        help=f"those that cases may need; none if empty (default: {' '.join(suite.EXTENSIONS)})",
    )
    add(
        "--needing",
        nargs="+",
        choices=suite.EXTENSIONS,
        default=(),
        metavar="NAME",
        help="only cases that need one of these extensions",
    )
    add("--case", default="", metavar="TEXT", help="only cases with this in their names")
    add(
        "--sample",
        type=positive,
        metavar="N",
        help="of each operation, at most N valid and N ERROR_IF cases",
    )
    add("--seed", type=int, default=0, help="chooses the sample (default: 0)")
    add("--target", default="ptx", help="(default: ptx)")
    add("--arch", help="(default: tosac's)")
    add("--device", default="sim", help="(default: sim)")
    add(
        "--timeout",
        type=positive,
        default=TIMEOUT_SECONDS,
        metavar="SECONDS",
        help=f"for each case (default: {TIMEOUT_SECONDS:.0f})",
    )
    add("--keep", action="store_true", help="keep newly generated cases in the cache")
    add(
        "--resume",
        action="store_true",
        help="skip cases that this build has finished with these options",
    )
    return parser.parse_args()


def judge_and_keep(case: suite.SuiteCase, machine: Machine, failures: Path) -> Verdict:
    """The files of a case that does not pass stay in a folder of its name."""
    shutil.rmtree(failures / case.name, ignore_errors=True)
    with tempfile.TemporaryDirectory() as work:
        verdict = judge(case, machine, Path(work))
        if verdict.status not in GOOD:
            shutil.copytree(work, failures / case.name)
            shutil.copy(case.description_file, failures / case.name)
    return verdict


def run_operation(
    operation: str,
    selection: suite.Selection,
    machine: Machine,
    cache: Path,
    record: report.Record,
    args: argparse.Namespace,
) -> list[Verdict]:
    folder = cache / "cases" / operation
    keep = args.keep or folder.exists()
    verdicts = record.load_begun(operation) if args.resume else []
    judged = {verdict.case for verdict in verdicts}
    try:
        for case in selection.choose(suite.generate(operation, folder)):
            if case.name not in judged:
                verdicts.append(judge_and_keep(case, machine, cache / "failures"))
                record.save(operation, verdicts, finished=False)
    finally:
        if not keep:
            shutil.rmtree(folder, ignore_errors=True)
    record.save(operation, verdicts, finished=True)
    return verdicts


def main() -> int:
    args = parse_arguments()
    if not tosac_path().is_file():
        sys.exit(f"{tosac_path()} is missing; run `cargo build --release`")
    mlir_opt()
    cache = suite.cache_folder(Path(os.environ["TOSAC_CACHE"]).absolute())
    machine = Machine(args.target, args.device, args.arch, args.timeout)
    selection = suite.Selection(
        args.profile, args.extension, args.case, args.sample, args.seed, args.needing
    )
    record = report.Record(cache / "results", machine, selection)

    print(report.heading(), flush=True)
    everything: list[Verdict] = []
    for operation in dict.fromkeys(args.op):
        verdicts = record.load(operation) if args.resume else None
        if verdicts is None:
            verdicts = run_operation(operation, selection, machine, cache, record, args)
        print(report.counts(operation, verdicts), flush=True)
        everything += verdicts
    print(report.counts("total", everything))

    if exceptions := report.exceptions(everything):
        print("", *exceptions, f"\nTheir files are in {cache / 'failures'}", sep="\n")
    if not any(verdict.status in GOOD + BAD for verdict in everything):
        sys.exit("no case was judged")
    return 1 if any(verdict.status in BAD for verdict in everything) else 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except ToolError as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        sys.exit("interrupted; add --resume to go on")
