"""linalg on tensors, with `tensor`, `arith` and `math`. Exported models are in cases/linalg."""

import itertools
import operator

import numpy as np
import pytest

import custom_operations as ours
from tosa_program import Program
from tosac_tools.program import TosacError, run_text, tosac, write_program
from tosac_tools.workloads import tensor

NAMES = {"bool": "i1", "float16": "f16", "float32": "f32", "float64": "f64"}
RNG = np.random.default_rng(0)


def element(array):
    return NAMES.get(array.dtype.name) or f"i{array.itemsize * 8}"


def type_of(array):
    return tensor(array.shape, element(array))


def run(lines, inputs, like):
    """Runs lines that make %r0, %r1... of the types of `like` from %a0, %a1..."""
    arguments = ", ".join(f"%a{i}: {type_of(array)}" for i, array in enumerate(inputs))
    names, types = ", ".join(f"%r{i}" for i in range(len(like))), ", ".join(map(type_of, like))
    text = f"func.func @main({arguments}) -> ({types}) {{\n{lines}\nreturn {names} : {types}\n}}"
    return run_text(text, inputs, "--device", "sim")


def check(lines, inputs, *wanted):
    for got, want in zip(run(lines, inputs, wanted), wanted, strict=True):
        np.testing.assert_array_equal(got, want, strict=True)


def each_element(operations, inputs, like):
    """The results of scalar operations on %x and %y."""
    maps = ", ".join(["affine_map<(i) -> (i)>"] * (len(inputs) + 1))
    names = ", ".join(f"%a{i}" for i in range(len(inputs)))
    scalars = ", ".join(f"%{name}: {element(x)}" for name, x in zip("xy", inputs, strict=False))
    lines = [
        f"""%e{i} = tensor.empty() : {type_of(out)}
        %r{i} = linalg.generic {{indexing_maps = [{maps}], iterator_types = ["parallel"]}}
            ins({names} : {", ".join(map(type_of, inputs))}) outs(%e{i} : {type_of(out)}) {{
        ^bb0({scalars}, %out: {element(out)}):
          %z = {operation}
          linalg.yield %z : {element(out)}
        }} -> {type_of(out)}"""
        for i, (operation, out) in enumerate(zip(operations, like, strict=True))
    ]
    return run("\n".join(lines), inputs, like)


def check_each(wanted, *inputs):
    results = each_element(list(wanted), inputs, list(wanted.values()))
    for got, (operation, want) in zip(results, wanted.items(), strict=True):
        np.testing.assert_array_equal(got, want, err_msg=operation)


def pairs(values, dtype):
    return [np.array(side, dtype) for side in zip(*itertools.product(values, values), strict=True)]


ORDERS = {name: getattr(operator, name) for name in ["eq", "ne", "lt", "le", "gt", "ge"]}


@pytest.mark.parametrize("dtype", [np.float16, np.float32])
def test_every_float_comparison(dtype):
    x, y = pairs([-np.inf, -1, -0.0, 0, 2, np.inf, np.nan], dtype)
    nan = np.isnan(x) | np.isnan(y)
    wanted = {"ord": ~nan, "uno": nan, "true": nan | True, "false": nan & False}
    for name, order in ORDERS.items():
        wanted |= {f"o{name}": order(x, y) & ~nan, f"u{name}": order(x, y) | nan}
    check_each({f"arith.cmpf {name}, %x, %y : {element(x)}": w for name, w in wanted.items()}, x, y)


