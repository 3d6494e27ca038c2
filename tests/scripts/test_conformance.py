"""A seeded sample of Arm's conformance suite, and that its judge tells wrong from right."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from tosac_tools import ROOT
from tosac_tools.conformance import outside, suite
from tosac_tools.conformance.graph import read_graph
from tosac_tools.conformance.judge import Machine, Status, judge, mismatch
from tosac_tools.testing import skip_as_missing
from tosac_tools.tools import tosac_path

# Quick to generate, and between them exact integers, bounded floats, bf16 and regions.
OPERATIONS = ("table", "pow", "cond_if")
SAMPLE = suite.Selection(sample=12, seed=1)


@pytest.fixture(scope="module")
def cache(tmp_path_factory: pytest.TempPathFactory) -> Path:
    try:
        outside.package()
        outside.mlir_opt()
    except outside.ToolError as error:
        skip_as_missing(str(error))
    return tmp_path_factory.mktemp("cache")


def cases_of(operation: str, cache: Path) -> list[suite.SuiteCase]:
    return suite.generate(operation, suite.cache_folder(cache) / "cases" / operation)


def conformance(cache: Path, *words: str, tosac: Path) -> subprocess.CompletedProcess[str]:
    settings = {"TOSAC_CACHE": cache, "TOSAC": tosac, "PYTHONPATH": ROOT / "scripts"}
    return subprocess.run(
        [sys.executable, "-m", "tosac_tools.conformance", *words],
        env=os.environ | {name: str(path) for name, path in settings.items()},
        capture_output=True,
        text=True,
    )


def totals(report: str) -> dict[Status, int]:
    """The counts that are not zero."""
    (line,) = (line for line in report.splitlines() if line.startswith("| total"))
    counts = map(int, line.split("|")[2:-1])
    return {status: count for status, count in zip(Status, counts, strict=True) if count}


@pytest.mark.parametrize("operation", OPERATIONS)
@pytest.mark.sampled(1)
def test_sample_passes(operation: str, cache: Path, tmp_path: Path) -> None:
    cases = SAMPLE.choose(cases_of(operation, cache))
    assert sum(not case.is_error for case in cases) == SAMPLE.sample
    for case in cases:
        work = tmp_path / case.name
        work.mkdir()
        verdict = judge(case, Machine(), work)
        assert verdict.status == (Status.REFUSED if case.is_error else Status.PASSED), verdict


@pytest.mark.parametrize(("operation", "element"), [("table", "_i8"), ("pow", "_f32")])
def test_one_wrong_value_is_noticed(
    operation: str, element: str, cache: Path, tmp_path: Path
) -> None:
    case = suite.Selection(name_part=element).choose(cases_of(operation, cache))[0]
    assert judge(case, Machine(), tmp_path).status == Status.PASSED
    main = read_graph(case.flatbuffer, tmp_path)["main"]
    result = np.load(tmp_path / "output0.npy")
    assert mismatch(case, main, [result], tmp_path) is None
    assert mismatch(case, main, [result.astype(np.float64)], tmp_path)
    if result.dtype.kind == "f":
        ordinary = np.flatnonzero((abs(result) > 1e-30) & (abs(result) < 1e30))
        result.flat[ordinary[-1]] *= 1.001
    else:
        result.flat[-1] ^= 1
    assert mismatch(case, main, [result], tmp_path)


def test_script_reports_and_resumes(cache: Path) -> None:
    cases_of("table", cache)
    words = ("--op", "table", "--sample", "2", "--resume")
    first = conformance(cache, *words, tosac=tosac_path())
    assert first.returncode == 0, first.stdout + first.stderr
    assert totals(first.stdout) == {Status.PASSED: 2, Status.REFUSED: 2}
    records = {file: file.stat().st_mtime_ns for file in cache.rglob("table.json")}
    assert conformance(cache, *words, tosac=tosac_path()).stdout == first.stdout
    assert records == {file: file.stat().st_mtime_ns for file in cache.rglob("table.json")}


@pytest.mark.parametrize(
    ("behaviour", "expected"),
    [
        ("exit 0", {Status.FAILED: 2}),
        ("exit 70", {Status.CRASHED: 2}),
        ("exit 1", {Status.FAILED: 1, Status.REFUSED: 1}),
        ("echo 'error: unsupported: x' >&2; exit 1", {Status.UNSUPPORTED: 1, Status.REFUSED: 1}),
    ],
)
def test_broken_compiler_fails(
    behaviour: str, expected: dict[Status, int], cache: Path, tmp_path: Path
) -> None:
    cases_of("table", cache)
    broken = tmp_path / "tosac"
    broken.write_text(f"#!/bin/sh\n{behaviour}\n")
    broken.chmod(0o755)
    done = conformance(cache, "--op", "table", "--sample", "1", "--resume", tosac=broken)
    assert (done.returncode, totals(done.stdout)) == (1, expected)
