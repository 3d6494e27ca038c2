"""Matmul and the convolutions. Whole numbers sum exactly in any order, so results must be equal."""

import itertools

import numpy as np
import pytest

import tosa_operations as op
from schedules import check_each
from tosa_program import Program, ulp

pytestmark = pytest.mark.on_source(2, 6, and_ptx=True)

# sm_75 has tensor cores for f16 alone, and no asynchronous copies.
everywhere = pytest.mark.parametrize(
    ("element", "arch"),
    [*itertools.product(["f32", "f16", "i8"], ["sm_80", "sm_75"]), ("bf16", "sm_80")],
)


@pytest.fixture
def p():
    return Program()


def operand(p, element, *shape, constant=False):
    data = p.whole_numbers(element, shape, 127 if element == "i8" else 4)
    return (p.constant if constant else p.argument)(element, data)


def bias(p, element, channels):
    return p.random("i32" if element == "i8" else element, channels, reach=50)


def zero_points(element):
    return (-128, 3) if element == "i8" else (0, 0)


def product(p, element, batches, rows, columns, depth):
    x, y = operand(p, element, batches, rows, depth), operand(p, element, batches, depth, columns)
    return op.matmul(x, y, zero_points(element))


@everywhere
@pytest.mark.sampled(2)
def test_matmul_sizes(p, element, arch):
    for sizes in [
        (1, 64, 64, 64),
        (3, 33, 35, 37),
        (2, 2, 2, 1),
        (1, 17, 24, 200),
        (1, 50, 34, 66),
        (2, 20, 36, 12),
        (1, 1, 1, 300),
        (2, 1, 72, 130),
        (1, 75, 1, 96),
    ]:
        p.expect(product(p, element, *sizes))
    p.check("--arch", arch)


# Batches, rows and columns that each tile is chosen for, with a part of a tile left over.
SCALAR = {
    "128x128": "8x8",
    "128x64": "8x4",
    "64x64": "4x4",
    "32x32": "4x4",
    "16x64": "4x4",
    "64x16": "4x4",
}
MMA = [
    *(
        "256x128 4x2",
        "128x256 2x4",
        "128x128 2x2",
        "128x128 2x4",
        "256x64 4x1",
        "128x64 2x2",
        "128x64 2x1",
    ),
    *("64x64 2x2", "64x64 1x1", "64x32 1x1", "32x64 2x2", "32x32 2x2", "32x32 1x1", "16x32 1x2"),
]
TILES = [
    ("f32", arch, f"{tile}x16 tiles, 2 stages, {share} a thread")
    for tile, share in SCALAR.items()
    for arch in ("sm_75", "sm_80")
] + [
    ("f16", "sm_80", f"{tile}x32 tiles, 3 stages, MMA in {grid} subgroups")
    for tile, grid in map(str.split, MMA)
]


@pytest.mark.ptx_only
@pytest.mark.parametrize(("element", "arch", "tile"), TILES)
@pytest.mark.sampled(9)
def test_every_tile(p, element, arch, tile, tmp_path):
    rows, columns = (int(side) + 8 for side in tile.split("x")[:2])
    p.expect(product(p, element, 2, rows, columns, 104 if element == "f16" else 52))
    x, y = p.random(element, 2, 24, rows), p.random(element, 2, columns, 24)
    p.expect(op.matmul(op.transpose(x, 0, 2, 1), op.transpose(y, 0, 2, 1)))
    check_each(p, tmp_path, [f"contract, {tile}"], "--arch", arch)


@pytest.mark.parametrize("element", ["f32", "f16"])
@pytest.mark.parametrize(
    "sizes",
    [(27, 248, 248), (54, 248, 56), (108, 56, 56), (108, 24, 56), (108, 8, 56), (108, 56, 8)],
    ids=str,
)
@pytest.mark.parametrize("arch", ["sm_75", "sm_80"])
@pytest.mark.sampled(8)
def test_the_tiles_of_a_full_gpu(p, element, sizes, arch):
    batches, rows, columns = sizes
    p.expect(product(p, element, batches, rows, columns, 104 if element == "f16" else 52))
    p.expect(product(p, element, batches, rows - 1, columns + 1, 19))
    p.check("--arch", arch)


@everywhere
def test_transposed_operands_and_results(p, element, arch):
    def matrix(rows, columns, turned):
        if turned:
            return op.transpose(operand(p, element, 2, columns, rows), 0, 2, 1)
        return operand(p, element, 2, rows, columns)

    for (m, n, k), turns in itertools.product(
        [(48, 40, 72), (19, 21, 35)], [(0, 1, 0), (1, 0, 1), (1, 1, 0)]
    ):
        result = op.matmul(matrix(m, k, turns[0]), matrix(k, n, turns[1]))
        p.expect(op.transpose(result, 0, 2, 1) if turns[2] else result)
    p.check("--arch", arch)


