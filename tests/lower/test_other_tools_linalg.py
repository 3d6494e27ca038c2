"""linalg, `arith` and `math` as StableHLO's passes and other tools write them."""

import math

import numpy as np
import pytest

from test_linalg import check, check_each, each_element, run, type_of
from tosac_tools.program import TosacError, run_text

pytestmark = pytest.mark.on_source(1, 8, and_ptx=True)

RNG = np.random.default_rng(0)


def edges(dtype):
    """Each pair of some integers."""
    limits = np.iinfo(dtype)
    some = np.array(
        [0, 1, -1, 2, -2, 3, 7, 12, -90, limits.min, limits.max, limits.max // 3], dtype
    )
    return (it.ravel() for it in np.meshgrid(some, some))


def wrapped(numbers, dtype):
    return np.array([int(it) % 2**64 for it in numbers], np.uint64).astype(dtype)


@pytest.mark.parametrize("dtype", [np.int8, np.int32, np.int64])
def test_counts_powers_and_wide_products(dtype):
    (x, y), bits = edges(dtype), np.dtype(dtype).itemsize * 8
    signed, own = [*zip(x.tolist(), y.tolist(), strict=True)], f"i{bits}"
    unsigned = [(a % 2**bits, b % 2**bits) for a, b in signed]
    wanted = {
        f"math.ctpop %x : {own}": [a.bit_count() for a, _ in unsigned],
        f"math.cttz %x : {own}": [(a & -a).bit_length() - 1 if a else bits for a, _ in unsigned],
        f"math.ipowi %x, %y : {own}": [
            pow(a, abs(b), 2**bits) * (b >= 0 or abs(a) == 1) for a, b in signed
        ],
        f"arith.ceildivui %x, %y : {own}": [-(-a // (b or 1)) for a, b in unsigned],
    }
    check_each({name: wrapped(numbers, dtype) for name, numbers in wanted.items()}, x, y)
    flags = type_of(x).replace(own, "i1")
    lines = f"""%r0, %r1 = arith.mulsi_extended %a0, %a1 : {type_of(x)}
        %low, %r2 = arith.mului_extended %a0, %a1 : {type_of(x)}
        %r3, %r4 = arith.addui_extended %a0, %a1 : {type_of(x)}, {flags}"""
    highs = [wrapped([a * b >> bits for a, b in pairs], dtype) for pairs in (signed, unsigned)]
    check(lines, [x, y], x * y, *highs, x + y, np.array([a + b >= 2**bits for a, b in unsigned]))


@pytest.mark.ptx_only
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_the_remainder_of_floats_is_exact(dtype):
    limits = np.finfo(dtype)
    some = np.array(
        [0, -0.0, 0.7, -3, 1e7, 1e30, limits.max, limits.smallest_subnormal * 3, np.inf, np.nan],
        dtype,
    )
    x, y = (it.ravel() for it in np.meshgrid(some, some))
    with np.errstate(all="ignore"):
        check_each({f"arith.remf %x, %y : f{limits.bits}": np.fmod(x, y)}, x, y)
    check_each(
        {f"arith.bitcast %x : f{limits.bits} to i{limits.bits}": x.view(f"i{x.itemsize}")}, x
    )


@pytest.mark.ptx_only
@pytest.mark.parametrize(("dtype", "end"), [(np.float32, 9), (np.float64, 26)])
def test_erfc_and_cbrt_are_within_8_ulp(dtype, end):
    x = np.concatenate(
        [np.linspace(-4, end, 600), [0, np.inf, -np.inf, 1e30, -1e-30, np.nan]]
    ).astype(dtype)
    wanted = [np.array([*map(function, x.tolist())], dtype) for function in (math.erfc, math.cbrt)]
    names = [f"math.{name} %x : f{x.itemsize * 8}" for name in ("erfc", "cbrt")]
    for got, want in zip(each_element(names, [x], wanted), wanted, strict=True):
        np.testing.assert_allclose(got, want, rtol=8 * np.finfo(dtype).eps)


def test_clampf_isnormal_and_sincos():
    x = np.float16([0, 1e-6, 2**-14, -3, np.inf, np.nan])
    lines = """%low = arith.constant dense<-1.0> : tensor<6xf16>
        %high = arith.constant dense<0.5> : tensor<6xf16>
        %r0 = math.clampf %a0 to [%low, %high] : tensor<6xf16>
        %r1 = math.isnormal %a0 : tensor<6xf16>
        %r2, %r3 = math.sincos %r0 : tensor<6xf16>"""
    within = x.clip(-1, 0.5)
    angles = [function(within.astype(float)).astype(np.float16) for function in (np.sin, np.cos)]
    check(lines, [x], within, np.array([0, 0, 1, 1, 0, 0], bool), *angles)


def test_softmax():
    x = RNG.normal(size=(3, 40)).astype(np.float32) * 5
    lines = (
        f"%r0 = linalg.softmax dimension(0) ins(%a0 : {type_of(x)}) "
        f"outs(%a0 : {type_of(x)}) -> {type_of(x)}"
    )
    np.testing.assert_allclose(run(lines, [x], [x])[0], np.exp(x) / np.exp(x).sum(0), rtol=1e-5)


IN_ORDER = """func.func @main(%x: tensor<2xLENGTHxi32>, %h: tensor<2xi32>,
    %n: tensor<2xi32>) -> (tensor<2xi32>, tensor<2xi32>) {
  %r:2 = linalg.generic {iterator_types = ["parallel", "reduction"],
      indexing_maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j)
          -> (i)>, affine_map<(i, j) -> (i)>]}
      ins(%x : tensor<2xLENGTHxi32>) outs(%h, %n : tensor<2xi32>, tensor<2xi32>) {
  ^bb0(%in: i32, %hash: i32, %sum: i32):
    %three = arith.constant 3 : i32
    %scaled = arith.muli %hash, %three : i32
    %next = arith.subi %scaled, %in : i32
    %more = arith.addi %sum, %hash : i32
    linalg.yield %next, %more : i32, i32
  } -> (tensor<2xi32>, tensor<2xi32>)
  return %r#0, %r#1 : tensor<2xi32>, tensor<2xi32>
}"""


@pytest.mark.parametrize(("declared", "length"), [("5", 5), ("37", 37), ("?", 0), ("?", 32)])
def test_a_reduction_with_any_body_takes_its_elements_in_order(declared, length):
    x, start = RNG.integers(-9, 9, (2, length), np.int32), [np.int32([1, 2]), np.int32([3, 4])]
    own, total = start
    for column in x.T:
        own, total = own * 3 - column, total + own
    got = run_text(IN_ORDER.replace("LENGTH", declared), [x, *start], "--device", "sim")
    np.testing.assert_array_equal(got, [own, total])


@pytest.mark.ptx_only
@pytest.mark.parametrize(
    "lines",
    [
        "%c = arith.constant 3 : index %v = tensor.extract %a0[%zero, %c, %zero] : !t "
        "%r0 = tensor.splat %v : !t",
        """%r0 = tensor.generate { ^bb0(%i: index, %j: index, %k: index):
            %c = arith.constant 3 : index %v = tensor.extract %a0[%i, %c, %k] : !t
                tensor.yield %v : f32 } : !t""",
        "%r0 = tosa.gather %a0, %at : (!t, !i) -> !t",
        "%r0 = tosa.scatter %a0, %at, %a0 : (!t, !i, !t) -> !t",
    ],
)
def test_a_constant_index_outside_its_tensor_is_refused(lines):
    start = """%zero = arith.constant 0 : index
        %some = arith.constant dense<[[0, 1, 2]]> : !i
        %one = arith.constant dense<1> : !i
        %at = tosa.add %some, %one : (!i, !i) -> !i """
    x = np.zeros((1, 3, 1), np.float32)
    with pytest.raises(TosacError, match="the index 3 is outside an axis of 3"):
        run((start + lines).replace("!t", type_of(x)).replace("!i", "tensor<1x3xi32>"), [x], [x])


@pytest.mark.ptx_only
def test_a_conversion_may_change_a_sign_and_no_more():
    x = np.int8([-6, 5])
    text = """func.func @main(%x: tensor<2xi8>) -> tensor<2xTO> {
      %y = builtin.unrealized_conversion_cast %x : tensor<2xi8> to tensor<2xTO>
      return %y : tensor<2xTO> }"""
    np.testing.assert_array_equal(run_text(text.replace("TO", "ui8"), [x])[0], [250, 5])
    with pytest.raises(TosacError, match="changes more than a sign"):
        run_text(text.replace("TO", "i16"), [x])


@pytest.mark.ptx_only
def test_a_call_names_the_operation_that_fixed_a_size():
    text = """func.func @main(%x: tensor<?xf32>) -> tensor<1xf32> {
      %y = tensor.cast %x : tensor<?xf32> to tensor<1xf32>
      return %y : tensor<1xf32> }"""
    with pytest.raises(
        TosacError, match=r"'tensor\.cast' on line 2 needs dimension 0 of input 0 to be 1"
    ):
        run_text(text, [np.zeros(2, np.float32)])
