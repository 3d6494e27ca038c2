"""A size may be 0, at a call or when compiling."""

import itertools
import json
import random
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import pytest

from dynamic_program import DynamicProgram, Sizes, Value, fixing, open_type
from host_program import Caller
from tosac_tools import ROOT
from tosac_tools.cases import Case
from tosac_tools.program import Array, TosacError, run_files, run_text, tosac, write_program
from tosac_tools.targets import CUDA, GFX942, SIMULATED, SPIRV, WGSL, Target
from tosac_tools.tools import is_full_run

on_all = pytest.mark.on_source(3, 40, targets=(*SIMULATED, SPIRV, WGSL), and_ptx=True)
Build = Callable[[DynamicProgram], Sequence[Value]]


class Compiled:
    def __init__(self, folder: Path, text: str, *flags: str) -> None:
        self.folder, self.bundle = folder, folder / "bundle"
        tosac("compile", write_program(folder, text, [])[0], "-o", self.bundle, *flags)

    def __call__(self, inputs: Sequence[Array]) -> list[Array]:
        return run_files(self.bundle, write_program(self.folder, "", inputs)[1], "--device", "sim")


def assert_same(got: Sequence[Array], expected: Sequence[Array], sizes: Sizes) -> None:
    for result, want in zip(got, expected, strict=True):
        assert result.shape == want.shape, sizes
        np.testing.assert_allclose(result, want, rtol=1e-4, atol=1e-5, err_msg=str(sizes))


def reductions(p: DynamicProgram) -> list[Value]:
    x = p.argument("a", "b")
    total = p.reduce("sum", x, 1)
    later = p.elementwise("add", p.reduce("product", x, 0), p.number(2.0, rank=2))
    return [total, later, p.reduce("max", x, 1), p.reduce("sum", total, 0), p.softmax(x)]


def matmul_with_bias(p: DynamicProgram) -> list[Value]:
    product = p.matmul(p.elementwise("exp", p.argument(1, "a", "b")), p.argument(1, "b", 20))
    return [p.elementwise("add", product, p.argument(1, 1, 20))]


def key_cache(p: DynamicProgram) -> list[Value]:
    new = p.argument(2, "a", 16)
    keys = p.concat([p.argument(2, "b", 16), new], 1)
    return [p.attention(p.elementwise("tanh", new), keys, keys), keys]


def cross_attention(p: DynamicProgram) -> list[Value]:
    keys = p.argument(2, "b", 16)
    return [p.attention(p.elementwise("tanh", p.argument(2, "a", 16)), keys, keys)]


def ends_of_a_concatenation(p: DynamicProgram) -> list[Value]:
    """Which piece has the first element depends on which are empty."""
    x, y = p.argument("a", 4), p.argument("b", 4)
    whole = p.concat([x, y, p.argument(1, 4), x], 0)
    padded = p.pad(y, [0, 1, 1, 0], 7.0)
    ends = [p.slice(it, 0, 0, 1) for it in (whole, p.reverse(whole, 0), padded)]
    return [*ends, whole, p.slice(whole, 0, (x, 0), -1), p.tile(x, (y, 0), 1)]


def broadcast_from_one(p: DynamicProgram) -> list[Value]:
    total = p.elementwise("add", p.argument("a", 1), p.argument("one", "b"))
    return [total, p.reduce("sum", p.concat([total, total], 0), 0), p.reshape(total, -1)]


def no_indices(p: DynamicProgram) -> list[Value]:
    table, indices = p.argument("a", 6, 4), p.argument("a", "b", element="i32")
    rows = p.elementwise("abs", p.gather(table, indices))
    return [rows, p.scatter(table, indices, rows)]


def convolution(p: DynamicProgram) -> list[Value]:
    x = p.convolve(p.argument("a", 3, "b", 4), (4, 8))
    return [x, p.reduce("sum", p.reduce("sum", x, 1), 2)]


def scans_sorts_and_updates(p: DynamicProgram) -> list[Value]:
    def custom(name: str, options: str, compute: Callable[..., Array], *operands: Value) -> Value:
        attributes = {
            "domain_name": "tosac",
            "operator_name": name,
            "implementation_attrs": options,
        }
        quoted = {key: f'"{text}"' for key, text in attributes.items()}
        return p.operation("custom", operands, open_type(2), compute, **quoted)

    def add_at(x: Array, indices: Array, updates: Array) -> Array:
        result = x.copy()
        result[:, indices] += updates
        return result

    x, indices, old = p.argument("a", "b"), p.argument("b", element="i32"), p.argument("a", 7)
    return [
        custom("scan", "axis=1 combiner=add", lambda x: x.cumsum(1), x),
        custom("sort", "axis=1", np.sort, x),
        custom("reduce", "axis=1 combiner=mul", lambda x: x.prod(1, keepdims=True), x),
        custom("update", "axis=1 combiner=add", add_at, old, indices, x),
        custom("update", "axis=1 combiner=add", add_at, p.elementwise("abs", old), indices, x),
    ]


