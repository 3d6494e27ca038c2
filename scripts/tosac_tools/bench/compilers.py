"""Compiles a program for sm_80 with tosac or with IREE, and says what that took and gave."""

import functools
import json
import subprocess
import sys
import tempfile
from pathlib import Path

from .. import ROOT
from ..program import Word, tosac
from ..tools import llvm_tool, tosac_path
from .narrowing import narrow
from .results import Compiled
from .usage import CommandError, usage_of


def with_tosac(model: Path, runs: int) -> Compiled | str:
    """Writes a bundle, since IREE's output has the weights too."""
    with tempfile.TemporaryDirectory() as folder:
        bundle = Path(folder, "bundle")
        try:
            usage = usage_of(
                [tosac_path(), "compile", model, "--arch", "sm_80", "-o", bundle], runs
            )
        except CommandError as error:
            return str(error)
        manifest = json.loads(tosac("inspect", bundle, "--json"))
    return Compiled(
        cpu_seconds=usage.cpu_seconds,
        peak_bytes=usage.peak_bytes,
        launches=manifest["launch_count"],
        scratch_bytes=manifest["workspace_bytes"],
    )


@functools.cache
def installed_iree() -> Path:
    """Starts it once, so that installing it is never timed."""
    launcher = ROOT / "scripts/iree-compile"
    if subprocess.run([launcher, "--version"], stdout=subprocess.DEVNULL).returncode:
        sys.exit("could not install IREE; --iree-from takes its figures from an earlier run")
    return launcher


def write_for_iree(model: Path, generic: Path) -> None:
    """IREE's MLIR has another syntax for TOSA, but reads the generic form."""
    with model.open() as source, generic.open("w") as narrowed:
        narrowed.writelines(narrow(source))
    printed = generic.with_suffix(".printed")
    done = subprocess.run(
        [llvm_tool("mlir-opt"), "--mlir-print-op-generic", generic, "-o", printed],
        capture_output=True,
        text=True,
    )
    # Text that MLIR 22 cannot read may be in the newer syntax, which is IREE's own.
    if done.returncode == 0:
        printed.replace(generic)


def with_iree(model: Path, runs: int) -> Compiled | str:
    """At its default level. Preparing its input is not counted."""
    with tempfile.TemporaryDirectory() as folder:
        generic, statistics = Path(folder, "model.mlir"), Path(folder, "statistics.json")
        command: list[Word] = [
            installed_iree(),
            generic,
            "--iree-input-type=tosa",
            "--iree-hal-target-device=cuda",
            "--iree-cuda-target=sm_80",
            "--iree-scheduling-dump-statistics-format=json",
            f"--iree-scheduling-dump-statistics-file={statistics}",
            "-o",
            Path(folder, "model.vmfb"),
        ]
        write_for_iree(model, generic)
        try:
            usage = usage_of(command, runs)
        except CommandError as error:
            return str(error)
        execution = json.loads(statistics.read_text())["stream-aggregate"]["execution"]
    return Compiled(
        cpu_seconds=usage.cpu_seconds,
        peak_bytes=usage.peak_bytes,
        launches=execution["dispatch-count"],
        scratch_bytes=execution["transient-memory-size"],
    )
