"""Turns a TFLite model into TOSA text, with Arm's converter."""

import os
import sys
from importlib.util import find_spec

from . import _child
from ._errors import Error, missing_extra

_MODULE = "tosa_converter_for_tflite"
# The child searches for modules where this process does.
_START = f"""
import sys
sys.path[:], sys.argv[1:] = sys.argv[1:], ["--text"]
from {_MODULE}.cli import main
main()
"""


def is_tflite(start: bytes) -> bool:
    """By the identifier of its flatbuffer."""
    return start[4:8] == b"TFL3"


def to_tosa(model: bytes, name: str) -> bytes:
    if find_spec(_MODULE) is None:
        raise missing_extra("a TFLite model", "tosa-converter-for-tflite", "tflite")
    with _child.run([sys.executable, "-c", _START, *map(os.fspath, sys.path)], model) as ended:
        if ended.status:
            raise Error(f"{name}: tosa-converter-for-tflite {ended.last_words()}", "invalid")
        return ended.output.read()
