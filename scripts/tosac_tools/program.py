"""Calls the `tosac` program."""

import json
import os
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .targets import SHADERS, Target
from .tools import tosac_path

Array = NDArray[Any]
Word = str | Path
TIMEOUT_SECONDS = 600.0

# What MLIR files are compiled for when a command names no target. Set by tests/conftest.py.
default_target: Target | None = None


class TosacError(Exception):
    """The program failed. `status` is None if it could not start or ran out of time."""

    def __init__(self, status: int | None, message: str) -> None:
        super().__init__(message if status is None else f"exit {status}: {message}")
        self.status = status
        self.message = message

    @property
    def unsupported(self) -> bool:
        """Whether the input was refused as beyond the compiler, and not as wrong."""
        return self.status == 1 and "error: unsupported:" in self.message


def with_default_target(words: Sequence[Word]) -> list[Word]:
    """An NVIDIA architecture among the words is kept for CUDA, and replaced for the others."""
    on_vulkan = default_target in SHADERS
    given = ["vulkan" if on_vulkan and word == "sim" else word for word in words]
    compiles = any(str(word).endswith(".mlir") for word in given[:2])
    if not default_target or not compiles or "--target" in given:
        return given
    if "--arch" in given:
        if default_target.name == "cuda":
            return [*given, "--target", "cuda"]
        at = given.index("--arch")
        del given[at : at + 2]
    return [*given, *default_target.flags]


def tosac(*words: Word, timeout: float = TIMEOUT_SECONDS) -> str:
    """Runs the program and returns its standard output."""
    command = [os.fspath(word) for word in (tosac_path(), *with_default_target(words))]
    try:
        done = subprocess.run(
            command, capture_output=True, text=True, errors="replace", timeout=timeout
        )
    except subprocess.TimeoutExpired:
        raise TosacError(None, f"did not finish in {timeout:.0f} s") from None
    except OSError as error:
        raise TosacError(None, str(error)) from None
    if done.returncode:
        raise TosacError(done.returncode, done.stderr.strip())
    return done.stdout


def numbered(folder: Path, stem: str) -> list[Path]:
    """The files STEM0.npy, STEM1.npy... in the order of their numbers."""
    return sorted(folder.glob(f"{stem}*.npy"), key=lambda path: int(path.stem.removeprefix(stem)))


def input_flags(inputs: Sequence[Path]) -> list[Word]:
    return [word for path in inputs for word in ("--input", path)]


def run_files(
    model: Path, inputs: Sequence[Path], *flags: Word, timeout: float = TIMEOUT_SECONDS
) -> list[Array]:
    """The results of `tosac run` on a model or bundle."""
    with tempfile.TemporaryDirectory() as out:
        tosac("run", model, *input_flags(inputs), "--output-dir", out, *flags, timeout=timeout)
        return [np.load(path) for path in numbered(Path(out), "output")]


def write_program(folder: Path, text: str, inputs: Sequence[Array]) -> tuple[Path, list[Path]]:
    """Writes model.mlir and input0.npy... into the folder, and returns their paths."""
    model = folder / "model.mlir"
    model.write_text(text)
    paths = [folder / f"input{i}.npy" for i in range(len(inputs))]
    for path, array in zip(paths, inputs, strict=True):
        np.save(path, array)
    return model, paths


def run_text(text: str, inputs: Sequence[Array], *flags: Word) -> list[Array]:
    """The results of `tosac run` on MLIR text and arrays."""
    with tempfile.TemporaryDirectory() as folder:
        return run_files(*write_program(Path(folder), text, inputs), *flags)


def bench(
    model: Path, inputs: Sequence[Path], *flags: Word, timeout: float = TIMEOUT_SECONDS
) -> dict[str, Any]:
    """The report of `tosac bench --json`."""
    printed = tosac("bench", model, *input_flags(inputs), "--json", *flags, timeout=timeout)
    report: dict[str, Any] = json.loads(printed)
    return report
