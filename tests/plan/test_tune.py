"""`tosac tune`, tuning files, and the schedules that they can ask for."""

import json
import subprocess

import numpy as np
import pytest

import tosa_operations as op
from schedules import schedules, tune
from test_attention import MASKS, attend, band, heads
from tosa_program import Program
from tosac_tools import workloads
from tosac_tools.program import TosacError, write_program
from tosac_tools.tools import tosac_path


def product(p, element="f32"):
    return op.matmul(p.random(element, 1, 70, 300, reach=2), p.random(element, 1, 300, 90, reach=2))


def causal(p, element):
    shown = band(140, 140, -999, 0)
    return attend(*heads(p, element, 1, 140, 140, 32), lambda x: MASKS["add"](x, shown))


KERNELS = {
    "f32 product": product,
    "f16 product": lambda p: product(p, "f16"),
    "rows": lambda p: op.reduce("sum", p.random("f32", 50, 700), 1),
    "columns": lambda p: op.reduce("max", p.random("i32", 700, 52), 0),
    "f32 attention": lambda p: causal(p, "f32"),
    "f16 attention": lambda p: causal(p, "f16"),
    "attention of one query": lambda p: attend(*heads(p, "f16", 2, 1, 200, 16)),
}


@pytest.mark.parametrize("kind", KERNELS)
@pytest.mark.sampled(2)
def test_every_schedule_agrees_with_the_default(kind, tmp_path):
    p = Program()
    p.expect(KERNELS[kind](p), within=3e-3 * ("attention" in kind))
    file, lines = tune(p, tmp_path)
    assert len(lines) >= 3 and lines[-1].startswith(f"[{len(lines)}/{len(lines)}]")
    assert [line for line in lines if not line.endswith(" ms")] == []

    tuning = json.loads(file.read_text())
    (key,), last = tuning["schedules"], lines[-1].split(": ")[1]
    file.write_text(json.dumps(tuning | {"schedules": {key: last}}))
    assert schedules(tmp_path) != schedules(tmp_path, "--tuning", file) == [last]
    p.check_once(["--tuning", str(file)], dynamic=False)


def test_a_dynamic_program_is_timed_at_given_sizes(tmp_path):
    p = Program()
    p.expect(op.reduce("sum", p.argument("f32", np.ones((5, 6, 7))), 2))
    file, lines = tune(p, tmp_path, "--at", "0:0=5", dynamic=True)
    assert lines and all(line.endswith(" ms") for line in lines)
    assert "?" in next(iter(json.loads(file.read_text())["schedules"]))


def test_kernels_that_differ_only_inside_have_keys_of_their_own(tmp_path):
    p = Program()
    plain, turned, fused = ([p.random("f32", 1, 32, 32) for _ in "ab"] for _ in range(3))
    p.expect(op.matmul(*plain), op.matmul(turned[0], op.transpose(turned[1], 0, 2, 1)))
    p.expect(op.apply("abs", op.matmul(*fused)))
    keys = json.loads(tune(p, tmp_path)[0].read_text())["schedules"]
    assert len(keys) == 3 and len({key.partition(" #")[0] for key in keys}) == 1


FORMAT_1 = {
    "format_version": 1,
    "target": "ptx",
    "arch": "sm_80",
    "device": "a GPU",
    "schedules": {
        "contract [1, 70, 90, 300] <1x70x300xf32> <1x300x90xf32> -> <1x70x90xf32>": (
            "contract, 32x32x16 tiles, 3 stages, 4x4 a thread"
        )
    },
}


@pytest.fixture
def file(tmp_path):
    p = Program()
    p.expect(product(p))
    write_program(tmp_path, p.text(), [])
    return tmp_path / "tuning.json"


def test_a_file_of_format_1_still_applies(file):
    file.write_text(json.dumps(FORMAT_1))
    wanted = list(FORMAT_1["schedules"].values())
    assert schedules(file.parent) != schedules(file.parent, "--tuning", file) == wanted


def test_a_file_of_format_1_keeps_a_schedule_that_only_its_own_gpu_can_run(tmp_path):
    write_program(tmp_path, workloads.matmul(32, 32, 1024, "f32"), [])
    key = "contract [1, 32, 32, 1024] <1x32x1024xf32> <1x1024x32xf32> -> <1x32x32xf32>"
    wanted = "contract, 32x32x128 tiles, 3 stages, 4x4 a thread, 8 slices of the depth"
    file = tmp_path / "tuning.json"
    file.write_text(json.dumps(FORMAT_1 | {"schedules": {key: wanted}}))
    renamed = wanted.replace("8 slices of the depth", "split-K in 8 slices")
    assert schedules(tmp_path) != schedules(tmp_path, "--tuning", file) == [renamed]


def test_an_unknown_schedule_leaves_the_default_and_a_note(file):
    file.write_text(json.dumps(FORMAT_1).replace("32x32x16", "33x33x16"))
    assert schedules(file.parent, "--tuning", file) == schedules(file.parent)
    command = [tosac_path(), file.parent / "model.mlir", "--tuning", file]
    assert "only 0 of" in subprocess.run(command, capture_output=True, text=True).stderr


@pytest.mark.parametrize(
    ("change", "status", "words"),
    [
        ({"format_version": 3}, 1, "needs a newer tosac"),
        ({"format_version": "one"}, 1, "tuning.json: .*no format_version"),
        ({"schedules": [1]}, 1, "its schedules"),
        ({"arch": "sm_90"}, 2, "--arch sm_90, not ptx and sm_80"),
    ],
)
def test_wrong_files_are_refused(file, change, status, words):
    file.write_text(json.dumps(FORMAT_1 | change))
    with pytest.raises(TosacError, match=words) as refusal:
        schedules(file.parent, "--tuning", file)
    assert refusal.value.status == status


def test_timing_lists_the_stages(file):
    command = [tosac_path(), file.parent / "model.mlir", "--timing"]
    rows = subprocess.run(command, capture_output=True, text=True).stderr.splitlines()
    times = {" ".join(row.split()[:-2]): float(row.split()[-2]) for row in rows}
    assert {"parse", "fuse", "generate", "translate"} < set(times)
    assert times.pop("total") == pytest.approx(sum(times.values()), abs=1)
