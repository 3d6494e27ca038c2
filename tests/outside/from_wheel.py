"""Uses the installed wheel. See scripts/check-packages."""

from importlib import metadata, resources

import numpy as np

import tosac

assert all((resources.files(tosac) / name).is_file() for name in ("py.typed", "_native.pyi"))
assert "tosac" in metadata.entry_points(group="torch_dynamo_backends").names
(y,) = tosac.compile("mlp.mlir", device="sim")(np.load("x.npy"))
assert np.allclose(tosac.compile("mlp.onnx", device="sim")({"x": np.load("x.npy")})[0], y)
print(y.tolist())
