"""Takes a format's name and a file, and writes to a third the program, or why there is none."""

import subprocess
import sys
from importlib.metadata import distribution
from pathlib import Path

from . import tflite
from .refusal import INVALID, RefusalError, require


def from_flatbuffer(model: Path) -> str:
    require("a .tosa file", "tosa_tools", "tosa-tools")
    tool = str(distribution("tosa-tools").locate_file("tosa_tools/bin/tosa-translate"))
    # It prints its notes about versions to standard output.
    text = model.with_suffix(".mlir")
    done = subprocess.run([tool, "--deserialize", model, "-o", text], capture_output=True)
    if done.returncode:
        said = done.stderr.decode(errors="replace").replace(str(model), "the file")
        raise RefusalError(INVALID, f"tosa-translate exited with status {done.returncode}: {said}")
    return text.read_text("utf-8")


def from_stablehlo(model: Path) -> str:
    require("StableHLO", "jaxlib", "jaxlib")
    from . import stablehlo

    return stablehlo.convert(model.read_bytes())


CONVERTERS = {"stablehlo": from_stablehlo, "tflite": tflite.convert, "tosa": from_flatbuffer}

answer = Path(sys.argv[3])
try:
    answer.write_bytes(CONVERTERS[sys.argv[1]](Path(sys.argv[2])).encode())
except RefusalError as refusal:
    answer.write_bytes("\0".join(refusal.messages).encode(errors="replace"))
    sys.exit(refusal.status)
