"""Turns a TFLite model into TOSA text, with Arm's converter."""

import os
import re
import sys
from importlib.util import find_spec

from .. import _child
from .._errors import Error, missing_extra
from .corrections import corrected

_MODULE = "tosa_converter_for_tflite"
# The child searches for modules where this process does.
_START = f"""
import sys
sys.path[:], sys.argv[1:] = sys.argv[1:], ["--text", "--emit-debug-info"]
from {_MODULE}.cli import main
main()
"""
# Where a model has this string, locations come from its source code, and not from its tensors.
_DEBUG_METADATA = b"\x0e\0\0\0debug_metadata\0"


def is_tflite(start: bytes) -> bool:
    """By the identifier of its flatbuffer."""
    return start[4:8] == b"TFL3"


def to_tosa(model: bytes, name: str) -> bytes:
    if find_spec(_MODULE) is None:
        raise missing_extra("a TFLite model", "tosa-converter-for-tflite", "tflite")
    model = model.replace(_DEBUG_METADATA, _DEBUG_METADATA.upper())
    with _child.run([sys.executable, "-c", _START, *map(os.fspath, sys.path)], model) as ended:
        if ended.status:
            words = re.sub(r"\[WARNING\] Debug info .*\n?", "", ended.last_words())
            raise Error(f"{name}: tosa-converter-for-tflite {words}", "invalid")
        return corrected(ended.output.read().decode(), model, name).encode()
