"""Small ONNX models from their text, and tosac's results beside ONNX Runtime's."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime

onnxruntime.set_default_logger_severity(4)


def model_of(text: str, opset: int = 21, **weights: Any) -> Any:
    """`text` is a graph, and then perhaps functions of the domain `local`."""
    domains = f'"": {opset}, "com.microsoft": 1, "local": 1'
    model = onnx.parser.parse_model(f"<ir_version: 10, opset_import: [{domains}]>\n{text}")
    for name, array in weights.items():
        model.graph.initializer.append(onnx.numpy_helper.from_array(np.asarray(array), name))
    return model


def check(model: Any, *calls: Mapping[str, Any], tolerance: float = 1e-4) -> Any:
    """One compile must give ONNX Runtime's results in each call. Returns the program."""
    import tosac

    given = model if isinstance(model, Path) else model.SerializeToString()
    settings = onnxruntime.SessionOptions()
    settings.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(given, settings)
    program = tosac.compile(given, device="sim", cache=False)
    assert calls and program.output_names == tuple(each.name for each in session.get_outputs())
    for inputs in calls:
        for got, want in zip(program(inputs), session.run(None, dict(inputs)), strict=True):
            assert (got.dtype, got.shape) == (want.dtype, want.shape)
            # Masks and the like must not widen the tolerance of the other values.
            scale = np.median(np.abs(want[np.isfinite(want)].astype(float))) if want.size else 0
            own = tolerance if want.dtype.kind == "f" else 0
            np.testing.assert_allclose(got, want, rtol=own, atol=own * max(scale, 1e-2))
    return program
