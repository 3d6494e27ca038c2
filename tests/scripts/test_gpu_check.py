"""gpu-check, with stand-ins for faulty kernels and for NVIDIA's tools."""

import json
import os
import signal
import subprocess
import sys
import time
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pytest

from host_program import build_for, compile_model
from tosac_tools import ROOT, workloads
from tosac_tools.cases import Case
from tosac_tools.gpu import (
    amd_and_apple,
    check,
    graphs,
    host_function,
    probes,
    profiler,
    results,
    sanitizer,
    toolkit,
)
from tosac_tools.gpu import instructions as has
from tosac_tools.gpu.pieces import CheckError, Limits, Piece, run_pieces
from tosac_tools.gpu.report import PARTS, Comparison, Goal, Outcome, Report, Time
from tosac_tools.gpu.timing import Side, interleave
from tosac_tools.gpu.visit import Options, Subject, Visit
from tosac_tools.program import tosac, write_program
from tosac_tools.targets import CUDA
from tosac_tools.testing import require_tool
from tosac_tools.tools import llvm_tool, tosac_path

MLP = Case(ROOT / "tests/cases/models/mlp_dynamic_batch")


@pytest.fixture
def report(tmp_path):
    return Report(tmp_path / "report.json", {})


def visit_of(device, report, match=""):
    options = Options(device, [MLP.folder], report.file, PARTS, match)
    return Visit(options, report, report.file.parent)


def run(pieces, report, seconds=120, cores=4):
    """The outcomes in the report's file, by name."""
    run_pieces(pieces, Limits(time.monotonic() + seconds, cores, sharers=3), report)
    parts = json.loads(report.file.read_text())["cases"].values()
    return {each["name"]: (each["status"], each["detail"]) for rows in parts for each in rows}


def passing(name, **more):
    return Piece("cases", name, lambda: [Outcome(name, "passed")], **more)


def eventually(holds):
    end = time.monotonic() + 30
    while not holds() and time.monotonic() < end:
        time.sleep(0.02)
    return holds()


def has_ended(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] == "Z"
    except OSError:
        return True


def script(file, body):
    file.write_text(f"#!/bin/sh\n{body}\n")
    file.chmod(0o755)
    return file


def test_the_run_goes_on_after_a_hang_a_crash_and_an_error(report):
    def hang():
        child = subprocess.Popen(["sleep", "600"], start_new_session=True)
        yield Outcome("before the hang", "passed", str(child.pid))
        child.wait()

    def crash():
        os.write(2, b"an illegal address")
        os.kill(os.getpid(), signal.SIGKILL)

    hangs = Piece("cases", "hang", hang, "alone", seconds=2)
    pieces = [hangs, Piece("cases", "crash", crash), Piece("cases", "error", lambda: 1 / 0)]
    pieces += [passing("needs it", needs=[hangs]), passing("after it", after=[hangs])]
    found = run(pieces, report)
    assert found.pop("hang") == ("failed", "did not finish in 2 s")
    assert eventually(partial(has_ended, found.pop("before the hang")[1]))
    assert found.pop("crash") == ("failed", "Killed: an illegal address")
    assert found.pop("error")[1].startswith("ZeroDivisionError")
    assert found == {"after it": ("passed", None)}


def test_the_deadline_ends_what_runs_and_names_what_did_not(report):
    slow = Piece("cases", "slow", partial(time.sleep, 600), "alone")
    found = run([slow, passing("late")], report, seconds=0.5)
    assert found["slow"][1].startswith("did not finish")
    assert found["late"] == ("failed", "no time left")


KILLED = """
import os, sys, time
from pathlib import Path
from tosac_tools.gpu.pieces import Limits, Piece, run_pieces
from tosac_tools.gpu.report import Report

def work():
    yield {"pid": os.getpid()}
    time.sleep(600)

limits = Limits(time.monotonic() + 600, 1, 1)
run_pieces([Piece("cases", "slow", work)], limits, Report(Path(sys.argv[1]), {}))
"""


def test_a_killed_run_leaves_its_report_and_no_process(report):
    with subprocess.Popen([sys.executable, "-c", KILLED, report.file], cwd=ROOT / "scripts") as it:
        was_written = eventually(report.file.exists)
        it.kill()
    assert was_written
    saved = json.loads(report.file.read_text())
    assert not saved["finished"] and eventually(lambda: has_ended(saved["pid"]))


