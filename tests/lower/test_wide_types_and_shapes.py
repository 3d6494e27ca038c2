"""i48 sums, and arithmetic on shapes."""

import numpy as np
import pytest

from tosac_tools.program import run_text
from tosac_tools.workloads import constant, function, tensor

pytestmark = pytest.mark.on_source(1, 3, and_ptx=True)


def run(text, *inputs):
    return run_text(text, inputs, "--device", "sim")[0]


def test_i16_products_sum_past_32_bits_and_rescale():
    rng = np.random.default_rng(0)
    a = rng.integers(-32768, -20000, (1, 5, 70), dtype=np.int16)
    b = rng.integers(20000, 32767, (1, 70, 3), dtype=np.int16)
    left, right, sums = tensor(a.shape, "i16"), tensor(b.shape, "i16"), tensor((1, 5, 3), "i48")
    zero, narrow = tensor((1,), "i16"), tensor((1, 5, 3), "i32")
    matmul = function(
        {"a": left, "b": right},
        sums,
        constant("z", "0", "i16"),
        f"%result = tosa.matmul %a, %b, %z, %z : ({left}, {right}, {zero}, {zero}) -> {sums}",
    )
    want = a.astype(np.int64) @ b
    np.testing.assert_array_equal(run(matmul, a, b), want, strict=True)

    rescale = function(
        {"x": sums},
        narrow,
        constant("m", "12345", "i16"),
        constant("s", "25", "i8"),
        constant("from", "0", "i48"),
        constant("to", "0", "i32"),
        "%result = tosa.rescale %x, %m, %s, %from, %to {input_unsigned = false, output_unsigned"
        " = false, per_channel = false, rounding_mode = SINGLE_ROUND, scale32 = false}"
        f" : ({sums}, {zero}, tensor<1xi8>, tensor<1xi48>, tensor<1xi32>) -> {narrow}",
    )
    np.testing.assert_array_equal(run(rescale, want), (want * 12345 + (1 << 24)) >> 25)


def test_an_i48_wraps_at_its_width():
    ty = tensor((3,), "i48")
    text = function({"x": ty}, ty, f"%result = tosa.add %x, %x : ({ty}, {ty}) -> {ty}")
    np.testing.assert_array_equal(
        run(text, np.int64([2**46, -(2**46) - 1, -5])), [-(2**47), 2**47 - 2, -10]
    )


@pytest.mark.parametrize("count", [3, 20, 200])
@pytest.mark.parametrize("as_hex", [False, True])
def test_i48_constants_keep_their_values(count, as_hex):
    values = np.random.default_rng(0).integers(-(1 << 47), 1 << 47, count)
    packed = values.view(np.uint8).reshape(count, 8)[:, :6].tobytes()
    ty, literal = tensor((count,), "i48"), f'"0x{packed.hex()}"' if as_hex else values.tolist()
    line = f'%result = "tosa.const"() <{{values = dense<{literal}> : {ty}}}> : () -> {ty}'
    np.testing.assert_array_equal(run(function({}, ty, line)), values)


@pytest.mark.parametrize(
    ("operation", "repeats"),
    [
        ("add_shape %five, %two", 7),
        ("sub_shape %five, %two", 3),
        ("mul_shape %five, %two", 10),
        ("div_floor_shape %five, %two", 2),
        ("div_ceil_shape %five, %two", 3),
        ("mod_shape %five, %two", 1),
        ("min_shape %five, %two", 2),
        ("max_shape %five, %two", 5),
        ("exp2_shape %five", 32),
        ("log2_floor_shape %five", 2),
        ("log2_ceil_shape %five", 3),
    ],
)
def test_shape_arithmetic_gives_the_multiples_of_a_tile(operation, repeats):
    x, one = np.arange(10, dtype=np.int32).reshape(5, 2), "!tosa.shape<1>"
    ty, result = tensor(x.shape, "i32"), tensor((10, 2 * repeats), "i32")
    text = function(
        {"x": ty},
        result,
        constant("start", "1", "i32"),
        constant("size", "2", "i32"),
        f"%five = tosa.dim %x {{axis = 0 : i32}} : ({ty}) -> {one}",
        f"%two = tosa.dim %x {{axis = 1 : i32}} : ({ty}) -> {one}",
        f"%n = tosa.{operation} : ({', '.join([one] * operation.count('%'))}) -> {one}",
        f"%all = tosa.concat_shape %five, %two, %n : ({one}, {one}, {one}) -> !tosa.shape<3>",
        "%times = tosa.slice_shape %all, %start, %size"
        " : (!tosa.shape<3>, tensor<1xi32>, tensor<1xi32>) -> !tosa.shape<2>",
        f"%result = tosa.tile %x, %times : ({ty}, !tosa.shape<2>) -> {result}",
    )
    np.testing.assert_array_equal(run(text, x), np.tile(x, (2, repeats)))
