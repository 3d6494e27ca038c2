"""int4, fp8 and block-scaled fp4, against ml_dtypes."""

import subprocess

import ml_dtypes
import numpy as np
import pytest

from tosac_tools.conformance.outside import mlir_opt
from tosac_tools.program import TosacError, run_files, run_text, tosac, write_program
from tosac_tools.workloads import constant, tensor

pytestmark = [
    pytest.mark.on_source(2, 12, and_ptx=True),
    pytest.mark.filterwarnings("ignore::RuntimeWarning"),
]

FORMATS = {
    "f8E4M3FN": ml_dtypes.float8_e4m3fn,
    "f8E5M2": ml_dtypes.float8_e5m2,
    "f8E8M0FNU": ml_dtypes.float8_e8m0fnu,
    "f4E2M1FN": ml_dtypes.float4_e2m1fn,
}
SIGNED = ["f8E4M3FN", "f8E5M2", "f4E2M1FN"]
BLOCKS = "{block_size = #tosa.block_size<BLOCK_SIZE_32>}"


def program(arguments, results, *lines):
    """Both are types by name."""
    signature = ", ".join(f"%{name}: {ty}" for name, ty in arguments.items())
    names, types = ", ".join(f"%{name}" for name in results), ", ".join(results.values())
    body = "\n  ".join([*lines, f"return {names} : {types}"])
    return f"func.func @main({signature}) -> ({types}) {{\n  {body}\n}}\n"


def run(text, *inputs):
    return run_text(text, inputs, "--device", "sim")


def casts(x, source, *targets):
    own, results = tensor(x.shape, source), {f"to_{it}": tensor(x.shape, it) for it in targets}
    lines = (f"%{name} = tosa.cast %x : ({own}) -> {ty}" for name, ty in results.items())
    return run(program({"x": own}, results, *lines), x)


def codes(element):
    return np.arange(16 if element == "f4E2M1FN" else 256, dtype=np.uint8)


def every_value(element):
    return codes(element).view(FORMATS[element]).astype(np.float32)


def rounded(x, element):
    return np.asarray(x).astype(FORMATS[element]).astype(np.float32)


def assert_same(got, want):
    """Zeros have signs, and NaN has none."""
    np.testing.assert_array_equal(got, want)
    numbers = ~np.isnan(want)
    np.testing.assert_array_equal(np.signbit(got[numbers]), np.signbit(want[numbers]))


def hard_values(element):
    """Every value, every tie, the one past the greatest value, and the neighbours of all."""
    values = every_value(element).astype(np.float64)
    values = np.unique(np.abs(values[np.isfinite(values)]))
    values = np.append(values, 2 * values[-1] - values[-2])
    points = np.float32([*values, *(values[1:] + values[:-1]) / 2, 1e-30, 1e30, 3e38, np.inf])
    points = np.concatenate([points, np.nextafter(points, 0), np.nextafter(points, np.inf)])
    if element == "f8E8M0FNU":
        return np.append(points[points > 0], np.float32(np.nan))
    return np.float32([*points, *-points, *[np.nan] * (element != "f4E2M1FN")])


@pytest.mark.parametrize("element", FORMATS)
def test_every_code_is_decoded(element):
    values = every_value(element)
    wide, half, brain, whole, flag = casts(values, element, "f32", "f16", "bf16", "i32", "i1")
    assert_same(wide, values)
    assert_same(brain, values)
    assert_same(half, values.astype(np.float16))
    numbers = ~np.isnan(values)
    saturated = np.rint(values[numbers].astype(np.float64)).clip(-(2**31), 2**31 - 1)
    np.testing.assert_array_equal(whole[numbers], saturated)
    np.testing.assert_array_equal(flag, values != 0)


@pytest.mark.parametrize("element", FORMATS)
def test_encoding_rounds_to_nearest_even(element):
    x = hard_values(element)
    assert_same(*casts(x, "f32", element), rounded(x, element))
    # The command rounds an argument itself.
    assert_same(*casts(x, element, "f32"), rounded(x, element))


def test_every_f16_is_encoded():
    x = np.arange(1 << 16, dtype=np.uint16).view(np.float16)
    x = x[~np.isnan(x)]
    for element, got in zip(SIGNED, casts(x, "f16", *SIGNED), strict=True):
        assert_same(got, rounded(x, element))


@pytest.mark.ptx_only
def test_an_f64_is_rounded_once():
    x = np.float64([1.0625, 1.0625 + 1e-12, 1.1875, 1.1875 - 1e-12, -1.0625 - 1e-12, 1e300, 1e-300])
    assert_same(*casts(x, "f64", "f8E4M3FN"), np.float32([1, 1.125, 1.25, 1.125, -1.125, "nan", 0]))


