"""Runs a `Program` with schedules that the cost model would choose only for larger sizes."""

import json
import subprocess
from collections.abc import Sequence
from pathlib import Path

from tosa_program import Program
from tosac_tools.program import tosac, write_program
from tosac_tools.tools import tosac_path

HOPPER = ("--arch", "sm_90a")


def tune(p: Program, folder: Path, *flags: str, dynamic: bool = False) -> tuple[Path, list[str]]:
    """The tuning file, and each line of progress."""
    text, _ = p.source([value for value, _ in p.results], dynamic)
    model, file = write_program(folder, text, [])[0], folder / "tuning.json"
    command = [tosac_path(), "tune", model, "--device", "sim", "-o", file, *flags]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return file, [line for line in done.stderr.splitlines() if line.startswith("[")]


def schedules(folder: Path, *flags: str | Path) -> list[str]:
    """Of the kernels of the folder's model.mlir."""
    tosac(folder / "model.mlir", "-o", folder / "bundle", *flags)
    manifest = json.loads((folder / "bundle/manifest.json").read_text())
    return [kernel["schedule"] for kernel in manifest["kernels"]]


def check_each(p: Program, folder: Path, names: Sequence[str], *flags: str) -> None:
    """With each name as the schedule of all kernels of its operation, the results are right."""
    file, lines = tune(p, folder, *flags)
    assert [line for line in lines if not line.endswith(" ms")] == []
    tuning = json.loads(file.read_text())
    for name in names:
        kind = name.partition(",")[0]
        wishes = {key: name for key in tuning["schedules"] if key.startswith(kind)}
        file.write_text(json.dumps(tuning | {"schedules": wishes}))
        used = schedules(folder, *flags, "--tuning", file)
        assert {it for it in used if it.startswith(kind)} == {name}
        p.check_once([*flags, "--tuning", file], dynamic=False)