@pytest.mark.parametrize("bits", [8, 32, 64])
def test_integer_comparisons_and_divisions(bits):
    signed, ty = np.dtype(f"int{bits}"), f"i{bits}"
    x, y = pairs([np.iinfo(signed).min + 1, -7, -3, -1, 1, 3, 6, np.iinfo(signed).max], signed)
    u, v = x.view(f"uint{bits}"), y.view(f"uint{bits}")
    wanted = {f"arith.cmpi {name}, %x, %y : {ty}": ORDERS[name](x, y) for name in ["eq", "ne"]}
    for name in ["lt", "le", "gt", "ge"]:
        wanted[f"arith.cmpi s{name}, %x, %y : {ty}"] = ORDERS[name](x, y)
        wanted[f"arith.cmpi u{name}, %x, %y : {ty}"] = ORDERS[name](u, v)
    divisions = {
        "divsi": (x - np.fmod(x, y)) // y,
        "remsi": np.fmod(x, y),
        "floordivsi": x // y,
        "ceildivsi": -(-x // y),
        "divui": (u // v).view(signed),
        "remui": (u % v).view(signed),
    }
    check_each(wanted | {f"arith.{name} %x, %y : {ty}": w for name, w in divisions.items()}, x, y)


def test_roundings_and_casts():
    x = np.array([-2.5, -1.5, -0.49999997, 0.49999997, 0.5, 1.75, 8388609, 100.5], np.float32)
    away = np.trunc(x.astype(float) + np.copysign(0.5, x)).astype(np.float32)
    wanted = {
        "math.round %x : f32": away,
        "math.trunc %x : f32": np.trunc(x),
        "math.roundeven %x : f32": np.round(x),
        "arith.fptosi %x : f32 to i64": x.astype(np.int64),
    }
    check_each(wanted, x)


def test_unsigned_casts_and_whole_powers_keep_every_bit():
    x = np.array([0, 1.9, 2**63, 1.5 * 2**63], np.float32)
    check_each({"arith.fptoui %x : f32 to i64": x.astype(np.uint64).view(np.int64)}, x)
    x, power = np.array([-1, -1, -2, 3], np.float32), np.array([2**24 + 1, 2**24, -3, 0])
    check_each({"math.fpowi %x, %y : f32, i64": np.array([-1, 1, -0.125, 1], np.float32)}, x, power)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_logarithms_of_whole_powers_are_whole(dtype):
    for base, powers in [(2, np.arange(-126, 128)), (10, np.arange(11))]:
        x = (float(base) ** powers).astype(dtype)
        check_each({f"math.log{base} %x : {element(x)}": powers.astype(dtype)}, x)


def test_an_affine_index_keeps_64_bits():
    lines = """
      %r0 = tensor.generate {
      ^bb0(%i: index):
        %c3 = arith.constant 3 : index
        %big = affine.apply affine_map<(d) -> (d * 1000000000)>(%c3)
        %value = arith.index_cast %big : index to i64
        tensor.yield %value : i64
      } : tensor<2xi64>"""
    check(lines, [], np.full(2, 3_000_000_000))


FUNCTIONS = {
    "expm1": np.expm1,
    "log1p": np.log1p,
    "log2": np.log2,
    "log10": np.log10,
    "exp2": np.exp2,
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "tan": np.tan,
    "atan": np.arctan,
    "asin": np.arcsin,
    "acos": np.arccos,
    "sinh": np.sinh,
    "cosh": np.cosh,
    "asinh": np.arcsinh,
    "acosh": np.arccosh,
    "atanh": np.arctanh,
}


@np.errstate(all="ignore")
def assert_within_8_ulp(got, exact, name):
    want = exact.astype(got.dtype)
    close = np.abs(got - exact) <= 8 * np.spacing(np.abs(want))
    right = np.where(np.isfinite(want), close, (got == want) | np.isnan(got) & np.isnan(want))
    assert right.all(), f"{name}: {got[~right]} for {want[~right]}"


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@np.errstate(all="ignore")
def test_composed_functions_are_within_8_ulp(dtype):
    sizes = [np.geomspace(1e-30, 1e30, 300), RNG.random(400) * 3, [0, 1, 89, np.inf, np.nan]]
    sizes += [1 + np.geomspace(1e-7, 0.1, 20), 1 - np.geomspace(1e-7, 0.1, 20)]
    x = np.concatenate([*sizes, -np.concatenate(sizes)]).astype(dtype)
    operations = [f"math.{name} %x : {element(x)}" for name in FUNCTIONS]
    results = each_element(operations, [x], [x] * len(operations))
    for got, (name, function) in zip(results, FUNCTIONS.items(), strict=True):
        assert_within_8_ulp(got, function(x.astype(np.longdouble)), name)

    y, x = pairs([-np.inf, -3, -1e-20, -0.0, 0, 0.7, 3, np.inf, np.nan], dtype)
    (got,) = each_element([f"math.atan2 %x, %y : {element(x)}"], [y, x], [x])
    assert_within_8_ulp(got, np.arctan2(y.astype(np.longdouble), x), "atan2")


def whole(*shape, dtype=np.float32):
    return RNG.integers(-4, 5, shape).astype(dtype)


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.int32])
def test_a_named_operation_adds_to_its_output(dtype):
    a, b, start = whole(33, 70, dtype=dtype), whole(70, 9, dtype=dtype), whole(33, 9, dtype=dtype)
    lines = f"""%r0 = linalg.matmul ins(%a0, %a1 : {type_of(a)}, {type_of(b)})
        outs(%a2 : {type_of(start)}) -> {type_of(start)}"""
    check(lines, [a, b, start], (a.astype(float) @ b + start).astype(dtype))