def test_int4_wraps_from_integers_and_saturates_from_floats():
    x = np.arange(-40, 40, dtype=np.int8)
    narrow, fp8 = casts(x, "i8", "i4", "f8E4M3FN")
    np.testing.assert_array_equal(narrow, x.astype(ml_dtypes.int4).astype(np.int8), strict=True)
    assert_same(fp8, rounded(x.astype(np.float32), "f8E4M3FN"))
    np.testing.assert_array_equal(
        *casts(x / np.float32(4), "f32", "i4"), np.rint(x / 4).clip(-8, 7)
    )
    for got in casts(narrow, "i4", "i8", "i32", "f16", "f8E4M3FN"):
        np.testing.assert_array_equal(got, narrow)


@pytest.mark.ptx_only
@pytest.mark.parametrize("form", ["text", "bytecode"])
def test_constants_keep_their_values(form, tmp_path):
    rng, lines, results, wanted, blobs = np.random.default_rng(0), [], {}, [], []
    for element, dtype in (FORMATS | {"i4": ml_dtypes.int4}).items():
        choices = np.arange(16 if ml_dtypes.int4 == dtype else len(codes(element)), dtype=np.uint8)
        for count, kind in [(1, "hex"), (3, "list"), (20, "hex"), (1200, "hex"), (20, "resource")]:
            data = rng.choice(choices[np.isfinite(choices.view(dtype).astype("f4"))], count)
            values, name = data.view(dtype).astype(np.float32), f"c{len(lines)}"
            listed = ", ".join(f"{it:.0f}" if element == "i4" else f"{it:.9e}" for it in values)
            literal = {
                "hex": f'dense<"0x{data.tobytes().hex()}">',
                "list": f"dense<[{listed}]>",
                "resource": f"dense_resource<{name}>",
            }[kind]
            blobs += [f'{name}: "0x01000000{data.tobytes().hex()}"'] * (kind == "resource")
            results[name] = tensor((count,), element)
            lines.append(f"%{name} = arith.constant {literal} : {results[name]}")
            wanted.append(values)
        name, results[f"c{len(lines)}"] = f"c{len(lines)}", tensor((600,), element)
        lines.append(constant(name, f'"0x{"0c" * 600}"', element, (600,)))
        wanted.append(np.full(600, 12, np.uint8).view(dtype).astype(np.float32))
    resources = f"{{-# dialect_resources: {{builtin: {{{', '.join(blobs)}}}}} #-}}"
    model, _ = write_program(tmp_path, program({}, results, *lines) + resources, [])
    if form == "bytecode":
        subprocess.run([mlir_opt(), model, "--emit-bytecode", "-o", tmp_path / "b"], check=True)
        model = tmp_path / "b"
    for got, want in zip(run_files(model, [], "--device", "sim"), wanted, strict=True):
        np.testing.assert_array_equal(got, want)


@pytest.mark.parametrize("element", ["f8E4M3FN", "f8E5M2"])
def test_an_fp8_matmul_sums_exact_products(element):
    rng = np.random.default_rng(0)
    a, b = (rounded(rng.normal(size=shape), element) for shape in [(1, 40, 72), (1, 72, 24)])
    left, right, zero = tensor(a.shape, element), tensor(b.shape, element), tensor((1,), element)
    sums = tensor((1, 40, 24), "f32")
    product = f"%y = tosa.matmul %a, %b, %z, %z : ({left}, {right}, {zero}, {zero}) -> {sums}"
    text = program({"a": left, "b": right}, {"y": sums}, constant("z", "0.0", element), product)
    np.testing.assert_allclose(*run(text, a, b), a.astype(np.float64) @ b, rtol=0, atol=1e-5)


def test_arith_rounds_each_step_and_takes_int4_apart():
    text = """
    !x = tensor<256xf8E4M3FN>
    !n = tensor<256xi4>
    func.func @main(%x: !x) -> (!x, tensor<256xi8>, tensor<256xi32>, tensor<256xf32>) {
      %c = arith.constant 1.25 : f8E4M3FN
      %y = linalg.map ins(%x : !x) outs(%x : !x) (%a: f8E4M3FN, %unused: f8E4M3FN) {
        %product = arith.mulf %a, %c : f8E4M3FN
        %is_less = arith.cmpf olt, %a, %c : f8E4M3FN
        %chosen = arith.select %is_less, %product, %c : f8E4M3FN
        linalg.yield %chosen : f8E4M3FN
      }
      %bits = arith.bitcast %x : !x to tensor<256xi8>
      %low = arith.trunci %bits : tensor<256xi8> to !n
      %signed = arith.extsi %low : !n to tensor<256xi8>
      %unsigned = arith.extui %low : !n to tensor<256xi32>
      %fp4 = arith.bitcast %low : !n to tensor<256xf4E2M1FN>
      %wide = arith.extf %fp4 : tensor<256xf4E2M1FN> to tensor<256xf32>
      return %y, %signed, %unsigned, %wide : !x, tensor<256xi8>, tensor<256xi32>, tensor<256xf32>
    }"""
    x, low = every_value("f8E4M3FN"), np.arange(256) % 16
    y, signed, unsigned, wide = run(text, x)
    assert_same(y, np.where(x < 1.25, rounded(x * 1.25, "f8E4M3FN"), 1.25))
    np.testing.assert_array_equal(signed, (low ^ 8) - 8)
    np.testing.assert_array_equal(unsigned, low)
    assert_same(wide, every_value("f4E2M1FN")[low])