def test_a_timing_has_the_gpu_alone_and_compiling_goes_on_meanwhile(report):
    def span(name):
        start = time.monotonic()
        time.sleep(0.3)
        yield Outcome(name, "passed", json.dumps([start, time.monotonic()]))

    kinds = {"a": "shared", "b": "shared", "timing": "alone", "c": "shared", "compile": "unused"}
    pieces = [Piece("cases", name, partial(span, name), gpu) for name, gpu in kinds.items()]
    spans = {name: json.loads(detail) for name, (_, detail) in run(pieces, report).items()}
    assert max(spans["a"][1], spans["b"][1]) < spans["timing"][0]
    assert spans["timing"][1] < spans["c"][0]
    assert spans["compile"][0] < spans["timing"][1]


def test_no_side_pays_for_the_warm_up_or_for_its_place():
    turns = []

    def clock(call, runs, cold):
        """Slow at first, and for whatever comes first in a round."""
        turns.append(call)
        penalty = 50 * (len(turns) <= 2) + (len(turns) % 6 == 1)
        return [call() + 10 * cold + penalty] * runs

    sides = [Side("a", lambda: 1.0), Side("b", lambda: 1.0), Side("c", lambda: 2.0)]
    times = interleave(sides, clock, rounds=3, runs=4)
    assert times == [Time("a", 1, 11, 1), Time("b", 1, 11, 1), Time("c", 2, 12, 0.5)]


def test_a_goal_is_judged_by_the_default_and_only_when_timed(report):
    peers, hopper = [Time("eager", 9.0), Time("cuBLAS", 1.0, 2.0)], Time("sm_90a", 0.8)
    for name, default in [("a", (1.1,)), ("b", (1.25, 4.0, 0.03)), ("c", ())]:
        ours = [Time("tosac", *default), hopper]
        report.add("matmul", Comparison(name, Goal("cuBLAS", 0.9), (0.5, "TFLOP/s"), ours, peers))
    saved = json.loads(report.file.read_text())["comparisons"]["matmul"]
    assert [each["met"] for each in saved] == [True, False, None]
    shown = (
        "| 1.2500 ms, 400 TFLOP/s, 80.0%; cold 4.0000 ms, 50.0% | 0.8000 ms, 625 TFLOP/s, 125.0% |"
    )
    assert f"{shown} 3% | 90% of cuBLAS | NO |" in report.markdown()
    assert profiler.furthest_behind(report, ["c", "a", "b"]) == ["b", "a", "c"]


def test_a_time_with_no_peer_has_no_goal(report):
    report.add("matmul", Comparison("a", None, (0.1, "TFLOP/s"), [Time("tosac", 40.0)], []))
    assert (
        "| matmul | tosac |\n| --- | --- |\n| a | 40.0000 ms, 2.50 TFLOP/s |" in report.markdown()
    )


# As on a Mac with Python 3.12 and NumPy alone.
AS_ON_A_MAC = """
import os, runpy, sys
del os.sched_getaffinity, os.waitid, sys.argv[0]
sys.modules["torch"] = None
runpy.run_path(sys.argv[0], run_name="__main__")
"""


def gpu_check(report, *words, **variables):
    command = [sys.executable, "-c", AS_ON_A_MAC, "gpu-check", "run", "--json", report.file, *words]
    environment = os.environ | {"TOSAC_MODEL_CASES": ""} | variables
    return subprocess.run(
        command, cwd=ROOT / "scripts", env=environment, capture_output=True, text=True, timeout=300
    )


