"""`tosac.compile` of a TFLite model, which the test writes as a flatbuffer."""

import sys

import flatbuffers
import numpy as np
import pytest

import tosac

WEIGHTS = np.random.default_rng(0).normal(size=(3, 4)).astype(np.float32)
BIAS = np.array([0.5, -1, 2], np.float32)
FULLY_CONNECTED, FULLY_CONNECTED_OPTIONS, SCHEMA_VERSION = 9, 8, 3


def dense_layer():
    """Fields go by their numbers in TFLite's schema."""
    builder = flatbuffers.Builder()

    def table(numbers=None, offsets=None):
        builder.StartObject(5)
        for field, value in (numbers or {}).items():
            builder.PrependInt32Slot(field, value, 0)
        for field, offset in (offsets or {}).items():
            builder.PrependUOffsetTRelativeSlot(field, offset, 0)
        return builder.EndObject()

    def tables(*offsets):
        builder.StartVector(4, len(offsets), 4)
        for offset in reversed(offsets):
            builder.PrependUOffsetTRelative(offset)
        return builder.EndVector()

    def integers(*values):
        return builder.CreateNumpyVector(np.array(values, np.int32))

    def tensor(name, shape, buffer=0):
        return table({2: buffer}, {0: integers(*shape), 3: builder.CreateString(name)})

    data = (
        table(offsets={0: builder.CreateByteVector(each.tobytes())}) for each in (WEIGHTS, BIAS)
    )
    buffers = tables(table(), *data)
    tensors = tables(
        tensor("x", (2, 4)), tensor("w", (3, 4), 1), tensor("b", (3,), 2), tensor("y", (2, 3))
    )
    options = table()
    layer = table({3: FULLY_CONNECTED_OPTIONS}, {1: integers(0, 1, 2), 2: integers(3), 4: options})
    graph = table(offsets={0: tensors, 1: integers(0), 2: integers(3), 3: tables(layer)})
    codes = tables(table({0: FULLY_CONNECTED, 2: 1, 3: FULLY_CONNECTED}))
    model = table({0: SCHEMA_VERSION}, {1: codes, 2: tables(graph), 4: buffers})
    builder.Finish(model, b"TFL3")
    return bytes(builder.Output())


def test_a_tflite_file_compiles_in_one_line(tmp_path):
    (tmp_path / "model.tflite").write_bytes(dense_layer())
    x = np.arange(8, dtype=np.float32).reshape(2, 4)
    (y,) = tosac.compile(tmp_path / "model.tflite", device="sim")(x)
    np.testing.assert_allclose(y, x @ WEIGHTS.T + BIAS, rtol=1e-5)


def test_a_damaged_model_is_an_error():
    with pytest.raises(tosac.Error, match="tosa-converter-for-tflite") as raised:
        tosac.compile(dense_layer()[:40])
    assert raised.value.kind == "invalid"


def test_a_missing_converter_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "tosa_converter_for_tflite", None)
    with pytest.raises(tosac.Error, match=r"pip install 'tosac\[tflite\]'"):
        tosac.compile(dense_layer())
