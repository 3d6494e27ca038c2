"""These tests run under scripts/torch-python, which has ONNX, ONNX Runtime and JAX too."""

from tosac_tools.python_package import make_importable

make_importable()
