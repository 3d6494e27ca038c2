"""Checks strict torch.compile on pretrained models, and times compiles and calls."""

import argparse
import statistics
import sys
import tempfile
import time
from typing import Any

import torch

from . import first_call, mock_torch
from .cases import difference
from .export_pretrained import MODELS
from .exports import exported
from .python_package import make_importable

USUAL_PARTS = ("resnet18", "minilm_l6", "cache", "first-call", "call")
# Of the time of a cold compile.
CACHED_SHARE = 1 / 5


def matches_eager(name: str, device: str, freeze: bool) -> bool:
    model, inputs = MODELS[name]()
    options = {"strict": True, "freeze": freeze, "device": device}
    torch.compiler.reset()
    with torch.no_grad():
        want = as_tuple(model.eval()(*inputs))
        start = time.monotonic()
        got = as_tuple(
            torch.compile(model, backend="tosac", fullgraph=True, options=options)(*inputs)
        )
    seconds = time.monotonic() - start
    what = f"{name}{', frozen' if freeze else ''}"
    for i, (result, right) in enumerate(zip(got, want, strict=True)):
        if why := difference(result.numpy(), right.numpy()):
            print(f"{what}: FAILED on {device}: result {i} {why}", flush=True)
            return False
    print(f"{what}: matches eager on {device}; {seconds:.1f} s with compiling", flush=True)
    return True


def as_tuple(results: Any) -> tuple[Any, ...]:
    return results if isinstance(results, tuple) else (results,)


def cache_is_quick() -> bool:
    import tosac

    model = exported("resnet18") / "model.mlir"

    def seconds(cache: Any, is_hit: bool) -> float:
        start = time.perf_counter()
        assert tosac.compile(model, device="sim", cache=cache).cached == is_hit
        return time.perf_counter() - start

    with tempfile.TemporaryDirectory() as folder:
        seconds(folder, False)
        # The cold time has no cache, so that filling one does not flatter the ratio.
        pairs = [(seconds(False, False), seconds(folder, True)) for _ in range(5)]
    cold, cached = map(statistics.median, zip(*pairs, strict=True))
    is_quick: bool = cached < CACHED_SHARE * cold
    times = f"ResNet-18 takes {cold:.2f} s cold and {cached:.2f} s cached, {cached / cold:.0%}"
    print(f"cache: {'' if is_quick else 'FAILED: '}{times}; the goal is under {CACHED_SHARE:.0%}")
    return is_quick


def main() -> int:
    timed = {
        "cache": cache_is_quick,
        "first-call": first_call.is_quick,
        "call": mock_torch.call_is_quick,
    }
    parser = argparse.ArgumentParser(prog="scripts/check-python", description=__doc__)
    parser.add_argument(
        "--part",
        action="append",
        choices=(*MODELS, *timed),
        help=f"may be repeated (default: {', '.join(USUAL_PARTS)})",
    )
    parser.add_argument("--device", default="sim", help="where to run the models (default: sim)")
    args = parser.parse_args()
    make_importable()
    passed = []
    for part in args.part or USUAL_PARTS:
        if part in timed:
            passed.append(timed[part]())
        else:
            passed += [matches_eager(part, args.device, freeze) for freeze in (False, True)]
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
