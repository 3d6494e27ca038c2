"""Takes a format's name and a file, and prints the program, or else why there is none."""

import subprocess
import sys
from importlib.metadata import distribution
from pathlib import Path

from . import tflite
from .refusal import INVALID, RefusalError, require


def from_flatbuffer(model: Path) -> str:
    require("a .tosa file", "tosa_tools", "tosa-tools")
    tool = str(distribution("tosa-tools").locate_file("tosa_tools/bin/tosa-translate"))
    done = subprocess.run([tool, "--deserialize", model], capture_output=True)
    if done.returncode:
        said = done.stderr.decode(errors="replace").replace(str(model), "the file")
        raise RefusalError(INVALID, f"tosa-translate exited with status {done.returncode}: {said}")
    return done.stdout.decode()


def from_stablehlo(model: Path) -> str:
    require("StableHLO", "jaxlib", "jaxlib")
    from . import stablehlo

    return stablehlo.convert(model.read_bytes())


CONVERTERS = {"stablehlo": from_stablehlo, "tflite": tflite.convert, "tosa": from_flatbuffer}

try:
    sys.stdout.buffer.write(CONVERTERS[sys.argv[1]](Path(sys.argv[2])).encode())
except RefusalError as refusal:
    sys.stdout.buffer.write("\0".join(refusal.messages).encode(errors="replace"))
    sys.exit(refusal.status)
