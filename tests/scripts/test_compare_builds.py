"""scripts/compare-builds passes a build that is as good as the old one, and fails a worse one."""

import json
import shlex
import subprocess
import sys
from dataclasses import replace

import pytest

from tosac_tools import ROOT
from tosac_tools.builds.__main__ import main
from tosac_tools.builds.comparison import Comparison, Pair, failures
from tosac_tools.builds.figures import Figures
from tosac_tools.manifest import evaluate, reachable
from tosac_tools.tools import find_tool, packaged, tool, tosac_path

FIGURES = Figures(
    launches=1,
    workspace_bytes=0,
    registers=64,
    spills=0,
    loop_instructions=100,
    estimated_us=100.0,
    schedules=[],
    listings=[],
)
PRODUCT = "linear M=128"


def wrapper(folder, after="true"):
    """A build that notes each call, and then runs a shell command in the bundle that it wrote."""
    file = folder / "tosac"
    file.write_text(
        f"#!/bin/bash\nset -e\necho >> {shlex.quote(str(folder / 'calls'))}\n"
        f'{shlex.quote(str(tosac_path().resolve()))} "$@"\ncd "${{@: -1}}"\n{after}\n'
    )
    file.chmod(0o755)
    return file


@pytest.fixture(scope="module")
def compare(tmp_path_factory):
    """Gives the exit status and the JSON, for a new build and one program."""
    folder = tmp_path_factory.mktemp("builds")
    old, report = wrapper(folder), folder / "report.json"

    def run(new, name, runs=0):
        if not find_tool("nvdisasm"):
            packaged("triton")
        tool("ptxas")
        words = [old, new, "--only", f"^{name}$", "--arch", "sm_90", "--runs", runs]
        status = main([*map(str, words), f"--keep={folder}", f"--json={report}"])
        return status, json.loads(report.read_text())

    return run


def test_the_same_code_passes_and_is_compiled_once(compare, tmp_path, capsys):
    new = wrapper(tmp_path)
    status, report = compare(new, PRODUCT)
    (program,) = report["programs"]
    figures = program["figures"]["sm_90"]
    assert status == 0 and figures["old"] == figures["new"]
    assert figures["new"]["loop_instructions"] > 16 and 16 < figures["new"]["registers"] < 256
    # Its 32 MiB of weights take 11 us to read.
    assert 11 < figures["new"]["estimated_us"] < 200
    assert PRODUCT in capsys.readouterr().out
    assert compare(new, PRODUCT) == (status, report)
    assert (tmp_path / "calls").read_text() == "\n"


def test_a_build_whose_kernel_spills_fails(compare, tmp_path):
    starve = r"sed -i -E 's/^\.(minnctapersm|maxnreg).*//; s/^\.(max|req)ntid.*/.maxnreg 32/' *.ptx"
    status, report = compare(wrapper(tmp_path, starve), PRODUCT)
    assert status == 1 and any("spills" in it for it in report["failures"]), report


def test_a_build_with_a_worse_estimate_fails(compare, tmp_path):
    edit = (
        "import json; m = json.load(open('manifest.json')); m['program'] *= 4;"
        " json.dump(m, open('manifest.json', 'w'))"
    )
    status, report = compare(wrapper(tmp_path, shlex.join([sys.executable, "-c", edit])), PRODUCT)
    (failure,) = report["failures"]
    assert status == 1 and "the estimate is" in failure


def test_a_build_that_compiles_slowly_fails(compare, tmp_path):
    spin = "import time\nwhile time.process_time() < 1: pass"
    slow = wrapper(tmp_path, shlex.join([sys.executable, "-c", spin]))
    status, report = compare(slow, "erf", runs=1)
    (failure,) = report["failures"]
    assert status == 1 and "models: compiling takes" in failure


def test_a_build_that_refuses_a_program_fails(compare, tmp_path):
    status, report = compare(wrapper(tmp_path, "echo 'error: no' >&2; exit 1"), "erf")
    assert (status, report["failures"]) == (1, ["erf, sm_90: no"])


@pytest.mark.parametrize(
    ("old", "microseconds", "seconds", "fails"),
    [
        (FIGURES, 104.9, 1.09, False),
        (FIGURES, 105.1, 1.0, True),
        (FIGURES, 100.0, 1.11, True),
        ("unsupported", 500.0, 1.0, False),
    ],
)
def test_the_limits(old, microseconds, seconds, fails):
    figures = {"sm_90": Pair(old, replace(FIGURES, estimated_us=microseconds))}
    assert bool(failures([Comparison("workloads", "a", figures, Pair(1.0, seconds))])) == fails


def test_only_the_variant_for_the_sizes_counts():
    def branch(condition, then, otherwise):
        return {"if": {"condition": condition, "then": [then], "otherwise": [otherwise]}}

    big, middling, small, yes, no = ({"launch": {"kernel": number}} for number in range(5))
    variants = branch("arg1[0] - 65", big, branch("-2 + arg1[0]", middling, small))
    for rows, wanted in ((65, big), (64, middling), (2, middling), (1, small)):
        assert list(reachable([variants], [[], [rows]])) == [wanted]
    for on_data in ("r0 - 1", {"buffer": "workspace", "offset": 0}):
        loop = {"while": {"before": [variants], "body": [branch(on_data, yes, no)]}}
        assert list(reachable([loop], [[], [1]])) == [small, yes, no]


def test_sizes_are_worked_out_as_by_the_runtime():
    assert evaluate("floordiv(arg0[1] + 127, 128) * exp2(log2(arg0[0]))", [[7, 129]]) == 8
    assert evaluate("floordiv(-arg0[0], 2) + broadcast(1, extent(min(3, max(4, 5))))", [[7]]) == -1
    with pytest.raises(ValueError, match="is not a size"):
        evaluate("abs(1)", [])


def python(*words):
    done = subprocess.run(
        [sys.executable, *words], cwd=ROOT / "scripts", capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_comparing_builds_does_not_import_triton():
    loaded = python("-c", "import sys, tosac_tools.builds.__main__; print(*sys.modules)").split()
    assert "tosac_tools.sass.estimate" in loaded and "triton" not in loaded


def test_both_compilers_have_a_row_beside_triton(tmp_path, monkeypatch):
    packaged("triton"), tool("ptxas")
    monkeypatch.setenv("TOSAC", str(tosac_path().resolve()))
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path))
    report = tmp_path / "report.json"
    python("-m", "tosac_tools.sass", "--only=^softmax$", "--arch=sm_90", f"--json={report}")
    rows = json.loads(report.read_text())["rows"]
    assert [row["compiler"] for row in rows] == ["tosac", "triton"]
    for row in rows:
        # One exponential for each element, and no faster than a copy.
        assert 1 <= row["counts"]["per_unit"]["mufu"] < 1.5 and 0 < row["share_of_anchor"] <= 1
