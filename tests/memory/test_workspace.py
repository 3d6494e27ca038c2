"""A dynamic program needs about the workspace of the same one with fixed sizes."""

import json
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import pytest

from dynamic_program import DynamicProgram, Sizes, Value, fixing
from tosac_tools import ROOT
from tosac_tools.cases import Case, difference
from tosac_tools.manifest import Shapes, Size, evaluate
from tosac_tools.program import run_text, tosac
from tosac_tools.tools import is_full_run

MOST = 1.25


def transformer(p: DynamicProgram, stores_scores: bool) -> Value:
    width, heads = 128, 4
    tokens = p.argument("b", "s", width)
    batch, length = (tokens, 0), (tokens, 1)

    def linear(x: Value, *shape: int) -> Value:
        return p.matmul(x, p.argument(1, *shape))

    def norm(x: Value) -> Value:
        total = p.reduce("sum", p.elementwise("abs", x), 2)
        return p.mul(x, p.elementwise("reciprocal", p.elementwise("add", total, one)))

    def split(x: Value) -> Value:
        by_head = p.transpose(p.reshape(x, batch, length, heads, width // heads), 0, 2, 1, 3)
        return p.reshape(by_head, -1, length, width // heads)

    x, one = p.reshape(tokens, 1, -1, width), p.number(1.0, rank=3)
    for _ in range(3):
        normed = norm(x)
        queries, keys, values = (split(linear(normed, width, width)) for _ in range(3))
        scores = p.matmul(queries, p.transpose(keys, 0, 2, 1))
        mixed = p.matmul(norm(scores) if stores_scores else p.softmax(scores), values)
        mixed = p.transpose(p.reshape(mixed, batch, heads, length, width // heads), 0, 2, 1, 3)
        x = p.elementwise("add", x, linear(p.reshape(mixed, 1, -1, width), width, width))
        hidden = p.elementwise("tanh", linear(norm(x), width, 4 * width))
        x = p.elementwise("add", x, linear(hidden, 4 * width, width))
    return x


def shrinking_chain(p: DynamicProgram) -> Value:
    x = p.argument("b", "h", "w", 8)
    for _ in range(8):
        x = p.convolve(x, (8, 8), pad=0)
    return x


def residual_pyramid(p: DynamicProgram) -> Value:
    x = p.argument("b", "h", "w", 8)
    for channels in (16, 32, 64):
        x = p.convolve(x, (channels // 2, channels), stride=2)
        inner = p.elementwise("abs", p.convolve(x, (channels, 4 * channels)))
        x = p.elementwise("add", x, p.convolve(inner, (4 * channels, channels)))
    return x


def long_skips(p: DynamicProgram) -> Value:
    skips = [p.argument("b", "h", "w", 8)]
    for channels in (16, 32, 64):
        skips.append(p.convolve(skips[-1], (channels // 2, channels)))
    x = skips.pop()
    for channels in (32, 16, 8):
        x = p.elementwise("add", skips.pop(), p.convolve(x, (2 * channels, channels)))
    return x


TOKENS = [{"b": b, "s": s} for b, s in [(1, 2048), (64, 16), (4, 200), (1, 1), (300, 1), (2, 64)]]
IMAGES = [{"b": b, "h": h, "w": w} for b, h, w in [(1, 513, 513), (16, 33, 65), (1, 17, 17)]]
PROGRAMS: dict[str, tuple[Callable[[DynamicProgram], Value], Sequence[Sizes]]] = {
    "fused attention": (lambda p: transformer(p, stores_scores=False), TOKENS),
    "stored scores": (lambda p: transformer(p, stores_scores=True), TOKENS),
    "shrinking chain": (shrinking_chain, IMAGES),
    "residual pyramid": (residual_pyramid, IMAGES),
    "long skips": (long_skips, IMAGES),
}


def workspace(model: Path, bundle: Path, *flags: str) -> Size:
    tosac("compile", model, "-o", bundle, "--target", "cuda", *flags)
    size: Size = json.loads((bundle / "manifest.json").read_text())["workspace_bytes"]
    return size


def assert_near_fixed(model: Path, calls: Sequence[Shapes], bundle: Path) -> None:
    dynamic = workspace(model, bundle)
    for shapes in calls:
        fixed, needed = workspace(model, bundle, *fixing(shapes)), evaluate(dynamic, shapes)
        print(f"{shapes[0]}: {needed} bytes, and {fixed} if fixed")
        assert needed <= MOST * int(fixed), shapes[0]


@pytest.mark.parametrize("name", PROGRAMS)
def test_layers_share_their_memory_at_every_size(name: str, tmp_path: Path) -> None:
    (build, calls), p, model = PROGRAMS[name], DynamicProgram(), tmp_path / "model.mlir"
    model.write_text(p.text(build(p)))
    shapes = [p.shapes(sizes) for sizes in (calls if is_full_run() else calls[:2])]
    assert_near_fixed(model, shapes, tmp_path / "bundle")


@pytest.mark.parametrize(
    "folder", sorted(ROOT.glob("tests/cases/[lm]*/*dynamic*")), ids=lambda folder: folder.name
)
def test_exported_models_too(folder: Path, tmp_path: Path) -> None:
    case = Case(folder)
    shapes = [np.load(path).shape for path in case.inputs]
    assert_near_fixed(case.model, [shapes], tmp_path / "bundle")


def test_tensors_whose_sizes_change_places_keep_their_values() -> None:
    p = DynamicProgram()
    x = p.argument("b", "s", 6)
    for _ in range(3):
        square = p.matmul(x, p.transpose(x, 0, 2, 1))
        small = p.matmul(p.transpose(x, 0, 2, 1), p.elementwise("tanh", p.matmul(square, x)))
        x = p.elementwise("tanh", p.elementwise("add", p.matmul(x, small), p.matmul(square, x)))
        x = p.mul(x, p.number(0.125, rank=3))
    for sizes in [{"b": 9, "s": 2}, {"b": 1, "s": 40}]:
        inputs = [it / 8 for it in p.inputs(sizes)]
        (got,) = run_text(p.text(x), inputs, "--device", "sim")
        assert difference(got, p.expected(inputs, x)[0]) is None


def test_a_branch_that_is_never_taken_keeps_its_tensors() -> None:
    text = """
    func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
      %never = arith.constant false
      %r = scf.if %never -> tensor<4xf32> {
        %y = tosa.exp %x : (tensor<4xf32>) -> tensor<4xf32>
        %z = tosa.exp %y : (tensor<4xf32>) -> tensor<4xf32>
        scf.yield %z : tensor<4xf32>
      } else {
        scf.yield %x : tensor<4xf32>
      }
      return %r : tensor<4xf32>
    }"""
    x = np.arange(4, dtype=np.float32)
    np.testing.assert_array_equal(run_text(text, [x], "--device", "sim", "--no-fusion")[0], x)
