"""`export`, which alone of the public functions needs PyTorch."""

import os
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from . import _checked
from ._errors import missing_extra


def export(
    model: Any, example_inputs: Any, path: str | os.PathLike[str], dynamic_shapes: Any = None
) -> None:
    """Writes a PyTorch model as one file that tosac compiles. Raises `Error`.

    The program's arguments are the inputs' tensors in order, and its results the outputs'.
    Parameters are constants, and a buffer that the model updates is a variable. The model
    stays as it is.

    Args:
        model: A module, one of its methods or a function. A dictionary of those by name gives
            an entry function for each, and all share their parameters and buffers. The next
            argument and the last are then dictionaries by these names too.
        example_inputs: A tuple of its arguments, a dictionary of its keywords, or one tensor.
        path: The file, which is written whole or not at all.
        dynamic_shapes: As for `torch.export.export`.
    """
    if find_spec("torch") is None:
        raise missing_extra("tosac.export", "PyTorch", "torch")
    from ._torch import export as exporter

    exporter.export(model, example_inputs, Path(_checked.path("path", path)), dynamic_shapes)
