"""Compiles MLIR files for every source target, and has real compilers judge the source."""

import argparse
import sys
import tempfile
from collections import Counter
from pathlib import Path

from ..program import TosacError, tosac
from ..targets import COMPILED, Target, named
from ..tools import MissingToolError, in_ci
from .compilers import RefusedError
from .judge import judge_host_function, judge_kernels


def verdict(model: Path, target: Target, host: bool) -> tuple[str, str]:
    with tempfile.TemporaryDirectory() as folder:
        bundle = Path(folder, "bundle")
        try:
            tosac("compile", model, *target.flags, "-o", bundle)
            judge_kernels(bundle)
            if host:
                judge_host_function(bundle, target)
        except TosacError as error:
            # Input that tosac refuses leaves no source to judge.
            return "not compiled" if error.status == 1 else "FAILED", error.message
        except RefusedError as error:
            return "FAILED", str(error)
        except MissingToolError as error:
            return "FAILED" if in_ci() else "skipped", str(error)
    return "accepted", ""


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/check-source", description=__doc__)
    parser.add_argument("paths", nargs="+", type=Path, metavar="FILE_OR_FOLDER")
    parser.add_argument(
        "--target",
        type=named,
        action="extend",
        help=f"only this one; may be repeated: hip, {', '.join(map(str, COMPILED))}",
    )
    parser.add_argument(
        "--host", action="store_true", help="also compile the host function, with nvcc and clang"
    )
    args = parser.parse_args()
    models = []
    for path in args.paths:
        found = [path] if path.is_file() else sorted(path.rglob("*.mlir"))
        models += found or parser.error(f"{path} is no file, and has no .mlir file under it")

    counts: Counter[str] = Counter()
    for model in models:
        for target in args.target or COMPILED:
            status, detail = verdict(model, target, args.host)
            counts[status] += 1
            print(f"{model} for {target}: {status}\n{detail}".rstrip(), flush=True)
    print(", ".join(f"{count} {status}" for status, count in sorted(counts.items())))
    if counts.keys() == {"not compiled"}:
        sys.exit("there was no source to judge")
    return 1 if counts["FAILED"] else 0


if __name__ == "__main__":
    sys.exit(main())
