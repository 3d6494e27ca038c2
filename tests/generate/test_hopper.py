"""Matmuls for sm_90a, with TMA, barriers in shared memory and wgmma."""

import itertools
import json

import pytest

import tosa_operations as op
from test_factors import contractions, inspect, weight
from test_tune import tune
from tosa_program import Program
from tosac_tools import workloads
from tosac_tools.program import TosacError, run_files, tosac, write_program
from tosac_tools.testing import require_tool
from tosac_tools.tools import assemble

HOPPER = ("--arch", "sm_90a")


@pytest.fixture
def p():
    return Program()


def matrix(p, element, batches, rows, columns, turned):
    if not turned:
        return p.random(element, batches, rows, columns)
    return op.transpose(p.random(element, batches, columns, rows), 0, 2, 1)


def uses_wgmma(p, folder):
    return ["wgmma" in each for each in contractions(inspect(p, folder, *HOPPER))]


@pytest.mark.parametrize("element", ["f16", "bf16"])
def test_each_transposition_with_ragged_edges(p, element, tmp_path):
    for left, right in itertools.product([False, True], repeat=2):
        x, y = matrix(p, element, 2, 136, 328, left), matrix(p, element, 2, 328, 72, right)
        p.expect(op.matmul(x, y))
    assert uses_wgmma(p, tmp_path) == [True] * 4
    p.check(*HOPPER)


def test_slices_shared_weights_and_epilogues(p, tmp_path):
    x = op.sliced(p.random("f16", 3, 70, 200), (0, 0, 64), (3, 70, 64))
    product = op.matmul(x, op.tile(weight(p, "f16", 1, 64, 88), (3, 1, 1)), element="f32")
    p.expect(op.cast(op.clamp(op.add(product, p.random("f32", 1, 1, 88)), 0, 99), "f16"))
    # Its rows are not aligned, so it keeps to `mma.sync`.
    p.expect(op.matmul(p.random("f16", 1, 64, 66), p.random("f16", 1, 66, 64)))
    assert uses_wgmma(p, tmp_path) == [True, False]
    p.check(*HOPPER)


def test_one_bundle_takes_any_number_of_rows(p, tmp_path):
    y = weight(p, "f16", 1, 128, 64)
    p.expect(op.matmul(p.random("f16", 1, 77, 128), y))
    model, _ = write_program(tmp_path, p.text().replace("<1x77x", "<1x?x"), [])
    tosac(model, *HOPPER, "-o", tmp_path / "bundle")
    assert "wgmma" in (tmp_path / "bundle/kernels.ptx").read_text()
    for rows in (1, 200):
        x = p.random("f16", 1, rows, 128)
        _, inputs = write_program(tmp_path, "", [x.array])
        assert (
            run_files(tmp_path / "bundle", inputs, "--device", "sim")[0] == x.data @ y.data
        ).all()


def test_every_schedule_agrees_with_the_others(p, tmp_path):
    p.expect(op.matmul(p.random("f16", 1, 130, 400), p.random("f16", 1, 400, 264)))
    _, lines = tune(p, tmp_path, *HOPPER)
    assert all(line.endswith(" ms") for line in lines)
    assert 4 == sum("wgmma" in line for line in lines) < len(lines)


@pytest.mark.parametrize("size", [1024, 4096])
def test_ptxas_neither_spills_nor_serializes_and_sm_90_stays_plain(size, tmp_path):
    model, _ = write_program(tmp_path, workloads.matmul(size, size, size, "f16"), [])
    ptx = tosac(model, *HOPPER)
    report = assemble(require_tool("ptxas"), ptx, "sm_90a")
    assert "wgmma" in ptx and "wgmma" not in tosac(model, "--arch", "sm_90")
    assert "0 bytes spill stores" in report and "serialized" not in report


def test_a_map_that_leaves_its_tensor_is_refused(p, tmp_path):
    p.expect(op.matmul(p.random("f16", 1, 64, 64), p.random("f16", 1, 64, 64)))
    inspect(p, tmp_path, *HOPPER)
    file = tmp_path / "bundle/manifest.json"
    manifest = json.loads(file.read_text())
    manifest["kernels"][0]["tensor_maps"][0]["offset"] = 8
    file.write_text(json.dumps(manifest))
    with pytest.raises(TosacError, match="leaves its binding"):
        tosac("inspect", tmp_path / "bundle")