@everywhere
def test_operands_that_are_views(p, element, arch):
    x, y = operand(p, element, 1, 40, 80), operand(p, element, 1, 64, 48, constant=True)
    indices = p.argument("i32", p.rng.integers(0, 40, (1, 50)))
    half = op.sliced(x, [0, 0, 0], [1, 40, 32])
    for left in [
        op.sliced(x, [0, 3, 1], [1, 30, 64]),
        op.sliced(x, [0, 0, 4], [1, 40, 64]),
        op.reverse(op.sliced(x, [0, 0, 8], [1, 40, 64]), 2),
        op.pad(half, [(0, 0), (1, 2), (8, 24)], 0),
        op.pad(half, [(0, 0), (0, 0), (3, 29)], 2),
        op.concat([half, operand(p, element, 1, 40, 32)], 2),
        op.tile(half, [1, 1, 2]),
        op.sliced(op.gather(x, indices), [0, 0, 16], [1, 50, 64]),
    ]:
        p.expect(op.matmul(left, y))
    p.expect(op.matmul(x, op.transpose(x, 0, 2, 1)))
    p.expect(op.matmul(operand(p, element, 3, 9, 64), op.tile(y, [3, 1, 1])))
    p.check("--arch", arch)


@pytest.mark.parametrize(
    "elements", [("f16", "f16"), ("bf16", "bf16"), ("f16", "bf16"), ("f32", "f16"), ("f16", "i8")]
)
def test_operands_widened_first(p, elements):
    for m, n, k in [(40, 48, 64), (17, 19, 21)]:
        x = op.cast(p.random(elements[0], 1, m, k), "f32")
        y = op.cast(operand(p, elements[1], 1, n, k, constant=True), "f32")
        total = op.add(op.matmul(x, op.transpose(y, 0, 2, 1)), p.random("f32", 1, 1, n))
        p.expect(op.cast(op.clamp(total, 0, 500), elements[0]))
    p.check()


@pytest.mark.parametrize("arch", ["sm_80", "sm_75"])
@pytest.mark.parametrize("element", ["f32", "f16", "bf16"])
def test_fractions_lose_no_more_than_f32_sums_do(p, element, arch):
    shapes = [(1, 40, 520), (1, 520, 24)]
    x, y = (p.argument(element, p.rng.normal(0, 1, shape)) for shape in shapes)
    p.expect(op.matmul(x, y), within=2.0**-21 * (np.abs(x.data) @ np.abs(y.data)))
    if element == "f16":
        narrow = op.matmul(x, y, element="f16")
        p.expect(narrow, within=ulp(narrow) + 2.0**-21 * (np.abs(x.data) @ np.abs(y.data)))
    p.check("--arch", arch)


@pytest.mark.parametrize("arch", ["sm_80", "sm_75"])
@pytest.mark.parametrize("element", ["f32", "f16"])
def test_infinities_reach_only_their_own_rows_and_columns(p, element, arch):
    for m, n, k in [(20, 24, 40), (19, 21, 35), (1, 21, 35)]:
        x, y = p.rng.integers(1, 4, (1, m, k)) * 1.0, p.rng.integers(1, 4, (1, k, n)) * 1.0
        x[0, -1, -1], y[0, -1, -1], y[0, 0, 0], y[0, 5, 3] = np.inf, np.inf, np.nan, -np.inf
        p.expect(op.matmul(p.argument(element, x), p.argument(element, y)))
    image = np.ones((1, 6, 6, 8))
    image[0, 0, 0, 0], image[0, -1, -1, -1] = np.nan, np.inf
    operands = p.argument(element, image), p.argument(element, np.ones((8, 3, 3, 8)))
    p.expect(op.convolve(*operands, bias(p, element, 8), (1, 1), (1, 1, 1, 1), (1, 1)))
    p.check("--arch", arch)


def test_sums_of_broadcast_products(p):
    for element, axis in itertools.product(["f32", "i32"], range(3)):
        shapes = [[19, 21, 35], [19, 21, 35]]
        shapes[0][axis - 1] = shapes[1][axis - 2] = 1
        x, y = (p.random(element, *shape) for shape in shapes)
        moved = op.add(x, p.constant(element, [[[3]]]))
        p.expect(op.reduce("sum", op.mul(moved, y), axis))
    p.check()


def test_constant_and_run_time_parts(p):
    x, y = operand(p, "i8", 2, 9, 20, constant=True), operand(p, "i8", 2, 20, 7, constant=True)
    p.expect(op.matmul(x, y, (5, -7)), op.matmul(x, y, [p.argument("i8", [z]) for z in (5, -7)]))
    ones = p.constant("f32", np.ones((1, 20, 7)))
    p.expect(op.matmul(p.random("f32", 1, 9, 20), ones))
    p.expect(op.matmul(op.transpose(ones, 0, 2, 1), ones))
    image, filters = (operand(p, "f32", *s, constant=True) for s in [(1, 5, 5, 3), (3, 3, 3, 3)])
    offsets = operand(p, "f32", 3, constant=True)
    p.expect(op.convolve(image, filters, offsets, (2, 2), (1, 1, 1, 1), (1, 1)))
    p.expect(op.transpose_convolve(image, filters, offsets, (2, 2), (0, 1, -1, 0)))
    p.check()


