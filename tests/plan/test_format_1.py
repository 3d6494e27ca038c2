"""Tuning files that `tosac tune --device sim` wrote at commit 6a3f58d, for the program below."""

import json
import subprocess
from pathlib import Path

import pytest

import tosa_operations as op
from test_attention import attend, heads
from tosa_program import Program
from tosac_tools.program import write_program
from tosac_tools.tools import tosac_path

FILES = sorted(Path(__file__).with_name("format_1").glob("*.json"))
RENAMED = {"matrix units": "MMA", "tensor copies and warpgroups": "TMA and wgmma"}


def program():
    p = Program()
    for element, m, n, k in [("f16", 72, 96, 256), ("f32", 24, 40, 300), ("f32", 8, 8, 16384)]:
        p.expect(op.matmul(p.random(element, 1, m, k, reach=1), p.random(element, 1, k, n)))
    p.expect(op.reduce("sum", p.random("f32", 50, 700), 1))
    p.expect(op.reduce("max", p.random("f32", 2, 300_000), 1))
    p.expect(op.max_pool(p.random("f32", 1, 14, 14, 8), [3, 3], [1, 1], [1, 1, 1, 1]))
    for element, queries in [("f16", 40), ("f32", 40), ("f16", 1)]:
        p.expect(attend(*heads(p, element, 1, queries, 72, 48)), within=3e-3)
    return p


def renamed(name):
    for old, new in RENAMED.items():
        name = name.replace(old, new)
    start, _, slices = name.removesuffix(" slices of the depth").rpartition(", ")
    return f"{start}, split-K in {slices} slices" if name.endswith("depth") else name


@pytest.mark.parametrize("file", FILES, ids=lambda file: file.stem)
def test_every_entry_applies(file, tmp_path):
    tuning, (model, _) = json.loads(file.read_text()), write_program(tmp_path, program().text(), [])
    assert tuning["format_version"] == 1 and len(tuning["schedules"]) > 8
    flags = ["--target", tuning["target"], "--arch", tuning["arch"], "--tuning", file]
    command = [tosac_path(), model, "-o", tmp_path / "bundle", *flags]
    assert subprocess.run(command, capture_output=True, text=True, check=True).stderr == ""
    kernels = json.loads((tmp_path / "bundle/manifest.json").read_text())["kernels"]
    wanted = sorted(map(renamed, tuning["schedules"].values()))
    assert sorted(kernel["schedule"] for kernel in kernels) == wanted


def test_the_tuned_program_is_right():
    program().check_once(["--tuning", str(FILES[0].with_name("sm_80.json"))], dynamic=False)
