"""Works out what `compile` was given: a path, text or bytes."""

import os
from dataclasses import dataclass
from pathlib import Path

from ._errors import Error

_LONG_FILE = 32 << 20


@dataclass(frozen=True)
class Source:
    """`file` is the compiler's argument. If it is "-", the compiler reads `text`."""

    file: str
    text: bytes = b""
    name: str | None = None
    # Whether its weights are better kept on disk than in memory.
    is_long: bool = False


def identify(given: object) -> Source:
    if isinstance(given, bytes | bytearray | memoryview):
        return Source("-", bytes(given), "<bytes>")
    if isinstance(given, os.PathLike):
        return _from_file(os.fsdecode(given))
    # A module of any MLIR's Python bindings, such as torch-mlir's.
    if hasattr(getattr(given, "operation", None), "get_asm"):
        return Source("-", str(given).encode(), "<module>")
    if not isinstance(given, str):
        hint = '; use torch.compile(model, backend="tosac")' if hasattr(given, "forward") else ""
        raise Error(f"expected a path or MLIR text, not {type(given).__name__}{hint}", "usage")
    if _is_text(given):
        return Source("-", given.encode(errors="replace"), "<text>")
    return _from_file(given)


def _is_text(given: str) -> bool:
    """Every program has a brace, and few paths do."""
    if "\n" in given or not given.strip():
        return True
    return ("{" in given or given.startswith(("func.", "module "))) and not os.path.exists(given)


def _from_file(path: str) -> Source:
    try:
        if os.path.isdir(path):
            raise Error(f"{path} is a folder; tosac.load reads a bundle", "usage")
        # A pipe can be read only once, and `/dev/stdin` is another file in the child.
        if not os.path.isfile(path) or path.startswith(("/dev/", "/proc/")):
            return Source("-", Path(path).read_bytes(), path)
        with open(path, "rb") as file:
            # An ONNX model may have its weights in other files.
            is_long = os.fstat(file.fileno()).st_size >= _LONG_FILE or path.endswith(".onnx")
    except (OSError, ValueError) as error:
        why = getattr(error, "strerror", None) or error
        raise Error(f"cannot read {path:.300}: {why}", "io") from None
    return Source(os.path.join(os.curdir, path) if path == "-" else path, is_long=is_long)