def spread(scales):
    return scales.astype(np.float64).repeat(32, -1)


@pytest.mark.parametrize(("element", "length"), [*((it, 96) for it in SIGNED), ("f4E2M1FN", "?")])
def test_a_block_gets_the_least_scale_with_which_it_does_not_overflow(element, length):
    rng, top = np.random.default_rng(0), hard_values(element)
    x = (rng.normal(size=(12, 96)) * spread(2.0 ** rng.integers(-90, 90, (12, 3)))).astype("f4")
    finite = np.unique(every_value(element)[np.isfinite(every_value(element))])
    limit = finite[-1] + (finite[-1] - finite[-2]) / 2
    x[:2] = 0
    x[0, ::32], x[1, 0] = [np.nextafter(limit, top[0]), -limit, np.nextafter(limit, np.inf)], 3e38
    wide, narrow = tensor((12, length), "f32"), tensor((12, length), element)
    scales = tensor((12, "?" if length == "?" else 3), "f8E8M0FNU")
    text = program(
        {"x": wide},
        {"v": narrow, "s": scales, "y": wide},
        f'%v, %s = "tosa.cast_to_block_scaled"(%x) {BLOCKS} : ({wide}) -> ({narrow}, {scales})',
        f'%y = "tosa.cast_from_block_scaled"(%v, %s) {BLOCKS} : ({narrow}, {scales}) -> {wide}',
    )
    powers = 2.0 ** np.arange(-127, 128)
    ratios = np.abs(x).reshape(12, 3, 32).max(-1, keepdims=True) / powers
    want = powers[(ratios <= limit if element == "f8E4M3FN" else ratios < limit).argmax(-1)]
    values = rounded(x / spread(want), element)
    x[1, 70], want[1, 2] = np.inf, np.nan
    got_values, got_scales, back = run(text, x)
    np.testing.assert_array_equal(got_scales, want)
    is_known = ~np.isnan(spread(want))
    assert_same(got_values[is_known], values[is_known])
    assert_same(back, (values * spread(want)).astype(np.float32))


@pytest.mark.parametrize(("element", "rows"), [("f4E2M1FN", 1), ("f4E2M1FN", 20), ("f8E4M3FN", 20)])
def test_a_block_scaled_matmul(element, rows):
    rng, shapes = np.random.default_rng(0), [(2, rows, 96), (1, 24, 96)]
    a, b = (rounded(rng.normal(size=shape) * 2, element) for shape in shapes)
    p, q = (np.float32(2.0 ** rng.integers(-3, 3, (*shape[:2], 3))) for shape in shapes)
    p, q = p * np.float32(2**60), q * np.float32(2**-60)
    named = {"a": (a, element), "p": (p, "f8E8M0FNU"), "b": (b, element), "q": (q, "f8E8M0FNU")}
    types, sums = {it: tensor(x.shape, ty) for it, (x, ty) in named.items()}, (2, rows, 24)
    line = f"%y = tosa.matmul_t_block_scaled %a, %p, %b, %q {BLOCKS}"
    line += f" : ({', '.join(types.values())}) -> {tensor(sums, 'f32')}"
    (got,) = run(program(types, {"y": tensor(sums, "f32")}, line), a, p, b, q)
    np.testing.assert_allclose(got, (a * spread(p)) @ (b * spread(q)).mT, rtol=1e-6, atol=1e-4)


@pytest.mark.ptx_only
@pytest.mark.parametrize("element", ["i4", *FORMATS])
def test_the_command_makes_prints_and_checks_them(element, tmp_path):
    ty, bundle = tensor((64,), element), tmp_path / "bundle"
    model, _ = write_program(tmp_path, program({"x": ty}, {"x": ty}), [])
    tosac("compile", model, "-o", bundle)
    printed = tosac("run", bundle, "--device", "sim", "--output-dir", tmp_path)
    values = np.load(file := tmp_path / "output0.npy")
    assert ty in printed and f"[{values[0]!s}, " in printed
    assert len(set(values)) > 2 and abs(values).max() <= (8 if element == "i4" else 1)
    tosac("run", bundle, "--device", "sim", "--input", file, "--expect", file)
    with pytest.raises(TosacError, match="of 64 values"):
        tosac("run", bundle, "--device", "sim", "--seed", "1", "--expect", file)
