"""The case folders as CUDA, HIP and Metal source: run on sim, and given to real compilers."""

import json
import re

import numpy as np
import pytest

from tosac_tools import workloads
from tosac_tools.cases import difference, find_cases
from tosac_tools.program import TosacError, run_files, tosac, write_program
from tosac_tools.source_check.compilers import nvrtc
from tosac_tools.source_check.judge import judge_kernels
from tosac_tools.targets import COMPILED, HOPPER
from tosac_tools.testing import allow_edits
from tosac_tools.tools import case_folders

CASES = find_cases(*case_folders())
every_case = pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)


@pytest.mark.on_source(20, 70)
@every_case
def test_case_gives_its_expected_results(case, target):
    assert case.mismatch("--device", "sim", *target.flags) is None


@pytest.mark.on_source(4, 16)
@every_case
def test_case_is_clean_under_the_sanitizers(case, target, monkeypatch):
    monkeypatch.setenv("TOSAC_SIM_SANITIZE", "1")
    assert case.mismatch("--device", "sim", *target.flags) is None


@pytest.mark.on_source(1, 4)
def test_the_sanitizers_see_an_access_past_a_tensor(target, tmp_path, monkeypatch):
    bundle = tmp_path / "bundle"
    case = next(case for case in CASES if case.name == "tanh_of_large_values")
    tosac("compile", case.model, *target.flags, "-o", bundle)
    (kernel,) = json.loads((allow_edits(bundle) / "manifest.json").read_text())["kernels"]
    length = kernel["bindings"][-1]["bytes"] // 4
    start, _, end = (bundle / kernel["file"]).read_text().rpartition("}")
    output = re.findall(r"float\* (?:__restrict__ )?(\w+)", start)[-1]
    (bundle / kernel["file"]).write_text(f"{start}{output}[{length}] = 0;\n}}{end}")
    monkeypatch.setenv("TOSAC_SIM_SANITIZE", "1")
    with pytest.raises(TosacError, match="heap-buffer-overflow"):
        tosac("run", bundle, "--device", "sim")


@pytest.mark.on_source(15, 60, targets=COMPILED)
@every_case
def test_real_compilers_accept_case(case, target, tmp_path):
    tosac("compile", case.model, *target.flags, "-o", tmp_path / "bundle")
    judge_kernels(tmp_path / "bundle")


def run_as_ptx(bundle, arch, inputs, words):
    """On the CPU others stand in for the helpers in PTX, so NVRTC's output is interpreted."""
    ptx = nvrtc((bundle / "kernels.cu").read_text(), arch)
    assert all(word in ptx for word in words)
    (bundle / "kernels.cu").write_text(ptx)
    manifest = json.loads((allow_edits(bundle) / "manifest.json").read_text())
    (bundle / "manifest.json").write_text(json.dumps({**manifest, "target": "ptx"}))
    return run_files(bundle, inputs, "--device", "sim")


@pytest.mark.parametrize(
    ("name", "arch"),
    [("gpt_block_f16", "sm_80"), ("mlp_bf16", "sm_80"), ("gpt_block_f16", "sm_75")],
)
def test_the_helpers_in_ptx_give_right_results(name, arch, tmp_path):
    case, bundle = next(case for case in CASES if case.name == name), tmp_path / "bundle"
    tosac("compile", case.model, "--target", "cuda", "--arch", arch, "-o", bundle)
    words = ["mma.sync", "ldmatrix", *["cp.async"] * (arch != "sm_75")]
    for got, path in zip(run_as_ptx(bundle, arch, case.inputs, words), case.expected, strict=True):
        assert difference(got, np.load(path), case.tolerance) is None


@pytest.mark.parametrize("element", ["f16", "bf16"])
@pytest.mark.parametrize("kind", ["matmul", "attention"])
@pytest.mark.sampled(1)
def test_hoppers_helpers_and_their_stand_ins_give_right_results(kind, element, tmp_path):
    rng, bundle = np.random.default_rng(0), tmp_path / "bundle"
    if kind == "matmul":
        text, shapes = workloads.matmul(1000, 1024, 136, element), [(1, 1000, 136), (1, 136, 1024)]
    else:
        text, shapes = workloads.attention(24, 328, 64, element, True), [(24, 328, 64)] * 3
    arrays = [
        rng.integers(-2, 3, shape).astype(np.float16 if element == "f16" else np.float32)
        for shape in shapes
    ]
    model, inputs = write_program(tmp_path, text, arrays)
    (want,) = run_files(model, inputs, "--target", "ptx", "--arch", "sm_80", "--device", "sim")
    tosac("compile", model, *HOPPER.flags, "-o", bundle)
    tolerance = 0 if kind == "matmul" else 2**-9 if element == "f16" else 2**-6
    assert difference(*run_files(bundle, inputs, "--device", "sim"), want, tolerance) is None
    words = ["wgmma.mma_async", "cp.async.bulk.tensor", "mbarrier.try_wait"]
    assert difference(*run_as_ptx(bundle, HOPPER.arch, inputs, words), want, tolerance) is None
