"""Compiles TOSA programs to GPU kernels, and calls them on NumPy, PyTorch and DLPack tensors.

The names in `__all__` keep working in later versions. Private modules and members may change.
"""

from ._compile import compile, load
from ._errors import Diagnostic, Error, FallbackWarning
from ._export import export
from ._gpu_array import GpuArray
from ._native import VERSION as _VERSION
from ._program import Program
from ._types import TensorType

__version__ = _VERSION
__all__ = [
    "Diagnostic",
    "Error",
    "FallbackWarning",
    "GpuArray",
    "Program",
    "TensorType",
    "compile",
    "export",
    "load",
]

# Tracebacks and pickles get the public names.
for _name in __all__:
    globals()[_name].__module__ = __name__
