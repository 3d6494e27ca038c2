"""The operations with kernels or stages of their own."""

import numpy as np
import pytest

from tosa_program import Program
from tosac_tools.program import run_text
from tosac_tools.workloads import tensor

pytestmark = pytest.mark.on_source(1, 2, and_ptx=True)


def scatter(values, indices, updates):
    data = values.data.copy()
    for (batch, number), row in np.ndenumerate(indices.data):
        if 0 <= row < data.shape[1]:
            data[batch, row] = updates.data[batch, number]
    return values.program.operation("scatter", [values, indices, updates], values.element, data)


@pytest.mark.parametrize("element", ["i8", "i16", "i32", "f16", "bf16", "f32"])
def test_scatter_writes_rows_and_keeps_the_others(element):
    p = Program()
    for batches, rows, count, width in [(1, 1, 1, 1), (2, 9, 4, 7), (3, 300, 300, 32)]:
        chosen = [p.rng.permutation(rows)[:count] for _ in range(batches)]
        old = p.random(element, batches, rows, width, reach=100)
        new = p.random(element, batches, count, width, reach=100)
        p.expect(scatter(old, p.argument("i32", chosen), new), old)
        p.expect(scatter(p.constant(element, old.data), p.constant("i32", chosen), new))
    p.check()


@pytest.mark.parametrize("element", ["i32", "i64"])
def test_scatter_drops_rows_that_do_not_exist(element):
    p = Program()
    far = np.iinfo(element.replace("i", "int")).min + 1
    indices = p.argument(element, [[-1, 2, 5, far]])
    p.expect(scatter(p.random("f32", 1, 5, 4), indices, p.random("f32", 1, 4, 4)))
    p.check()


SHAPES = [(1, 1, 1), (2, 1, 2), (3, 8, 4), (2, 32, 64), (1, 2, 1024), (1, 512, 1)]


def transform(operation, inputs, shape, *flags):
    given, result = tensor(inputs[0].shape, "f32"), tensor(shape, "f32")
    names = [f"%x{i}" for i in range(len(inputs))]
    text = f"""
    func.func @main({", ".join(f"{name}: {given}" for name in names)}) -> ({result}, {result}) {{
      %r:2 = {operation} : ({", ".join([given] * len(names))}) -> ({result}, {result})
      return %r#0, %r#1 : {result}, {result}
    }}"""
    real, imaginary = run_text(text, inputs, "--device", "sim", *flags)
    return real + 1j * imaginary


def assert_close(got, want):
    np.testing.assert_allclose(got, want, rtol=0, atol=1e-6 * np.abs(want).max())


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("inverse", [False, True])
def test_fft2d(shape, inverse):
    real, imaginary = np.random.default_rng(0).normal(size=(2, *shape)).astype(np.float32)
    signal = real.astype(np.float64) + 1j * imaginary
    # TOSA's inverse is not scaled.
    want = np.fft.ifft2(signal, norm="forward") if inverse else np.fft.fft2(signal)
    operation = f"tosa.fft2d %x0, %x1 {{inverse = {str(inverse).lower()}}}"
    assert_close(transform(operation, [real, imaginary], shape), want)


@pytest.mark.parametrize("shape", SHAPES)
def test_rfft2d(shape):
    signal = np.random.default_rng(0).normal(size=shape).astype(np.float32)
    want = np.fft.rfft2(signal.astype(np.float64))
    assert_close(transform("tosa.rfft2d %x0", [signal], want.shape), want)


@pytest.mark.parametrize("precision", ["tf32", "half"])
@pytest.mark.parametrize("shape", [(2, 16, 32), (16, 64, 128)])
def test_precision_leaves_a_transform_alone(precision, shape):
    signal = np.random.default_rng(0).normal(size=shape).astype(np.float32)
    want = np.fft.rfft2(signal.astype(np.float64))
    got = transform("tosa.rfft2d %x0", [signal], want.shape, "--precision", precision)
    assert_close(got, want)
