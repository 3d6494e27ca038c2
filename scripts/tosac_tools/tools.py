"""Finds the program, our case folders and outside tools. Needs only the standard library."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from . import ROOT

ARCHITECTURES = ("sm_75", "sm_80", "sm_90", "sm_120")


class PtxasError(Exception):
    """ptxas refused the PTX."""


class MissingToolError(Exception):
    """An outside program, library or header is not installed."""


def tosac_path() -> Path:
    return Path(os.environ.get("TOSAC") or ROOT / "target/release/tosac")


def is_full_run() -> bool:
    """Whether the slow checks were asked for."""
    return os.environ.get("TOSAC_FULL") == "1"


def case_folders() -> list[Path]:
    """The repository's cases, and those that TOSAC_MODEL_CASES names."""
    extra = os.environ.get("TOSAC_MODEL_CASES")
    return [ROOT / "tests/cases", *([Path(extra)] if extra else [])]


def in_ci() -> bool:
    """Where a missing tool fails its check, which elsewhere is skipped."""
    return os.environ.get("CI") == "true"


def cache_folder() -> Path:
    """As scripts/common.sh has it."""
    caches = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    return Path(os.environ.get("TOSAC_CACHE") or Path(caches, "tosac"))


def packaged(pattern: str) -> Path:
    """A file or folder of a Python package in .venv."""
    for path in ROOT.glob(f".venv/lib/python*/site-packages/{pattern}"):
        return path
    raise MissingToolError(f"{pattern} is not installed in .venv")


def tool(name: str) -> Path:
    """As find_tool, but raises MissingToolError."""
    if path := find_tool(name):
        return path
    raise MissingToolError(f"{name} is not installed")


def llvm_tool(name: str) -> Path:
    """Of LLVM 22. Debian gives the plain name to another version."""
    return find_tool(f"{name}-22") or tool(name)


def find_tool(name: str) -> Path | None:
    """Looks in .venv, where the pinned ptxas is, and then on PATH."""
    venv = ROOT / ".venv"
    folders = [*venv.glob("lib/python*/site-packages/nvidia/cu13/bin"), venv / "bin"]
    found = shutil.which(name, path=os.pathsep.join([*map(str, folders), *os.get_exec_path()]))
    return Path(found) if found else None


def assemble(ptxas: Path, ptx: str, arch: str) -> str:
    """Has ptxas assemble the PTX, and returns its report of registers and spills."""
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder, "kernels.ptx")
        source.write_text(ptx)
        done = subprocess.run(
            [ptxas, "--verbose", "--gpu-name", arch, source, "-o", source.with_suffix(".cubin")],
            capture_output=True,
            text=True,
        )
    if done.returncode:
        raise PtxasError(f"ptxas refused the PTX for {arch}: {done.stderr.strip()}")
    return done.stderr