PROGRAMS: list[Build] = [
    reductions,
    matmul_with_bias,
    key_cache,
    cross_attention,
    ends_of_a_concatenation,
    broadcast_from_one,
    no_indices,
    convolution,
    scans_sorts_and_updates,
]
CALLS = [{"a": a, "b": b, "one": 1} for a, b in [(3, 0), (0, 5), (0, 0), (2, 5)]]


@on_all
@pytest.mark.parametrize("build", PROGRAMS)
@pytest.mark.sampled(3)
def test_a_dynamic_size_may_be_0(build: Build, tmp_path: Path) -> None:
    results = build(p := DynamicProgram())
    compiled = Compiled(tmp_path, p.text(*results))
    for sizes in CALLS:
        inputs = p.inputs(sizes)
        assert_same(compiled(inputs), p.expected(inputs, *results), sizes)


@on_all
@pytest.mark.parametrize("build", PROGRAMS)
def test_a_fixed_size_may_be_0(build: Build) -> None:
    results = build(p := DynamicProgram())
    for sizes in CALLS[: 3 if is_full_run() else 2]:
        inputs, flags = p.inputs(sizes), fixing(p.shapes(sizes))
        got = run_text(p.text(*results), inputs, "--device", "sim", *flags)
        assert_same(got, p.expected(inputs, *results), sizes)


@pytest.mark.on_source(1, 8, targets=(CUDA, GFX942))
@pytest.mark.parametrize("build", [reductions, key_cache, no_indices, matmul_with_bias])
def test_the_host_function_takes_them(build: Build, target: Target, tmp_path: Path) -> None:
    results = build(p := DynamicProgram())
    caller = Caller(write_program(tmp_path, p.text(*results), [])[0], target, tmp_path)
    calls = [p.inputs(sizes) for sizes in CALLS]
    for got, inputs, sizes in zip(caller(*calls), calls, CALLS, strict=True):
        assert_same(got, p.expected(inputs, *results), sizes)


def random_program(p: DynamicProgram, rng: random.Random) -> list[Value]:
    """Layout changes, whose indices cancel, between operations that care whether a size is 0."""
    values = [p.argument(1, "a", "b"), p.argument(1, "c", "b")]

    def joined(x: Value) -> Value:
        other = rng.choice(values)
        column = p.reshape(p.reduce("sum", other, 2), 1, (other, 1), 1)
        parts = [x, p.tile(column, 1, 1, (x, 2))]
        return p.concat(rng.sample(parts, 2), 1)

    rules: list[Callable[[Value], Value]] = [
        joined,
        joined,
        lambda x: p.transpose(x, 0, 2, 1),
        lambda x: p.reverse(x, 1),
        lambda x: p.reshape(x, 1, -1, 1),
        lambda x: p.reshape(x, 1, (x, 2), (x, 1)),
        lambda x: p.pad(x, [0, 0, *(rng.randrange(2) for _ in range(4))], 3.0),
        lambda x: p.slice(x, 1, 0, 1),
        lambda x: p.slice(x, 1, 1, -1),
        lambda x: p.slice(x, 2, 0, (rng.choice(values), 1)),
        lambda x: p.reduce("sum", x, rng.choice([1, 2])),
        lambda x: p.elementwise("add", x, p.reduce("sum", x, 1)),
        lambda x: p.matmul(p.transpose(x, 0, 2, 1), x),
    ]
    while len(values) < 8:
        lines = len(p.lines)
        values.append(rng.choice(rules)(rng.choice(values[-2:])))
        try:
            p.expected(p.inputs({"a": 2, "b": 3, "c": 1}), values[-1])
        except ValueError:
            del p.lines[lines:], p.slices[-1], values[-1]
    return values[-2:]


@pytest.mark.parametrize("seed", range(150 if is_full_run() else 6))
def test_a_random_program_agrees_with_numpy_or_both_refuse(seed: int, tmp_path: Path) -> None:
    results = random_program(p := DynamicProgram(), random.Random(seed))
    compiled = Compiled(tmp_path, p.text(*results))
    for a, b, c in itertools.product([0, 2], [0, 3], [0, 1]):
        inputs = p.inputs(sizes := {"a": a, "b": b, "c": c})
        try:
            expected = p.expected(inputs, *results, *p.slices)[: len(results)]
        except ValueError:
            with pytest.raises(TosacError, match=r"'tosa.slice' on line \d+"):
                compiled(inputs)
        else:
            assert_same(compiled(inputs), expected, sizes)


def test_a_call_with_nothing_to_do_launches_nothing(tmp_path: Path) -> None:
    case = Case(ROOT / "tests/cases/linalg/linalg_gpt_block_dynamic_length")
    np.save(path := tmp_path / "input.npy", np.load(case.inputs[0])[:, :0])
    profile = tmp_path / "profile.json"
    (result,) = run_files(case.model, [path], "--device", "sim", "--profile", profile)
    assert result.shape == (1, 0, 32)
    assert json.loads(profile.read_text())["launches"] == 0


@pytest.mark.parametrize(("build", "needed"), [(key_cache, 0), (cross_attention, 1)])
def test_there_is_a_kernel_for_no_keys_only_if_queries_can_be_left(
    build: Build, needed: int, tmp_path: Path
) -> None:
    results = build(p := DynamicProgram())
    manifest = (Compiled(tmp_path, p.text(*results)).bundle / "manifest.json").read_text()
    assert sum(it["name"].endswith("_empty") for it in json.loads(manifest)["kernels"]) == needed