def test_reduce_transpose_and_broadcast():
    x, start = whole(3, 4, 5), whole(4)
    lines = """
      %r0 = linalg.reduce ins(%a0 : tensor<3x4x5xf32>) outs(%a1 : tensor<4xf32>) dimensions = [0, 2]
        (%in: f32, %out: f32) {
          %0 = arith.maximumf %out, %in : f32
          linalg.yield %0 : f32
        }
      %e = tensor.empty() : tensor<5x3x4xf32>
      %r1 = linalg.transpose ins(%a0 : tensor<3x4x5xf32>) outs(%e : tensor<5x3x4xf32>)
          permutation = [2, 0, 1]
      %r2 = linalg.broadcast ins(%a1 : tensor<4xf32>) outs(%a0 : tensor<3x4x5xf32>)
          dimensions = [0, 2]"""
    spread = np.broadcast_to(start[:, None], x.shape)
    check(lines, [x, start], np.maximum(x.max((0, 2)), start), x.transpose(2, 0, 1), spread)


def reduction(body):
    return f"""
      %r0, %r1 = linalg.generic {{
          indexing_maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i)>,
                           affine_map<(i, j) -> (i)>],
          iterator_types = ["parallel", "reduction"]}}
          ins(%a0 : tensor<40x6xf32>) outs(%a1, %a2 : tensor<40xf32>, tensor<40xi64>) {{
      ^bb0(%in: f32, %best: f32, %place: i64):
        %j = linalg.index 1 : index
        %here = arith.index_cast %j : index to i64
        {body}
        %first = arith.select %beats, %here, %place : i64
        linalg.yield %next, %first : f32, i64
      }} -> (tensor<40xf32>, tensor<40xi64>)"""


@pytest.mark.parametrize(("extreme", "order"), [("maximum", "gt"), ("minimum", "lt")])
def test_argmax_gives_what_its_loop_would_with_ties_and_nan(extreme, order):
    x, start = whole(40, 6), whole(40)
    x[RNG.random(x.shape) < 0.1] = np.nan
    best, place = start, np.full(40, -1)
    for j, column in enumerate(x.T):
        place = np.where(ORDERS[order](column, best), j, place)
        best = getattr(np, extreme)(column, best)
    body = f"""%next = arith.{extreme}f %in, %best : f32
        %beats = arith.cmpf o{order}, %in, %best : f32"""
    check(reduction(body), [x, start, np.full(40, -1)], best, place)


def test_a_scan_is_refused():
    lines = """
      %r0, %r1 = linalg.generic {
          indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> ()>, affine_map<(i) -> (i)>],
          iterator_types = ["reduction"]}
          ins(%a0 : tensor<5xf32>) outs(%a1, %a0 : tensor<f32>, tensor<5xf32>) {
      ^bb0(%in: f32, %total: f32, %out: f32):
        %sum = arith.addf %total, %in : f32
        linalg.yield %sum, %sum : f32, f32
      } -> (tensor<f32>, tensor<5xf32>)"""
    with pytest.raises(TosacError, match="unsupported: a result that takes the running value"):
        run(lines, [whole(5), whole()], [whole(), whole(5)])


