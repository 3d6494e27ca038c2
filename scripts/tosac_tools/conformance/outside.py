"""Finds and calls the programs of tosa-tools, and MLIR 22's mlir-opt."""

import importlib.util
import os
import re
import subprocess
import tomllib
from collections.abc import Mapping
from pathlib import Path

from .. import ROOT
from ..program import Word


class ToolError(Exception):
    """An outside program is missing or failed. `status` is its exit status, if it has one."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


def package() -> Path:
    """The folder of tosa-tools."""
    spec = importlib.util.find_spec("tosa_tools")
    if not spec or not spec.submodule_search_locations:
        raise ToolError("tosa-tools is not installed")
    return Path(spec.submodule_search_locations[0])


def packaged(name: str) -> Path:
    """A program or schema of tosa-tools. Its commands on PATH would each start a Python first."""
    return package() / "bin" / name


def mlir_opt() -> Path:
    """The one in the LLVM that cargo builds against. One on PATH may be of any version."""
    variable = "MLIR_SYS_220_PREFIX"
    prefixes = [os.environ.get(variable)]
    for file in (ROOT / ".cargo/local.toml", ROOT / ".cargo/debian.toml"):
        if file.exists():
            setting = tomllib.loads(file.read_text()).get("env", {}).get(variable)
            prefixes.append(setting["value"] if isinstance(setting, dict) else setting)
    for prefix in filter(None, prefixes):
        if (program := Path(prefix, "bin/mlir-opt")).is_file():
            return program
    raise ToolError("mlir-opt of MLIR 22 is not installed")


def call(program: Path, *words: Word, env: Mapping[str, str] | None = None) -> str:
    """Runs the program and returns its standard output."""
    try:
        done = subprocess.run(
            [program, *words],
            capture_output=True,
            text=True,
            errors="replace",
            env=os.environ | dict(env or {}),
        )
    except OSError as error:
        raise ToolError(str(error)) from None
    if done.returncode:
        # Every reader of a 1.0 flatbuffer warns that it also knows 1.1.
        log = re.sub(r"WARNING: Different TOSA spec.*\n", "", done.stderr + done.stdout)
        raise ToolError(f"{program.name}: {log.strip()}", done.returncode)
    return done.stdout
