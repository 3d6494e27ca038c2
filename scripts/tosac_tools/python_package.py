"""Lays out the Python package as its wheel would, from what cargo has built."""

import atexit
import os
import shutil
import sys
import tempfile
import tomllib
from pathlib import Path

from . import ROOT
from .tools import tosac_path

PROJECT = ROOT / "bindings/python"
# Where a gpu-check archive has it.
PACKED = "python"


def extension_path() -> Path:
    suffix = "dylib" if sys.platform == "darwin" else "so"
    return ROOT / f"target/release/libtosac_python.{suffix}"


def lay_out(folder: Path, program: Path) -> None:
    """The package gets a link to `program`, which if relative is so to `folder/tosac/bin`."""
    if not extension_path().is_file():
        sys.exit(f"{extension_path()} is missing; run `cargo build --release --workspace`")
    package = folder / "tosac"
    shutil.copytree(PROJECT / "python/tosac", package, ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copy(extension_path(), package / "_native.abi3.so")
    (package / "bin").mkdir()
    (package / "bin/tosac").symlink_to(program)

    groups = tomllib.loads((PROJECT / "pyproject.toml").read_text())["project"]["entry-points"]
    lines = []
    for group, points in groups.items():
        lines += [f"[{group}]", *(f"{name} = {value}" for name, value in points.items())]
    metadata = folder / "tosac-0.dist-info"
    metadata.mkdir()
    (metadata / "METADATA").write_text("Metadata-Version: 2.1\nName: tosac\nVersion: 0\n")
    (metadata / "entry_points.txt").write_text("\n".join(lines) + "\n")


def make_importable() -> None:
    """For this process and its children, with an empty compile cache of their own."""
    scratch = Path(tempfile.mkdtemp(prefix="tosac-python-"))
    atexit.register(shutil.rmtree, scratch, ignore_errors=True)
    folder = ROOT / PACKED
    if not (folder / "tosac").is_dir():
        folder = scratch
        lay_out(folder, tosac_path().resolve())
    sys.path.insert(0, str(folder))
    search = [str(folder), os.environ.get("PYTHONPATH")]
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, search))
    os.environ["TOSAC_CACHE_DIR"] = str(scratch / "cache")
