"""Runs the node tests that the `onnx` package generates, and judges them as its own runner does."""

import argparse
import copy
import random
import re
import sys
import warnings
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from os import cpu_count
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from onnx.backend.test.case.node import collect_testcases
from onnx.reference import ReferenceEvaluator

from .python_package import make_importable

# Booleans, the integers of 8 to 64 bits and the floats of 16 to 64.
PLAIN_TYPES = {1, 2, 3, 4, 5, 6, 7, 9, 10, 11, 12, 13, 16}
# The second is refused, and right once its shapes or axes are initializers, as in exported models.
# The third misses the expected values, and matches another evaluation of its graph.
VERDICTS = ("right", "right with constants", "disputed", "refused", "wrong")


@dataclass(frozen=True)
class Outcome:
    name: str
    operator: str
    verdict: str
    detail: str = ""


def plain_cases() -> list[Any]:
    with warnings.catch_warnings(action="ignore"):
        cases = collect_testcases(None)

    def is_plain(graph: Any) -> bool:
        values = [*graph.input, *graph.output]
        return all(each.type.tensor_type.elem_type in PLAIN_TYPES for each in values)

    return [case for case in cases if is_plain(case.model.graph)]


def as_array(value: Any) -> Any:
    is_proto = isinstance(value, onnx.TensorProto)
    return onnx.numpy_helper.to_array(value) if is_proto else np.asarray(value)


def compare(got: Any, want: Any, case: Any) -> None:
    is_bf16 = want.dtype.name == "bfloat16"
    assert got.shape == want.shape, f"the shape is {got.shape}, not {want.shape}"
    assert got.dtype == want.dtype or is_bf16, f"the type is {got.dtype}, not {want.dtype}"
    if want.dtype.kind in "biu":
        return np.testing.assert_array_equal(got, want)
    rtol = max(case.rtol, 2**-6) if is_bf16 else case.rtol
    np.testing.assert_allclose(got.astype(float), want.astype(float), rtol, case.atol)


def agrees(got: Sequence[Any], want: Sequence[Any], case: Any) -> bool:
    try:
        for one, other in zip(got, want, strict=True):
            compare(one, other, case)
    except AssertionError:
        return False
    return True


def second_opinions(case: Any, whole: Any, inputs: list[Any], outputs: list[Any]) -> Iterator[Any]:
    """Other results of the test's own graph. `whole` is the test that it expands, or itself."""

    def named(model: Any, arrays: list[Any]) -> dict[str, Any]:
        return dict(zip((each.name for each in model.graph.input), arrays, strict=True))

    yield ReferenceEvaluator(case.model).run(None, named(case.model, inputs))
    if any(each.dtype == np.float16 for each in inputs):
        # The expected values were rounded after each step, and these only once.
        wide = [each.astype(np.float32) if each.dtype == np.float16 else each for each in inputs]
        exact = ReferenceEvaluator(whole.model).run(None, named(whole.model, wide))
        yield [one.astype(want.dtype) for one, want in zip(exact, outputs, strict=True)]
    with suppress(Exception):
        session = onnxruntime.InferenceSession(case.model.SerializeToString())
        yield session.run(None, named(case.model, inputs))


def with_constants(case: Any, inputs: list[Any]) -> tuple[Any, list[Any]]:
    """The model with its later inputs as initializers, or all if it makes a tensor from numbers."""
    model, kept = copy.deepcopy(case.model), int(inputs[0].ndim > 0 and "ofshape" not in case.name)
    for value, array in [*zip(model.graph.input, inputs, strict=True)][kept:]:
        model.graph.initializer.append(onnx.numpy_helper.from_array(array, value.name))
    return model, inputs[:kept]


def attempt(case: Any, whole: Any, makes_constants: bool) -> tuple[str, str]:
    import tosac

    try:
        for data in case.data_sets:
            inputs, outputs = ([*map(as_array, side)] for side in data)
            model, given = with_constants(case, inputs) if makes_constants else (case.model, inputs)
            got = tosac.compile(model.SerializeToString(), device="sim", cache=False)(*given)
            if not agrees(got, outputs, case):
                if any(
                    agrees(got, it, case) for it in second_opinions(case, whole, inputs, outputs)
                ):
                    return "disputed", ""
                for one, want in zip(got, outputs, strict=True):
                    compare(one, want, case)
    except (tosac.Error, AssertionError) as error:
        is_refused = getattr(error, "kind", "") == "unsupported"
        return "refused" if is_refused else "wrong", " ".join(str(error).split())[:400]
    return "right", ""


def judge(case: Any, whole: Any) -> Outcome:
    verdict, detail = attempt(case, whole, False)
    if verdict == "refused" and "depends on a tensor's values" in detail:
        verdict, detail = attempt(case, whole, True)
        verdict = "right with constants" if verdict == "right" else verdict
    return Outcome(case.name, whole.model.graph.node[-1].op_type, verdict, detail)


def table(outcomes: Sequence[Outcome]) -> str:
    verdicts = defaultdict[str, Counter[str]](Counter)
    for outcome in outcomes:
        verdicts[outcome.operator][outcome.verdict] += 1
    groups: dict[str, list[str]] = {"all": [], "some": [], "none": []}
    for operator, own in sorted(verdicts.items()):
        right, total = own["right"] + own["right with constants"], own.total()
        group = "all" if right == total else "some" if right else "none"
        name = operator + "†" * bool(own["right with constants"])
        groups[group].append(f"{name} {right}/{total}" if group == "some" else name)
    rows = [f"| {group} | {', '.join(operators)} |" for group, operators in groups.items()]
    return "\n".join(["| tests that are right | operators |", "| --- | --- |", *rows])


def main() -> None:
    parser = argparse.ArgumentParser("check-onnx", description=__doc__)
    parser.add_argument("--match", default="", help="a pattern for the tests' names")
    parser.add_argument("--count", type=int, help="a seeded sample of so many")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--least", type=float, default=0, help="the share that must be right")
    parser.add_argument("--log", type=Path, help="a file for each test's verdict")
    parser.add_argument("--table", action="store_true", help="print the table by operator")
    args = parser.parse_args()
    make_importable()
    cases = plain_cases()
    by_name = {case.name: case for case in cases}
    cases = [case for case in cases if re.search(args.match, case.name)]
    if args.count:
        cases = random.Random(args.seed).sample(cases, min(args.count, len(cases)))
    if not cases:
        sys.exit("no test matches")
    with ThreadPoolExecutor(cpu_count()) as pool:
        wholes = (by_name.get(case.name.partition("_expanded")[0], case) for case in cases)
        outcomes = [*pool.map(judge, cases, wholes)]
    lines = [f"{each.verdict}\t{each.name}\t{each.detail}\n" for each in outcomes]
    if args.log:
        args.log.write_text("".join(lines))
    sys.stdout.writelines(line for line in lines if line.startswith("wrong"))
    if args.table:
        print(table(outcomes))
    counts = Counter(each.verdict for each in outcomes)
    share = counts["right"] / len(outcomes)
    print(*(f"{counts[verdict]} {verdict}" for verdict in VERDICTS), sep=", ")
    print(f"{share:.1%} are right as they are")
    sys.exit(bool(counts["wrong"]) or share < args.least)


if __name__ == "__main__":
    main()