@pytest.mark.parametrize(("language", "arch"), [("hip", "gfx1201"), ("metal", "apple7")])
def test_amd_and_apple_are_rehearsed_with_numpy_alone(language, arch, report, tmp_path):
    llvm_tool("clang++")
    name = "f16 matmul 128x128x128"
    for label, factor in (("right", 2), ("wrong", 3)):
        (folder := tmp_path / f"{label} b{name}").mkdir()
        write_program(folder, workloads.transpose(2, 3), [np.full((2, 3), 2, np.float32)])
        np.save(folder / "expected0.npy", np.full((3, 2), factor, np.float32))
    flags = ["--device", "sim", "--target", language, "--arch", arch, "--match", f"b{name}"]
    done = gpu_check(report, *flags, tmp_path)
    assert done.returncode == 1, done.stdout + done.stderr
    saved = json.loads(report.file.read_text())
    assert (saved["target"], saved["arch"], saved["finished"]) == (language, arch, True)
    (timed,) = saved["cases"]["matmul"]
    assert timed["detail"] == "bf16 MMA in 1 of 1 launches"
    for line in (f"| b{name} | not timed |", "| cases | 1 | 1 | 0 | 0 |", "- cases: wrong bf16"):
        assert line in done.stdout


def test_a_wrong_result_is_not_timed(report):
    visit = visit_of("sim", report, match="transpose")
    (timing,) = amd_and_apple.timings(visit)
    run_pieces(timing.needs, Limits(time.monotonic() + 120, 1, 1), report)
    (expected,) = report.file.parent.glob("transpose*/expected0.npy")
    np.save(expected, np.load(expected) + 1)
    assert run([timing], report)["transpose 24x256"][0] == "failed" and not report.comparisons


@pytest.mark.parametrize("language", ["hip", "metal"])
def test_the_table_has_the_name_and_times_of_a_gpu(language, report, tmp_path):
    """The stand-in compiles, and answers for a GPU in `tosac bench`."""
    said = {
        "device": "A GPU",
        "arch": {"hip": "gfx942", "metal": "apple7"}[language],
        "median_ms": 2,
    }
    body = f"""echo "$@" >>"$0.words"; [ $1 != bench ] || exec echo '{json.dumps(said)}'"""
    program = script(tmp_path / "tosac", f'{body}\nexec "{tosac_path()}" "$@"')
    visit = Visit(Options(language, [], report.file, PARTS, target=language), report, tmp_path)
    probe, work = next(amd_and_apple.bandwidth(small=True))
    timing = amd_and_apple.timing(visit, "bandwidth", probe.subject(visit, "bandwidth"), work)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TOSAC", str(program))
        run([check.first_run(visit), timing], report)
    assert (report.setting["gpu"], report.setting["arch"]) == ("A GPU", said["arch"])
    assert "| softmax 24x256 | 2.0000 ms, 0.02 GB/s |" in report.markdown()
    calls = (tmp_path / "tosac.words").read_text().splitlines()
    assert all(f"--device {language}" in each for each in calls if each.startswith("bench"))


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--device metal --part ncu", "metal has no part ncu, only kernels"),
        ("--device hip --arch gfx942", "are for --device sim"),
        ("--device hip --tune", "only for NVIDIA"),
        ("--device sim --arch sm_80", "--arch is for --target hip or metal"),
        ("--device sim --target hip --arch gfx1", "tosac cannot run on sim"),
        ("--device hip", "give `--device sim --target hip`"),
        ("--device sim", "needs NumPy and PyTorch"),
    ],
)
def test_a_run_that_cannot_start_says_why(words, message, report):
    done = gpu_check(report, *words.split(), HIP_VISIBLE_DEVICES="-1")
    assert done.returncode and message in done.stderr and "Traceback" not in done.stderr


def test_the_hopper_part_runs_wgmma_and_fails_without_it(report):
    visit = visit_of("sim", report, match="bf16")
    probe = next(probes.for_hopper()).subject(visit, "hopper")
    plain = replace(probe, name="plain", flags=("--arch", "sm_90"))
    found = run([*results.hopper(visit), results.check(visit, "hopper", plain, "sim", {})], report)
    assert found.pop("plain") == ("failed", "wgmma in 0 of 1 launches, where 1 should have it")
    assert [*found.values()] == [("passed", "wgmma in 1 of 1 launches, TMA in 1 of 1 launches")]


def test_a_kernel_that_is_never_launched_does_not_count(tmp_path):
    model, _ = write_program(tmp_path, workloads.matmul(64, 64, 64, "f16"), [])
    tosac(model, "-o", bundle := tmp_path / "bundle")
    assert has.require(bundle, {has.MMA_F16: 1})
    (bundle / "manifest.json").write_text(json.dumps(has.manifest_of(bundle) | {"program": []}))
    with pytest.raises(CheckError, match="f16 MMA in 0 of 0"):
        has.require(bundle, {has.MMA_F16: 1})


