"""`tosac.compile` of a TFLite model, which the test writes as a flatbuffer."""

import sys
from dataclasses import dataclass

import flatbuffers
import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter

import tosac
from tosac_tools.program import tosac as command

WEIGHTS = np.random.default_rng(0).normal(size=(3, 4)).astype(np.float32)
BIAS = np.array([0.5, -1, 2], np.float32)
ADD, FULLY_CONNECTED, CAST, FLOOR_DIV, FLOOR_MOD, QUANTIZE, ROUND = 0, 9, 53, 90, 95, 114, 116
SEQUENCE_LSTM = 44
OPTIONS, SCHEMA_VERSION = {ADD: 11, FULLY_CONNECTED: 8, SEQUENCE_LSTM: 71}, 3
TYPES = {"float32": 0, "int32": 2, "uint8": 3, "int16": 7, "int8": 9, "uint16": 16}


@dataclass
class Tensor:
    name: str
    shape: tuple
    dtype: str = "float32"
    scale: float = 0
    zero_point: int = 0
    data: np.ndarray | None = None
    is_variable: bool = False


def model(tensors, operators, results):
    """The first tensor is the argument. An operator is its code, its operands and its result,
    then perhaps its options and its intermediates.

    Fields go by their numbers in TFLite's schema.
    """
    builder = flatbuffers.Builder()

    def table(numbers=None, offsets=None):
        builder.StartObject(9)
        for field, value in (numbers or {}).items():
            builder.PrependInt32Slot(field, int(value), 0)
        for field, offset in (offsets or {}).items():
            builder.PrependUOffsetTRelativeSlot(field, offset, 0)
        return builder.EndObject()

    def tables(offsets):
        builder.StartVector(4, len(offsets), 4)
        for offset in reversed(offsets):
            builder.PrependUOffsetTRelative(offset)
        return builder.EndVector()

    def vector(values, dtype=np.int32):
        return builder.CreateNumpyVector(np.array(values, dtype))

    buffers = [table()]

    def tensor(given):
        offsets = {0: vector(given.shape), 3: builder.CreateString(given.name)}
        if given.scale:
            scale, zero_point = vector([given.scale], "f4"), vector([given.zero_point], "i8")
            offsets[4] = table(offsets={2: scale, 3: zero_point})
        if given.data is None:
            return table({1: TYPES[given.dtype], 5: given.is_variable}, offsets)
        buffers.append(table(offsets={0: builder.CreateByteVector(given.data.tobytes())}))
        return table({1: TYPES[given.dtype], 2: len(buffers) - 1}, offsets)

    def operator(index, code, operands, result, options=None, intermediates=()):
        offsets = {1: vector(operands), 2: vector([result]), 8: vector(intermediates)}
        if code in OPTIONS:
            offsets[4] = table(options)
        return table({0: index, 3: OPTIONS.get(code, 0)}, offsets)

    values = tables([tensor(each) for each in tensors])
    steps = tables([operator(index, *each) for index, each in enumerate(operators)])
    graph = table(offsets={0: values, 1: vector([0]), 2: vector(results), 3: steps})
    codes = tables([table({0: code, 2: 1, 3: code}) for code, *_ in operators])
    root = table({0: SCHEMA_VERSION}, {1: codes, 2: tables([graph]), 4: tables(buffers)})
    builder.Finish(root, b"TFL3")
    return bytes(builder.Output())


def dense_layer():
    weights = Tensor("w", (3, 4), data=WEIGHTS), Tensor("b", (3,), data=BIAS)
    tensors = [Tensor("x", (2, 4)), *weights, Tensor("y", (2, 3))]
    return model(tensors, [(FULLY_CONNECTED, [0, 1, 2], 3)], [3])


def saturated(values, dtype):
    return np.clip(values.astype(np.float64), np.iinfo(dtype).min, np.iinfo(dtype).max).astype(
        dtype
    )


def test_a_tflite_file_compiles_in_one_line(tmp_path):
    (tmp_path / "model.tflite").write_bytes(dense_layer())
    x = np.arange(8, dtype=np.float32).reshape(2, 4)
    (y,) = tosac.compile(tmp_path / "model.tflite", device="sim")(x)
    np.testing.assert_allclose(y, x @ WEIGHTS.T + BIAS, rtol=1e-5)


def test_a_damaged_model_is_an_error():
    with pytest.raises(tosac.Error, match="tosa-converter-for-tflite") as raised:
        tosac.compile(dense_layer()[:40])
    assert raised.value.kind == "invalid"


