"""The case folders as CUDA, HIP and Metal source: run on sim, and given to real compilers."""

import json
import re

import numpy as np
import pytest

from tosac_tools.cases import difference, find_cases
from tosac_tools.program import TosacError, run_files, tosac
from tosac_tools.source_check.compilers import nvrtc
from tosac_tools.source_check.judge import judge_kernels
from tosac_tools.targets import COMPILED, CUDA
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


@pytest.mark.parametrize("name", ["gpt_block_f16", "mlp_bf16"])
def test_the_helpers_in_ptx_give_right_results(name, tmp_path):
    """On the CPU other functions stand in for them, so NVRTC's output goes to the interpreter."""
    case, bundle = next(case for case in CASES if case.name == name), tmp_path / "bundle"
    tosac("compile", case.model, *CUDA.flags, "-o", bundle)
    ptx = nvrtc((bundle / "kernels.cu").read_text(), CUDA.arch)
    assert all(word in ptx for word in ("mma.sync", "ldmatrix", "cp.async"))
    (bundle / "kernels.cu").write_text(ptx)
    manifest = json.loads((allow_edits(bundle) / "manifest.json").read_text())
    (bundle / "manifest.json").write_text(json.dumps({**manifest, "target": "ptx"}))
    results = run_files(bundle, case.inputs, "--device", "sim")
    for got, path in zip(results, case.expected, strict=True):
        assert difference(got, np.load(path), case.tolerance) is None
