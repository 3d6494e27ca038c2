"""Builds the wheel: maturin makes the package, and this adds the `tosac` program to it.

TOSAC_WHEEL_PROGRAM names a program that is already built.
"""

import base64
import hashlib
import json
import os
import shutil
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NoReturn

import maturin

ROOT = Path(__file__).resolve().parents[3]
PLACE = "tosac/bin/tosac"

get_requires_for_build_wheel = maturin.get_requires_for_build_wheel
prepare_metadata_for_build_wheel = maturin.prepare_metadata_for_build_wheel


def build_wheel(
    wheel_directory: str,
    config_settings: Mapping[str, Any] | None = None,
    metadata_directory: str | None = None,
) -> str:
    ready = os.environ.get("TOSAC_WHEEL_PROGRAM")
    program = Path(ready) if ready else build_program()
    if not program.is_file():
        sys.exit(f"TOSAC_WHEEL_PROGRAM must be a program's absolute path; {program} is none")
    # Tells build.rs that the program will be added.
    os.environ["TOSAC_IN_BUILD_BACKEND"] = "1"
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        bare = scratch / maturin.build_wheel(folder, config_settings, metadata_directory)
        subprocess.run(["strip", "-o", scratch / "tosac", program], check=True)
        (scratch / "whole").mkdir()
        wheel = scratch / "whole" / bare.name
        add_program(bare, scratch / "tosac", wheel)
        if sys.platform == "linux":
            wheel = repair(wheel, scratch / "repaired")
        os.makedirs(wheel_directory, exist_ok=True)
        shutil.move(wheel, Path(wheel_directory, wheel.name))
    return wheel.name


def build_sdist(sdist_directory: str, config_settings: Mapping[str, Any] | None = None) -> NoReturn:
    sys.exit("tosac has no source distribution; run `pip wheel --no-deps ./bindings/python`")


def build_program() -> Path:
    if not shutil.which("cargo"):
        sys.exit(f"building tosac needs Rust and LLVM 22; run {ROOT / 'scripts/setup'}")
    command = ["cargo", "build", "--release", "--bin", "tosac"]
    command.append("--message-format=json-render-diagnostics")
    done = subprocess.run(command, cwd=ROOT, stdout=subprocess.PIPE, text=True)
    if done.returncode:
        sys.exit(f"could not build tosac; {ROOT / 'scripts/setup'} installs what it needs")
    built = [json.loads(line).get("executable") for line in done.stdout.splitlines()]
    return Path(next(filter(None, reversed(built))))


def add_program(bare: Path, program: Path, whole: Path) -> None:
    data = program.read_bytes()
    digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).decode().rstrip("=")
    with zipfile.ZipFile(bare) as source, zipfile.ZipFile(whole, "w") as wheel:
        entry = zipfile.ZipInfo(PLACE, source.infolist()[0].date_time)
        entry.external_attr = 0o100755 << 16
        # On Linux, auditwheel packs it all again.
        method = zipfile.ZIP_STORED if sys.platform == "linux" else zipfile.ZIP_DEFLATED
        wheel.writestr(entry, data, method)
        for entry in source.infolist():
            contents = source.read(entry)
            if entry.filename.endswith(".dist-info/RECORD"):
                contents = f"{PLACE},sha256={digest},{len(data)}\n".encode() + contents
            wheel.writestr(entry, contents)


def repair(wheel: Path, folder: Path) -> Path:
    """Copies in the libraries that not every Linux has, and puts its glibc in the tag."""
    command = [sys.executable, "-m", "auditwheel", "repair", "--wheel-dir", str(folder), str(wheel)]
    subprocess.run(command, check=True)
    return next(folder.glob("*.whl"))