def test_the_command_converts_a_model_as_python_does(tmp_path, monkeypatch):
    monkeypatch.setenv("TOSAC_PYTHON", sys.executable)
    (tmp_path / "model.tflite").write_bytes(dense_layer())
    assert command(tmp_path / "model.tflite") == tosac.compile(dense_layer(), device="sim").source


def test_quantize_saturates_and_rounds_ties_to_even():
    x = np.array(
        [[0.25, 0.75, -1.25, 62, 62.5, -66], [126.5, 2e4, -2e4, 1e10, -1e10, np.inf]], "f4"
    )
    kinds = [("int8", 3), ("int8", -128), ("int8", 0), ("uint8", 3), ("uint8", 128), ("int16", 0)]
    # Names are not needed.
    tensors = [
        Tensor("", x.shape),
        *(Tensor("", x.shape, dtype, 0.5, zero) for dtype, zero in kinds),
    ]
    results = range(1, len(tensors))
    program = tosac.compile(model(tensors, [(QUANTIZE, [0], i) for i in results], results))
    for got, (dtype, zero_point) in zip(program(x), kinds, strict=True):
        np.testing.assert_array_equal(
            got, saturated(np.rint(x * 2) + zero_point, dtype), strict=True
        )


def test_a_cast_of_floats_cuts_the_fraction_off():
    x = np.array([[0.5, 0.75, 1.5, -0.75, -2.5], [127.9, 200.7, 300, -1e10, 1e10]], "f4")
    types = ["int8", "uint8", "int16", "int32"]
    tensors = [Tensor("x", x.shape), *(Tensor(f'"{each}" \\ é', x.shape, each) for each in types)]
    results = range(1, len(tensors))
    program = tosac.compile(model(tensors, [(CAST, [0], i) for i in results], results))
    for got, dtype in zip(program(x), types, strict=True):
        np.testing.assert_array_equal(got, saturated(np.trunc(x), dtype), strict=True)


def test_a_cast_of_integers_wraps_though_it_looks_like_a_quantize():
    x, three = np.array([1.75, 126, 200, -140, 300], "f4"), np.array([3], "i4")
    made = {"whole": "int32", "sum": "int32", "signed": "int8", "byte": "uint8", "back": "float32"}
    tensors = [Tensor("x", (5,)), *(Tensor(name, (5,), dtype) for name, dtype in made.items())]
    tensors.append(Tensor("three", (1,), "int32", data=three))
    steps = [(CAST, [0], 1), (ADD, [1, 6], 2), (CAST, [2], 3), (CAST, [2], 4), (CAST, [4], 5)]
    signed, back = tosac.compile(model(tensors, steps, [3, 5]))(x)
    np.testing.assert_array_equal(signed, (x.astype("i4") + 3).astype("i1"))
    np.testing.assert_array_equal(back, (x.astype("i4") + 3).astype("u1"))


@pytest.mark.parametrize(
    ("cast", "words"),
    [(Tensor("y", (2,), "int8"), "a name of its own"), (Tensor("z", (2,), "uint16"), "unsigned")],
)
def test_a_cast_that_cannot_be_corrected_is_refused(cast, words):
    tensors = [Tensor("x", (2,)), Tensor("y", (2,), "int8", 1), cast]
    with pytest.raises(tosac.Error, match=f"the CAST that makes '{cast.name}'.*{words}") as raised:
        tosac.compile(model(tensors, [(QUANTIZE, [0], 1), (CAST, [0], 2)], [1, 2]))
    assert raised.value.kind == "unsupported"


def test_round_takes_ties_to_even():
    x = np.array([0.5, 1.5, 6.5, -7.5, 0.49999997, 2**23 + 1, 2.7, 1e30], "f4")
    tensors = [Tensor("x", x.shape), Tensor("y", x.shape)]
    (y,) = tosac.compile(model(tensors, [(ROUND, [0], 1)], [1]))(x)
    np.testing.assert_array_equal(y, np.rint(x))


