"""Packs what `gpu-check run` needs into one archive. Needs only the standard library."""

import re
import shutil
import subprocess
import sys
import sysconfig
import tarfile
import tempfile
from collections.abc import Sequence
from pathlib import Path

from .. import ROOT, python_package
from ..elision import elide
from ..exports import MODELS, PACKED, SMALL_MODEL, timed_export
from ..tools import tosac_path

LIMIT_MIB = 60
TOP_FOLDER = "tosac-gpu-check"
# Used only if the other machine finds no Vulkan GPU without them. NVIDIA's driver opens libEGL.
VULKAN_LOADERS = "vulkan"
LOADER_NAMES = ("libvulkan.so.1", "libEGL.so.1", "libGLdispatch.so.0")

# glibc cannot travel: it has to match the other machine's loader and NVIDIA driver.
GLIBC = re.compile(r"lib(c|m|dl|rt|pthread|util|resolv)\.so")

LAUNCHER = """#!/bin/sh
# Only the program sees the libraries that came with it; Python keeps its own.
lib=$(dirname "$(readlink -f "$0")")/lib
LD_LIBRARY_PATH=$lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH} exec "$lib/tosac" "$@"
"""


def libraries(program: Path) -> list[Path]:
    listing = subprocess.run(["ldd", program], check=True, stdout=subprocess.PIPE, text=True).stdout
    paths = map(Path, re.findall(r"=> (/.+) \(0x", listing))
    return [path for path in paths if not GLIBC.match(path.name)]


def add_program(top: Path) -> None:
    lib = top / "target/release/lib"
    lib.mkdir(parents=True)
    subprocess.run(["strip", "-o", lib / "tosac", tosac_path()], check=True)
    for library in libraries(tosac_path()):
        shutil.copy(library, lib)
    launcher = top / "target/release/tosac"
    launcher.write_text(LAUNCHER)
    launcher.chmod(0o755)


def add_vulkan_loaders(top: Path) -> None:
    (top / VULKAN_LOADERS).mkdir()
    folders = [Path("/usr/lib", sysconfig.get_config_var("MULTIARCH") or ""), Path("/usr/lib64")]
    for name in LOADER_NAMES:
        if found := [folder / name for folder in folders if (folder / name).exists()]:
            shutil.copy(found[0], top / VULKAN_LOADERS)
        else:
            print(f"skipped {name}, which is not installed; Vulkan may need the other machine's")


def add_python_package(top: Path) -> None:
    """It shares the archive's one program."""
    folder = top / python_package.PACKED
    python_package.lay_out(folder, Path("../../../target/release/tosac"))
    subprocess.run(["strip", *folder.glob("tosac/*.so")], check=True)


def add_scripts(top: Path) -> None:
    package = "scripts/tosac_tools"
    shutil.copytree(ROOT / package, top / package, ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copy(ROOT / "scripts/gpu-check", top / "scripts")
    shutil.copy(ROOT / "LICENSE", top)


def add_cases(top: Path, folders: Sequence[Path]) -> None:
    for i, folder in enumerate(folders):
        if not any(folder.rglob("model.mlir")):
            sys.exit(f"{folder} holds no case: no model.mlir is under it")
        # Numbered, since two folders may have one name.
        shutil.copytree(folder, top / "tests/cases" / str(i) / folder.resolve().name)


def add_models(top: Path) -> None:
    for name in (SMALL_MODEL, *MODELS):
        export, folder = timed_export(name), top / PACKED / name
        folder.mkdir(parents=True)
        with (export / "model.mlir").open() as source:
            (folder / "model.mlir").write_text(elide(source))
        for file in export.glob("input*.npy"):
            shutil.copy(file, folder)


def pack(archive: Path, case_folders: Sequence[Path]) -> None:
    if not tosac_path().is_file():
        sys.exit(f"{tosac_path()} is missing; run `cargo build --release`")
    archive.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=archive.parent) as scratch:
        top, draft = Path(scratch, TOP_FOLDER), Path(scratch, "draft")
        add_cases(top, case_folders)
        add_models(top)
        add_program(top)
        add_vulkan_loaders(top)
        add_python_package(top)
        add_scripts(top)
        print("compressing; this takes about a minute", flush=True)
        # Python unpacks xz by itself, and the other machine is sure to have Python.
        # The default preset takes six times as long, to save a sixth of the size.
        with tarfile.open(draft, "w:xz", preset=1) as tar:
            tar.add(top, TOP_FOLDER)
        mib = draft.stat().st_size / 2**20
        if mib >= LIMIT_MIB:
            sys.exit(f"the archive would be {mib:.1f} MiB; it must stay under {LIMIT_MIB}")
        draft.replace(archive)
    print(f"wrote {archive}, {mib:.1f} MiB. On the machine with the GPU, run:")
    print(f"  python3 -m tarfile -e {archive.name} && python3 {TOP_FOLDER}/scripts/gpu-check run")