@pytest.mark.parametrize("n", [-7, 0, 13])
def test_affine_maps_of_run_time_values(n):
    lines = """
      %scalar = tensor.extract %a0[] : tensor<i64>
      %n = arith.index_cast %scalar : i64 to index
      %0 = affine.apply affine_map<(n) -> (n mod 4 + 10 * (n floordiv 3) + 100 * (n ceildiv 5))>(%n)
      %1 = affine.min affine_map<(n)[m] -> (4, m - n, n * 2)>(%n)[%0]
      %both = tensor.from_elements %0, %1 : tensor<2xindex>
      %r0 = arith.index_cast %both : tensor<2xindex> to tensor<2xi64>"""
    first = n % 4 + 10 * (n // 3) + 100 * -(-n // 5)
    check(lines, [np.array(n)], np.array([first, min(4, first - n, n * 2)]))


def test_an_index_out_of_range_stays_inside_its_tensor():
    table, indices = whole(5), np.array([0, 4, 5, -1, 2**40])
    lines = """
      %r0 = tensor.generate {
      ^bb0(%i: index):
        %wanted = tensor.extract %a1[%i] : tensor<5xi64>
        %at = arith.index_cast %wanted : i64 to index
        %value = tensor.extract %a0[%at] : tensor<5xf32>
        tensor.yield %value : f32
      } : tensor<5xf32>"""
    check(lines, [table, indices], table[[0, 4, 4, 4, 4]])


@pytest.mark.parametrize("at", [0, 2])
def test_slices_with_strides_and_run_time_offsets(at):
    x, part = whole(7, 9), whole(3)
    inserted, changed = x.copy(), x.copy()
    inserted[1, at : at + 7 : 3], changed[at, at] = part, part[1]
    lines = """
      %scalar = tensor.extract %a2[] : tensor<i64>
      %at = arith.index_cast %scalar : i64 to index
      %c1 = arith.constant 1 : index
      %r0 = tensor.extract_slice %a0[%at, 1] [3, 4] [2, 2] : tensor<7x9xf32> to tensor<3x4xf32>
      %r1 = tensor.insert_slice %a1 into %a0[1, %at] [1, 3] [1, 3]
          : tensor<3xf32> into tensor<7x9xf32>
      %one = tensor.extract %a1[%c1] : tensor<3xf32>
      %r2 = tensor.insert %one into %a0[%at, %at] : tensor<7x9xf32>
      %other = tensor.extract %a1[%at] : tensor<3xf32>
      %r3 = tensor.from_elements %one, %other, %other, %one : tensor<2x2xf32>
      %r4 = tensor.pad %a1 low[2] high[1] {
      ^bb0(%i: index):
        tensor.yield %other : f32
      } : tensor<3xf32> to tensor<6xf32>"""
    square, padded = part[[[1, at], [at, 1]]], np.pad(part, (2, 1), constant_values=part[at])
    check(
        lines, [x, part, np.array(at)], x[at : at + 5 : 2, 1::2], inserted, changed, square, padded
    )


@pytest.mark.parametrize(("half", "big"), [("f16", 1536.0), ("bf16", 192.0)])
def test_each_step_in_16_bits_rounds(half, big):
    x = np.float32([0.25, 0.75, 1.5, 2.5])
    ty = tensor(x.shape, half)
    text = f"""func.func @main(%x: {ty}) -> {ty} {{
      %big = arith.constant {big} : {half}
      %y = linalg.map ins(%x : {ty}) outs(%x : {ty}) (%v: {half}, %unused: {half}) {{
        %up = arith.addf %v, %big : {half}
        %down = arith.subf %up, %big : {half}
        linalg.yield %down : {half}
      }}
      return %y : {ty}
    }}"""
    (got,) = run_text(text, [x.astype(np.float16) if half == "f16" else x], "--device", "sim")
    np.testing.assert_array_equal(got, np.round(x))


def test_a_factor_keeps_its_own_rounding_in_a_sum():
    lines = """%zero = arith.constant dense<0.0> : tensor<f32>
    %one = arith.constant 1.0 : f32
    %r0 = linalg.reduce ins(%a0 : tensor<2xf32>) outs(%zero : tensor<f32>) dimensions = [0]
        (%x: f32, %sum: f32) {
      %narrow = arith.truncf %x : f32 to bf16
      %wide = arith.extf %narrow : bf16 to f32
      %product = arith.mulf %wide, %one : f32
      %next = arith.addf %sum, %product : f32
      linalg.yield %next : f32
    }"""
    check(lines, [np.float32([257, -256])], np.array(0, np.float32))


def test_a_matmul_that_is_f16_throughout_stays_on_tensor_cores(tmp_path):
    ty = tensor((64, 64), "f16")
    (tmp_path / "model.mlir").write_text(f"""func.func @main(%a: {ty}, %c: {ty}) -> {ty} {{
      %y = linalg.matmul ins(%a, %a : {ty}, {ty}) outs(%c : {ty}) -> {ty}
      return %y : {ty}
    }}""")
    assert "mma.sync" in tosac(tmp_path / "model.mlir")


def test_printed_scans_sorts_and_updates_compile_again(tmp_path):
    p = Program()
    x, rows = p.random("f32", 6, 40), p.argument("i32", [4, 0, 4])
    p.expect(ours.scan("add", x, 1), *ours.sort([x], 1, k=5))
    p.expect(*(ours.update(how, x, 0, rows, p.random("f32", 3, 40)) for how in (None, "add")))
    results = [value for value, _ in p.results]
    text, inputs = p.source(results)
    printed = tosac("compile", write_program(tmp_path, text, [])[0], "--emit", "linalg")
    assert "scf.execute_region" in printed
    for got, value in zip(run_text(printed, inputs, "--device", "sim"), results, strict=True):
        np.testing.assert_array_equal(got, value.array)
