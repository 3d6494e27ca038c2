"""Every case folder and example, compiled and run on sim."""

import resource

import numpy as np
import pytest

from tosac_tools import ROOT
from tosac_tools.cases import find_cases
from tosac_tools.program import run_files, tosac
from tosac_tools.testing import require_tool
from tosac_tools.tools import ARCHITECTURES, assemble, case_folders, is_full_run

MOST_SECONDS = 5


CASES = [pytest.param(case, id=case.name) for case in find_cases(*case_folders())]


def processor_seconds():
    """Of finished child processes. Unlike the clock, it does not count a busy machine's waits."""
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


@pytest.mark.parametrize("arch", ["sm_80", "sm_75", "sm_120"])
@pytest.mark.parametrize("case", CASES)
def test_case_gives_its_expected_results_in_time(case, arch):
    start = processor_seconds()
    assert case.mismatch("--device", "sim", "--arch", arch) is None
    assert processor_seconds() - start < MOST_SECONDS


def architectures(number):
    """Cases take turns, unless the run is full."""
    return ARCHITECTURES if is_full_run() else [ARCHITECTURES[number % len(ARCHITECTURES)]]


@pytest.mark.parametrize(
    ("case", "arch"),
    [
        pytest.param(*case.values, arch, id=f"{case.id}-{arch}")
        for number, case in enumerate(CASES)
        for arch in architectures(number)
    ],
)
def test_ptxas_accepts_case(case, arch):
    ptx = tosac("compile", case.model, "--arch", arch)
    report = assemble(require_tool("ptxas"), ptx, arch)
    assert report.count("Compiling entry function") == ptx.count(".entry ")


def test_mlp_example_gives_probabilities():
    (result,) = run_files(ROOT / "examples/mlp.mlir", [], "--device", "sim")
    assert (result > 0).all()
    np.testing.assert_allclose(result.sum(axis=-1), 1, rtol=1e-5)