class Doubler:
    """A program whose graph, built in the second call, may have a fault."""

    def __init__(self, fault, has_graphs):
        self.fault, self.has_graphs, self.seen, self.graph_launches = fault, has_graphs, [], 0

    def __call__(self, x):
        self.seen.append(x)
        if self.has_graphs and len(self.seen) > 1:
            self.graph_launches += 1
            x = self.fault(self.seen)
        return (2 * x,)


@pytest.mark.parametrize(
    ("fault", "factor", "words"),
    [
        (lambda seen: seen[1], 2, "against plain launches, in call 3"),
        (lambda seen: np.nextafter(seen[-1], 9), 2, "against plain launches, in call 2"),
        (lambda seen: seen[-1], 3, "^in call 2, result 0 differs"),
    ],
    ids=["keeps its first input", "is off by one bit", "is as wrong as plain launches"],
)
def test_a_wrong_replay_is_found(fault, factor, words, tmp_path):
    x, subject = np.float32([1, 2, 3, 4]), Subject("double", Case(tmp_path))
    write_program(tmp_path, "", [x])
    np.save(tmp_path / "expected0.npy", 2 * x)
    assert graphs.compare_replays(subject, partial(Doubler, lambda seen: seen[-1])) == 4
    np.save(tmp_path / "expected0.npy", factor * x)
    with pytest.raises(CheckError, match=words):
        graphs.compare_replays(subject, partial(Doubler, fault))


def test_graphs_that_are_never_launched_fail(tmp_path, monkeypatch):
    write_program(tmp_path, "", [np.float32([1, 2])])
    np.save(tmp_path / "expected0.npy", np.float32([2, 4]))
    manifest = {"state": [], "program": [{"launch": {}}] * 3}
    (tmp_path / "manifest.json").write_text(json.dumps(manifest))
    monkeypatch.setattr(graphs, "load", lambda *_: Doubler(None, has_graphs=False))
    with pytest.raises(CheckError, match="no graph was launched"):
        list(graphs.check(Subject("double", Case(tmp_path)), tmp_path, "cuda"))


@pytest.mark.parametrize("ci", [False, True])
def test_missing_tools_are_named(ci, report, monkeypatch):
    monkeypatch.setenv("CI", str(ci).lower())
    monkeypatch.setattr(toolkit, "find", lambda _: None)
    visit = visit_of("cuda", report)
    pieces = [*sanitizer.sanitizer(visit), *host_function.host_function(visit)]
    found = run([*pieces, *profiler.profiler(visit, [], [], [])], report)
    tools = {"sanitizer": "compute-sanitizer", "host": "nvcc", "ncu": "ncu"}
    status = "failed" if ci else "skipped"
    assert found == {part: (status, f"{tool} is not installed") for part, tool in tools.items()}


def test_no_vulkan_gpu_is_named(report, monkeypatch):
    monkeypatch.delenv("CI", raising=False)
    monkeypatch.setenv("VK_DRIVER_FILES", os.devnull)
    monkeypatch.setenv("VK_ICD_FILENAMES", os.devnull)
    monkeypatch.setattr(toolkit, "MOUNTED_DRIVER", {})
    work = partial(toolkit.find_vulkan, report.file.parent, cpu_will_do=False)
    status, why = run([Piece("vulkan", "search", work)], report)["vulkan"]
    assert status == "skipped" and why.startswith("no Vulkan GPU: ")
    assert results.vulkan(visit_of("cuda", report)) == []