# The input's shape, output channels, then kernel, stride, padding and dilation.
CONVOLUTIONS = [
    ((2, 8, 8, 16), 24, (3, 3), (1, 1), (1, 1, 1, 1), (1, 1)),
    ((1, 15, 13, 3), 10, (7, 5), (2, 2), (3, 3, 2, 2), (1, 1)),
    ((1, 9, 10, 8), 8, (3, 2), (1, 3), (2, 0, 0, 3), (2, 3)),
    ((3, 7, 7, 32), 33, (1, 1), (2, 2), (0, 0, 0, 0), (1, 1)),
    ((1, 4, 5, 4), 6, (1, 1), (1, 1), (2, 1, 0, 3), (1, 1)),
    ((1, 6, 6, 5), 1, (3, 3), (1, 1), (1, 1, 1, 1), (1, 1)),
    ((1, 4, 4, 6), 20, (4, 4), (1, 1), (0, 0, 0, 0), (1, 1)),
    ((2, 1, 30, 1), 4, (1, 5), (1, 1), (0, 0, 4, 0), (1, 1)),
]


@everywhere
@pytest.mark.sampled(2)
def test_conv2d_and_conv3d(p, element, arch):
    for shape, channels, kernel, *window in [
        *CONVOLUTIONS,
        ((2, 5, 6, 7, 8), 12, (3, 2, 3), (2, 1, 1), (1, 1, 0, 1, 2, 2), (1, 1, 2)),
        ((1, 3, 4, 5, 3), 5, (2, 3, 1), (1, 1, 2), (0, 0, 1, 1, 0, 0), (2, 1, 1)),
    ]:
        x, weight = operand(p, element, *shape), operand(p, element, channels, *kernel, shape[-1])
        offsets = bias(p, element, 1 if channels == 10 else channels)
        p.expect(op.convolve(x, weight, offsets, *window, zero_points(element)))
    p.check("--arch", arch)


@everywhere
@pytest.mark.sampled(2)
def test_channels_first_convolutions_with_a_residual(p, element, arch):
    for (n, h, w, c), channels, kernel, *window in CONVOLUTIONS[:5]:
        x = op.transpose(operand(p, element, n, c, h, w), 0, 2, 3, 1)
        weight = op.transpose(operand(p, element, channels, c, *kernel, constant=True), 0, 2, 3, 1)
        y = op.transpose(op.convolve(x, weight, bias(p, element, channels), *window), 0, 3, 1, 2)
        p.expect(op.extreme("max", y, p.random(y.element, *y.shape)))
    p.check("--arch", arch)


@pytest.mark.parametrize("element", ["f32", "f16", "bf16", "i8"])
@pytest.mark.sampled(1)
def test_depthwise(p, element):
    for (shape, _, kernel, *window), copies in itertools.product(CONVOLUTIONS, (1, 3)):
        x, weight = operand(p, element, *shape), operand(p, element, *kernel, shape[-1], copies)
        offsets = bias(p, element, shape[-1] * copies)
        p.expect(op.depthwise(x, weight, offsets, *window, zero_points(element)))
    p.check()


@everywhere
def test_transpose_conv2d(p, element, arch):
    for shape, channels, kernel, stride, padding in [
        ((2, 5, 6, 8), 16, (2, 2), (2, 2), (0, 0, 0, 0)),
        ((1, 4, 5, 3), 5, (3, 4), (2, 3), (-1, 0, -2, -1)),
        ((1, 3, 3, 16), 1, (3, 3), (1, 1), (1, 2, 0, 1)),
        ((1, 3, 4, 4), 7, (1, 2), (3, 4), (0, 2, 1, 0)),
        ((2, 1, 1, 24), 8, (4, 4), (1, 1), (0, 0, 0, 0)),
    ]:
        x, weight = operand(p, element, *shape), operand(p, element, channels, *kernel, shape[-1])
        operands = x, weight, bias(p, element, channels)
        p.expect(op.transpose_convolve(*operands, stride, padding, zero_points(element)))
    p.check("--arch", arch)


@pytest.mark.parametrize("element", ["f32", "f16", "i8"])
@pytest.mark.sampled(1)
def test_a_convolution_that_fills_the_chip(p, element):
    x, weight = operand(p, element, 4, 57, 56, 8), operand(p, element, 120, 3, 3, 8)
    p.expect(op.convolve(x, weight, bias(p, element, 120), (1, 1), (1, 1, 1, 1), (1, 1)))
    p.check()


def test_wide_types_and_very_long_sums(p):
    for element in ("i32", "i64", "f64"):
        x, y = p.random(element, 2, 33, 40), p.random(element, 2, 40, 20)
        p.expect(op.matmul(x, y, element=element))
    p.expect(product(p, "f16", 1, 1, 3, 100001), product(p, "f32", 1, 2, 3, 70001))
    p.check()
