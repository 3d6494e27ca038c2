"""What a program takes as arguments, and what it gives back."""

import functools
import sys

import ml_dtypes
import numpy as np
import pytest

import tosac
from small_programs import LOOP, SUBTRACT, binary, identity

compiled = functools.cache(functools.partial(tosac.compile, device="sim"))
GRID = np.arange(24, dtype=np.float32).reshape(4, 6)


class Foreign:
    """Another library's array, from before DLPack had versions."""

    def __init__(self, array, device=(1, 0)):
        self.array, self.device = array, device

    def __dlpack__(self, stream=None):
        return self.array.__dlpack__()

    def __dlpack_device__(self):
        return self.device


def misaligned(array):
    return np.frombuffer(bytearray(b"." + array.tobytes()), array.dtype, offset=1).reshape(
        array.shape
    )


def field_of_records(array):
    records = np.zeros(array.shape, [("tag", np.int8), ("value", array.dtype)])
    records["value"] = array
    return records["value"]


LAYOUTS = {
    "transposed": GRID.T,
    "stepped": GRID[1::2, ::3],
    "reversed": GRID[::-1, ::-1],
    "broadcast and read-only": np.broadcast_to(GRID[1], (3, 6)),
    "misaligned": misaligned(GRID),
    "strides of odd bytes": field_of_records(GRID),
    "big-endian": GRID.astype(">f4"),
    "masked nowhere": np.ma.array(GRID),
}


@pytest.mark.parametrize("name", LAYOUTS)
def test_any_layout_is_read_by_value(name):
    x = LAYOUTS[name]
    (result,) = compiled(SUBTRACT)(x, np.ones(x.shape, np.float32))
    assert type(result) is np.ndarray and result.flags.writeable and result.flags.owndata
    np.testing.assert_array_equal(result, x - 1)


def test_any_dlpack_array_is_taken_and_given_back():
    x = GRID.T.copy().T
    references = sys.getrefcount(x)
    (result,) = compiled(SUBTRACT)(Foreign(x), GRID[::-1])
    np.testing.assert_array_equal(result, GRID - GRID[::-1])
    assert sys.getrefcount(x) == references


def test_an_i48_must_be_in_range():
    program, limit = compiled(identity("2xi48")), 1 << 47
    assert program(np.int64([-limit, limit - 1]))[0].tolist() == [-limit, limit - 1]
    for value in (limit, -limit - 1):
        with pytest.raises(
            tosac.Error, match=f"input 0 holds {value}, which does not fit"
        ) as error:
            program(np.int64([0, 1 << 60, value])[::2])
        assert error.value.kind == "argument"


def test_each_element_type_keeps_its_values():
    dtypes = {"i1": "bool", "ui8": "uint8", "ui16": "uint16", "i48": "int64"}
    dtypes |= {f"i{bits}": f"int{bits}" for bits in (8, 16, 32, 64)}
    dtypes |= {f"f{bits}": f"float{bits}" for bits in (16, 32, 64)} | {"bf16": ml_dtypes.bfloat16}
    types = [f"tensor<3x{element}>" for element in dtypes]
    names = [f"%x{i}" for i in range(len(types))]
    text = f"""func.func @main({", ".join(map(": ".join, zip(names, types, strict=True)))})
        -> ({", ".join(types)}) {{ return {", ".join(names)} : {", ".join(types)} }}"""
    arguments = [np.array([0, 100, -3]).astype(dtype)[::-1] for dtype in dtypes.values()]
    for result, argument in zip(compiled(text)(*arguments), arguments, strict=True):
        assert result.dtype == argument.dtype and result.tolist() == argument.tolist()


def test_a_scalar_is_a_tensor_of_rank_0():
    for count in (np.int64(3), np.array(3, np.int64)):
        np.testing.assert_array_equal(compiled(LOOP)(count, GRID[0, :4])[0], 8 * GRID[0, :4])
    (result,) = compiled(identity("bf16"))(np.float32(1.5))
    assert (type(result), result.shape, result) == (np.ndarray, (), 1.5)


def test_float32_stands_for_bfloat16_only_if_nothing_is_rounded():
    program, x = compiled(binary("add", "2xbf16")), np.array([1.5, -256], np.float32)
    (result,) = program(x, x)
    assert result.dtype == np.float32 and result.tolist() == [3, -512]
    with pytest.raises(tosac.Error, match=r"input 1 .*rounded.*ml_dtypes\.bfloat16"):
        program(x, x + np.float32(0.001))