@pytest.mark.parametrize(
    ("said", "status", "outcome"),
    [
        ("ERROR SUMMARY: 0 errors", 0, "passed"),
        ("RACECHECK SUMMARY: 0 hazards displayed (0 errors, 0 warnings)", 0, "passed"),
        ("RACECHECK SUMMARY: 1 hazard displayed (0 errors, 1 warning)", 0, "failed"),
        ("Invalid __global__ write of size 4 bytes", 86, "failed"),
        # The results were wrong.
        ("ERROR SUMMARY: 0 errors", 1, "failed"),
        ("Error: No attachable process found", 0, "failed"),
        ("Error: Device not supported. Please refer to the documentation", 86, "skipped"),
    ],
)
def test_what_the_sanitizer_says_decides(said, status, outcome, report, tmp_path):
    lines = f"echo '========= COMPUTE-SANITIZER'; echo '========= {said}'"
    tool = script(tmp_path / "tool", f'echo "$@" >"$0.words"; {lines}; exit {status}')
    work = partial(sanitizer.sanitize, tool, "racecheck", "it", tmp_path, MLP)
    got, detail = run([Piece("sanitizer", "it", work)], report)["it"]
    assert got == outcome and (outcome != "failed" or said in detail)
    words = (tmp_path / "tool.words").read_text()
    assert "--tool racecheck" in words and f"--expect {MLP.expected[0]}" in words


# Its rows end after the last column that they use.
NCU = r"""
echo "$@" >>"$0.words"
echo '==PROF== Connected to process 7 (tosac)'
echo 'output0: tensor<2xf32> = [1, 2]'
printf '"ID","Kernel Name","Section Name","Metric Name","Metric Unit","Metric Value",'
echo '"Rule Description"'
case "$*" in
  *--metrics*)
    for each in 'once 1,000' 'quick 500' 'twice 1,250' 'twice 1,250'; do
      echo "\"0\",\"${each% *}\",\"Metrics\",\"gpu__time_duration.sum\",\"ns\",\"${each#* }\","
    done ;;
  *)
    echo '"0","k","GPU Speed Of Light Throughput","Duration","ns","12,000",'
    echo '"0","k","Occupancy","Achieved Occupancy","%","48.90"'
    echo '"0","k","SpeedOfLight","","","","Look at the loads, and then at the stores."' ;;
esac
"""


def test_ncu_profiles_the_kernels_that_take_most_time(report, tmp_path):
    (tmp_path / "manifest.json").write_text('{"kernels": [{"name": "twice", "schedule": "map"}]}')
    bodies = {
        "works": NCU,
        "refuses": "echo '==ERROR== ERR_NVGPUCTRPERM - no permission'; exit 1",
        "sees nothing": "echo '==WARNING== No kernels were profiled.'",
    }
    pieces = [
        Piece(
            "ncu",
            name,
            partial(profiler.profile, script(tmp_path / name, body), name, tmp_path, []),
        )
        for name, body in bodies.items()
    ]
    found = run(pieces, report)
    assert [found[name][0] for name in bodies] == ["passed", "skipped", "failed"]
    assert [(each.kernel, each.share) for each in report.profiles] == [
        ("twice", 0.625),
        ("once", 0.25),
    ]
    assert report.profiles[0].advice == ["Look at the loads, and then at the stores."]
    assert "| works | twice | 62% | 12 |  |  |  | 49 |  |" in report.markdown()
    calls = (tmp_path / "works.words").read_text().splitlines()
    assert all("--clock-control none" in each for each in calls) and "-name twice" in calls[1]


def test_the_caller_of_the_host_function_compares_its_results(tmp_path):
    unit = compile_model(MLP.model, CUDA, bundle := tmp_path / "bundle")
    host_function.write_caller(MLP, bundle, caller := tmp_path / "caller.cpp")
    program = build_for(CUDA, tmp_path / "caller", "-I", bundle, "-include", unit, caller)
    assert list(host_function.call(Subject("mlp", MLP), bundle, program)) == [
        Outcome("mlp", "passed")
    ]

    write_program(tmp_path, "", [np.load(MLP.inputs[0])])
    np.save(tmp_path / "expected0.npy", np.load(MLP.expected[0]) + 1)
    with pytest.raises(CheckError, match="result 0 differs"):
        list(host_function.call(Subject("mlp", Case(tmp_path)), bundle, program))


def test_what_nvcc_refuses_is_reported(tmp_path):
    (tmp_path / "manifest.json").write_text(
        '{"entry": "main", "arch": "sm_80", "inputs": [], "outputs": []}'
    )
    with pytest.raises(CheckError, match=r"(?s)nvcc: exit.*model\.h"):
        host_function.build_caller(require_tool("nvcc"), MLP, tmp_path, tmp_path / "caller")
