"""Turns a TFLite model into TOSA text, with Arm's converter."""

import re
import subprocess
import sys
from pathlib import Path

from ..refusal import INVALID, RefusalError, require
from .corrections import corrected, with_stand_ins

_MODULE, _PACKAGE = "tosa_converter_for_tflite", "tosa-converter-for-tflite"
_START = f"from {_MODULE}.cli import main; main()"
# Where a model has this string, locations come from its source code, and not from its tensors.
_DEBUG_METADATA = b"\x0e\0\0\0debug_metadata\0"


def convert(file: Path) -> str:
    require("a TFLite model", _MODULE, _PACKAGE)
    model = file.read_bytes().replace(_DEBUG_METADATA, _DEBUG_METADATA.upper())
    # It prints from native code, and may crash.
    start = file.with_name("tflite_converter.py")
    start.write_text(_START)
    command = [sys.executable, str(start), "--text", "--emit-debug-info"]
    done = subprocess.run(command, input=with_stand_ins(model), capture_output=True)
    if done.returncode:
        said = re.sub(r"\[WARNING\] Debug info .*\n?", "", done.stderr.decode(errors="replace"))
        raise RefusalError(INVALID, f"{_PACKAGE} exited with status {done.returncode}: {said}")
    return corrected(done.stdout.decode(), model)