def test_results_do_not_share_memory_with_later_ones():
    program = compiled(identity("4x6xf32"))
    (first,), (second,) = program(GRID), program(-GRID)
    np.testing.assert_array_equal(first, -second)
    assert not np.shares_memory(first, GRID)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ((GRID,), r"takes 2 arguments, not 1: input 1, float32\[\?, \?\], is missing"),
        ((GRID, GRID, GRID), "there is no input 2"),
        ((GRID, GRID.astype("float64")), r'input 1 is float64, .*float32.*astype\("float32"\)'),
        ((GRID.astype(object), GRID), "input 0 is object"),
        ((GRID, Foreign(GRID.astype("int32"))), "input 1.*i32"),
        ((GRID, Foreign(GRID.astype("complex64"))), "input 1"),
        ((GRID, Foreign(GRID.astype(object))), "input 1 cannot be shared"),
        ((GRID, GRID[0]), "input 1"),
        ((GRID, GRID.T), "input 0.*input 1"),
        ((GRID, [[1.0]]), "input 1 is of type list.*numpy.asarray"),
        ((None, GRID), "input 0 is of type NoneType"),
        ((np.ma.masked_less(GRID, 1), GRID), "input 0 has masked values"),
    ],
)
def test_a_wrong_argument_is_named(arguments, words):
    with pytest.raises(tosac.Error, match=words) as raised:
        compiled(SUBTRACT)(*arguments)
    assert raised.value.kind == "argument"


def test_a_failed_assertion_fails_only_its_own_call():
    text = """func.func @main(%holds: i1) -> i1 {
      cf.assert %holds, "it is false"
      return %holds : i1
    }"""
    program = tosac.compile(text, device="sim")
    with pytest.raises(tosac.Error, match="line 2, column 7 failed: it is false") as failure:
        program(np.False_)
    assert failure.value.kind == "argument"
    assert program(np.True_) == (True,)


def test_a_tensor_may_be_empty():
    (result,) = compiled(SUBTRACT)(GRID[:0], GRID[:1])
    assert (result.shape, result.dtype) == ((0, 6), np.float32)
    (result,) = compiled(identity("2x0xf32"))(GRID[:2, :0])
    assert result.shape == (2, 0)


def test_a_result_goes_where_the_caller_says_even_over_an_argument():
    x = GRID.copy()
    (result,) = compiled(SUBTRACT)(x, x[::-1], out=[x])
    assert result is x
    np.testing.assert_array_equal(x, GRID - GRID[::-1])
    np.testing.assert_array_equal(compiled(SUBTRACT)(x, GRID, out=[None])[0], -GRID[::-1])


@pytest.mark.parametrize(
    ("out", "words"),
    [
        (GRID.copy(), "`out` must be a list of 1"),
        ([LAYOUTS["big-endian"]], r"out\[0\] must be a writable"),
        ([LAYOUTS["strides of odd bytes"]], r"out\[0\] must be a writable"),
        ([np.broadcast_to(GRID, (4, 6))], r"out\[0\] must be a writable"),
        ([GRID.astype(np.float64)], "of float32"),
        ([GRID.T.copy()], "output 0 is tensor<6x4xf32>"),
    ],
)
def test_a_place_that_cannot_take_the_result_is_refused(out, words):
    with pytest.raises(tosac.Error, match=words):
        compiled(SUBTRACT)(GRID, GRID, out=out)


@pytest.mark.parametrize(
    ("element", "name"),
    [
        ("f8E4M3FN", "float8_e4m3fn"),
        ("f8E5M2", "float8_e5m2"),
        ("f8E8M0FNU", "float8_e8m0fnu"),
        ("f4E2M1FN", "float4_e2m1fn"),
    ],
)
def test_narrow_floats_are_those_of_ml_dtypes(element, name):
    ty = f"tensor<3x{element}>"
    program = compiled(f"""func.func @main(%x: {ty}) -> ({ty}, tensor<3xf32>) {{
      %y = tosa.cast %x : ({ty}) -> tensor<3xf32>
      return %x, %y : {ty}, tensor<3xf32> }}""")
    x = np.float32([0.5, 1, 4]).astype(getattr(ml_dtypes, name))[::-1]
    same, wide = program(x)
    assert same.dtype == x.dtype and same.tolist() == wide.tolist() == [4, 1, 0.5]
    assert program(x, out=[given := np.zeros_like(x), None])[0] is given and (given == x).all()
    with pytest.raises(tosac.Error, match=rf"astype\(ml_dtypes.{name}\)"):
        program(wide)


def test_an_i4_is_an_int8_or_that_of_ml_dtypes():
    for dtype in (np.int8, ml_dtypes.int4):
        (result,) = compiled(identity("3xi4"))(np.array([-8, 7, -1], dtype))
        assert result.dtype == np.int8 and result.tolist() == [-8, 7, -1]
    with pytest.raises(tosac.Error, match="input 0 holds 8, which does not fit an i4"):
        compiled(identity("3xi4"))(np.int8([0, 8, 0]))