def test_linalg_has_types_with_a_0() -> None:
    text = """func.func @main(%a: tensor<2x0xf32>, %b: tensor<0x3xf32>, %c: tensor<2x3xf32>)
        -> (tensor<2x3xf32>, tensor<2x3xf32>, tensor<0x3xf32>, tensor<0xi32>) {
      %none = arith.constant dense<> : tensor<0xi32>
      %sum = linalg.matmul ins(%a, %b : tensor<2x0xf32>, tensor<0x3xf32>)
          outs(%c : tensor<2x3xf32>) -> tensor<2x3xf32>
      %end = tensor.extract_slice %c[1, 0] [0, 3] [1, 1] : tensor<2x3xf32> to tensor<0x3xf32>
      %same = tensor.insert_slice %b into %c[1, 0] [0, 3] [1, 1]
          : tensor<0x3xf32> into tensor<2x3xf32>
      %all = tensor.concat dim(0) %end, %same
          : (tensor<0x3xf32>, tensor<2x3xf32>) -> tensor<2x3xf32>
      return %sum, %all, %b, %none
          : tensor<2x3xf32>, tensor<2x3xf32>, tensor<0x3xf32>, tensor<0xi32>
    }"""
    a, b, c = (
        np.arange(np.prod(it), dtype=np.float32).reshape(it) for it in [(2, 0), (0, 3), (2, 3)]
    )
    assert_same(run_text(text, [a, b, c], "--device", "sim"), [c, c, b, np.zeros(0)], {})


@on_all
def test_a_loop_over_no_rows_and_an_assertion_about_no_elements(tmp_path: Path) -> None:
    compiled = Compiled(
        tmp_path,
        """!rows = tensor<?x?xf32>
    func.func @main(%x: !rows, %ok: tensor<?xi1>) -> (!rows, index) {
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %n = tensor.dim %x, %c0 : !rows
      %checked = linalg.generic {iterator_types = ["parallel", "parallel"],
          indexing_maps = [affine_map<(i, j) -> (i)>, affine_map<(i, j) -> (i, j)>]}
          ins(%ok : tensor<?xi1>) outs(%x : !rows) {
      ^bb0(%holds: i1, %value: f32):
        cf.assert %holds, "a bad row"
        linalg.yield %value : f32
      } -> !rows
      %r:2 = scf.for %i = %c0 to %n step %c1 iter_args(%y = %checked, %k = %c0) -> (!rows, index) {
        %twice = arith.addf %y, %y : !rows
        %more = arith.addi %k, %n : index
        scf.yield %twice, %more : !rows, index
      }
      return %r#0, %r#1 : !rows, index
    }""",
    )
    for rows, columns, holds in [(0, 4, False), (3, 0, False), (2, 4, True)]:
        x = np.ones((rows, columns), np.float32)
        expected = [x * 2**rows, np.array(rows * rows)]
        assert_same(compiled([x, np.full(rows, holds)]), expected, {"rows": rows})
    with pytest.raises(TosacError, match="a bad row"):
        compiled([np.ones((1, 1), np.float32), np.array([False])])


def argmax(p: DynamicProgram) -> Value:
    return p.operation("argmax", [p.argument(2, "b")], "tensor<2xi32>", np.argmax, axis="1 : i32")


def gather(p: DynamicProgram) -> Value:
    return p.gather(p.argument(1, "b", 2), p.argument(1, 3, element="i32"))


@pytest.mark.parametrize("is_fixed", [False, True])
@pytest.mark.parametrize(
    ("build", "words"),
    [
        (argmax, "'tosa.argmax'.*an empty axis has no greatest element"),
        (gather, "'tosa.gather'.*an operand that is empty"),
        (lambda p: p.slice(p.argument("b", 2), 0, 0, 1), "'tosa.slice'"),
        (lambda p: p.convolve(p.argument(1, "b", 5, 2), (2, 2), pad=0), "'tosa.conv2d'"),
        (lambda p: p.elementwise("add", p.argument("b"), p.argument(3)), "neither agree nor broad"),
    ],
)
def test_what_has_no_meaning_is_refused(
    build: Callable[[DynamicProgram], Value], words: str, is_fixed: bool
) -> None:
    result = build(p := DynamicProgram())
    flags = fixing(p.shapes({"b": 0})) if is_fixed else []
    with pytest.raises(TosacError, match=words) as refusal:
        run_text(p.text(result), p.inputs({"b": 0}), "--device", "sim", *flags)
    assert refusal.value.status == 1


def test_a_bundle_of_format_1_still_refuses_them(tmp_path: Path) -> None:
    inputs = write_program(tmp_path, "", [np.zeros((0, 20), np.float32), np.array(1, np.int32)])[1]
    with pytest.raises(TosacError, match="dimension 0 of input 0 is 0: a bundle of format 1"):
        run_files(ROOT / "crates/runtime/tests/runtime/format_1/ptx", inputs, "--device", "sim")
