"""Builds the wheel: maturin makes the package, and this adds the `tosac` program to it.

TOSAC_WHEEL_PROGRAM names a program that is already built.
"""

import base64
import hashlib
import json
import os
import re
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


def get_requires_for_build_wheel(config_settings: Mapping[str, Any] | None = None) -> list[str]:
    find_cargo()
    return list(maturin.get_requires_for_build_wheel(config_settings))


def prepare_metadata_for_build_wheel(
    metadata_directory: str, config_settings: Mapping[str, Any] | None = None
) -> str:
    find_cargo()
    return str(maturin.prepare_metadata_for_build_wheel(metadata_directory, config_settings))


def build_wheel(
    wheel_directory: str,
    config_settings: Mapping[str, Any] | None = None,
    metadata_directory: str | None = None,
) -> str:
    find_cargo()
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


def find_cargo() -> None:
    """Each hook has a process of its own, and without cargo maturin would download a Rust."""
    if not has_rust():
        # A shell that was opened before scripts/setup installed Rust does not search there yet.
        rustup = Path(os.environ.get("CARGO_HOME") or Path.home() / ".cargo", "bin")
        os.environ["PATH"] = os.pathsep.join([str(rustup), *os.get_exec_path()])
    if not shutil.which("cargo"):
        sys.exit(f"building tosac needs Rust and LLVM 22; run {ROOT / 'scripts/setup'}")


def has_rust() -> bool:
    """A distribution's may be too old."""
    if not shutil.which("cargo"):
        return False
    said = subprocess.run(["cargo", "--version"], cwd=ROOT, capture_output=True).stdout
    found = re.match(rb"cargo 1\.(\d+)", said)
    wanted = re.findall(rb'rust-version = "1\.(\d+)', (ROOT / "Cargo.toml").read_bytes())[0]
    return found is not None and int(found[1]) >= int(wanted)


def build_program() -> Path:
    command = ["cargo", "build", "--release", "--bin", "tosac"]
    command.append("--message-format=json-render-diagnostics")
    done = subprocess.run(command, cwd=ROOT, stdout=subprocess.PIPE)
    if done.returncode:
        sys.exit(f"could not build tosac; {ROOT / 'scripts/setup'} installs what it needs")
    # A procedural macro may print there too.
    messages = (line for line in done.stdout.splitlines() if line.startswith(b'{"reason"'))
    built = [json.loads(line).get("executable") for line in messages]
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