@pytest.mark.parametrize("dtype", ["float32", "int32"])
def test_floor_div_is_exact_at_multiples_and_for_large_operands(dtype):
    x = np.array([[41, 100000, -7], [-82, -100000, 7]], dtype)
    by = np.array([41, 30001, 2], dtype)
    tensors = [Tensor("x", x.shape, dtype), Tensor("by", by.shape, dtype, data=by)]
    tensors += [Tensor(name, x.shape, dtype) for name in ("forward", "backward")]
    steps = [(FLOOR_DIV, [0, 1], 2), (FLOOR_DIV, [1, 0], 3)]
    forward, backward = tosac.compile(model(tensors, steps, [2, 3]))(x)
    np.testing.assert_array_equal(forward, x // by, strict=True)
    np.testing.assert_array_equal(backward, by // x, strict=True)


@pytest.mark.parametrize("dtype", ["float32", "int32"])
def test_floor_div_with_a_constant_that_the_converter_would_fold(dtype):
    x, numbers = np.array([41, 82, -7, -1], dtype), [np.array(it, dtype) for it in (1, 2, 41)]
    tensors = [Tensor("x", (4,), dtype), *(Tensor(f"c{it}", (), dtype, data=it) for it in numbers)]
    pairs = [pair for n in (1, 2, 3) for pair in ([0, n], [n, 0])]
    tensors += [Tensor(f"y{n}", (4,), dtype) for n in range(6)]
    steps = [(FLOOR_DIV, pair, 4 + n) for n, pair in enumerate(pairs)]
    got = tosac.compile(model(tensors, steps, range(4, 10)))(x)
    np.testing.assert_array_equal(got, [it for n in numbers for it in (x // n, n // x)])


def test_a_round_of_a_constant_is_refused():
    tensors = [
        Tensor("x", (3,)),
        Tensor("c", (3,), data=BIAS),
        Tensor("r", (3,)),
        Tensor("y", (3,)),
    ]
    with pytest.raises(tosac.Error, match=r"the ROUND that makes 'r'.*folds"):
        tosac.compile(model(tensors, [(ROUND, [1], 2), (ADD, [0, 2], 3)], [3]))


def test_floor_mod_is_refused():
    """The converter leaves out its product with the divisor."""
    tensors = [Tensor("x", (3,)), Tensor("by", (3,), data=BIAS), Tensor("y", (3,))]
    with pytest.raises(tosac.Error, match="the FLOOR_MOD that makes 'y'"):
        tosac.compile(model(tensors, [(FLOOR_MOD, [0, 1], 2)], [2]))


def lstm(dtype, is_time_major=False, clip=0, cell_bits=12, activation=4):
    """Of 6 steps in a batch of 3, from 5 features to 8."""
    rng, is_float = np.random.default_rng(1), dtype == "float32"
    outer = (6, 3) if is_time_major else (3, 6)

    def tensor(name, shape, own, scale, zero_point=0, **more):
        quantization = ("float32", 0, 0) if is_float else (own, scale, zero_point)
        return Tensor(name, shape, *quantization, **more)

    def constant(name, shape, own, scale):
        values = rng.integers(-127, 128, shape)
        data = (values * scale).astype("f4") if is_float else values.astype(own)
        return tensor(name, shape, own, scale, data=data)

    tensors = [tensor("x", (*outer, 5), "int8", 0.02, 7)]
    tensors += [constant(f"w{i}", (8, 5), "int8", 0.004 * (i + 1)) for i in range(4)]
    tensors += [constant(f"r{i}", (8, 8), "int8", 0.003 * (i + 1)) for i in range(4)]
    tensors += [constant(f"b{i}", (8,), "int32", 0.02 * 0.004 * (i + 1)) for i in range(4)]
    tensors += [
        tensor("hidden", (3, 8), "int8", 0.0075, -3, is_variable=True),
        tensor("cell", (3, 8), "int16", 2.0**-cell_bits, is_variable=True),
        tensor("tfl.unidirectional_sequence_lstm", (*outer, 8), "int8", 0.0075, -3),
        *[Tensor(f"gate{i}", (0,)) for i in range(4)],
        tensor("inner", (0,), "int8", 0.0075, -3),
    ]
    operands = [*range(9), -1, -1, -1, *range(9, 13), -1, -1, 13, 14, *[-1] * 4]
    options = {0: activation, 1: np.float32(clip).view("i4"), 3: is_time_major}
    inner = () if is_float else range(16, 21)
    return model(tensors, [(SEQUENCE_LSTM, operands, 15, options, inner)], [15])


@pytest.mark.parametrize("dtype", ["float32", "int8"])
@pytest.mark.parametrize("form", [(False, 0, 12), (True, 0.7, 11), (False, 10, 14)])
def test_an_lstm_matches_litert_and_keeps_its_state(dtype, form):
    file, rng = lstm(dtype, *form), np.random.default_rng(2)
    program, litert = tosac.compile(file, device="sim"), Interpreter(model_content=file)
    litert.allocate_tensors()
    for _ in range(8):
        x = rng.integers(-128, 128, program.inputs[0].shape)
        x = (x / 50 if dtype == "float32" else x).astype(dtype)
        litert.set_tensor(0, x)
        litert.invoke()
        np.testing.assert_allclose(program(x)[0], litert.get_tensor(15), atol=1e-5)


def test_an_lstm_of_another_form_is_refused_by_its_name():
    with pytest.raises(tosac.Error, match="unidirectional_sequence_lstm"):
        tosac.compile(lstm("float32", activation=1))
