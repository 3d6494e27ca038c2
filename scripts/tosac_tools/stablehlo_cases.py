"""Runs the programs in `stablehlo/testdata` of a checkout of openxla/stablehlo on sim."""

import argparse
import random
import re
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from os import cpu_count
from pathlib import Path

import numpy as np

from .python_package import make_importable

CHECK = re.compile(r"\s*stablehlo\.custom_call @check\.\w+\((.*?)\) .*?: \((.*)\) -> \(\)")
# Of a value, and of the mean size of all.
TOLERANCES = {"bf16": 2**-6, "f16": 2**-9, "f32": 1e-5, "f64": 1e-12}


def returning_checked(text: str) -> tuple[str, list[str]]:
    """The program whose results are each checked value and what it should be, and their types."""
    checks = CHECK.findall(text)
    names, types = (", ".join(each[side] for each in checks) for side in (0, 1))
    text = re.sub(r"(@main\(\)) -> .*\{$", rf"\1 -> ({types}) {{", CHECK.sub("", text), flags=re.M)
    start = text.index("@main()")
    rest = re.sub(r"(?m)^    return .*", f"return {names} : {types}", text[start:], count=1)
    return text[:start] + rest, types.split(", ")


def judge(path: Path) -> tuple[str, str]:
    import tosac

    text, types = returning_checked(path.read_text())
    try:
        results = tosac.compile(text, device="sim", cache=False)()
        for got, want, own in zip(results[::2], results[1::2], types[::2], strict=True):
            tolerance = TOLERANCES.get(re.split("[<x]", own)[-1][:-1], 0)
            if not tolerance:
                np.testing.assert_array_equal(got, want)
                continue
            got, want = got.astype(float), want.astype(float)
            scale = np.abs(want[np.isfinite(want)]).sum() / max(want.size, 1)
            np.testing.assert_allclose(got, want, tolerance, tolerance * scale)
    except (tosac.Error, AssertionError) as error:
        is_refused = getattr(error, "kind", "") == "unsupported"
        return "refused" if is_refused else "wrong", " ".join(str(error).split())[:300]
    return "right", ""


def main() -> None:
    parser = argparse.ArgumentParser("check-stablehlo", description=__doc__)
    parser.add_argument("checkout", type=Path)
    parser.add_argument("--count", type=int, default=300, help="a seeded sample of so many")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    make_importable()
    paths = sorted(args.checkout.glob("stablehlo/testdata/*.mlir"))
    if not paths:
        sys.exit(f"{args.checkout} has no stablehlo/testdata")
    paths = random.Random(args.seed).sample(paths, min(args.count, len(paths)))
    with ThreadPoolExecutor(cpu_count()) as pool:
        outcomes = [*pool.map(judge, paths)]
    for path, (verdict, why) in zip(paths, outcomes, strict=True):
        if why:
            print(verdict, path.stem, why, sep="\t")
    counts = Counter(verdict for verdict, _ in outcomes)
    print(*(f"{counts[verdict]} {verdict}" for verdict in ("right", "refused", "wrong")), sep=", ")
    sys.exit(bool(counts["wrong"]))


if __name__ == "__main__":
    main()
