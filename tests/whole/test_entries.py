"""Several entry functions, through the command and the host functions."""

import json
import subprocess

import numpy as np
import pytest

from entries_program import ONE, START, TEXT, WEIGHT, expected, rows
from host_program import HOST, Caller, CallError, build_for, compile_model
from tosac_tools.program import tosac
from tosac_tools.targets import CUDA, METAL


@pytest.fixture
def model(tmp_path):
    (tmp_path / "model.mlir").write_text(TEXT)
    return tmp_path / "model.mlir"


def test_the_command_runs_times_and_shows_any_entry(model, tmp_path):
    bundle, flags = tmp_path / "bundle", ["--device", "sim", "--input", tmp_path / "n.npy"]
    for name, array in {"n": ONE, "y": START @ WEIGHT, "old": START}.items():
        np.save(tmp_path / f"{name}.npy", array)
    flags += ["--expect", tmp_path / "y.npy", "--expect", tmp_path / "old.npy"]
    tosac("compile", model, "-o", bundle)
    tosac("run", bundle, "--entry", "step", *flags)
    tosac("run", model, "--entry", "step,fill", *flags)
    timed = json.loads(tosac("bench", bundle, "--entry", "step", "--json", *flags))
    (step,) = json.loads(tosac("inspect", bundle, "--json"))["other_entries"]
    assert (step["entry"], step["launch_count"]) == ("step", timed["launch_count"])
    assert "host program of @step\n  step_" in tosac("inspect", bundle)
    assert '"entry":"step"' in tosac("report", model, "--entry", "step,fill")


def test_one_loaded_model_serves_both_host_functions(model, tmp_path):
    unit = compile_model(model, CUDA, tmp_path / "bundle")
    program = build_for(CUDA, tmp_path / "both", "-I", tmp_path, HOST / "two_entries.cpp", unit)
    got = subprocess.check_output([program], cwd=tmp_path, input=rows(3).tobytes())
    results = expected([("fill", [rows(3)]), ("step", [])])
    assert got == b"".join(array.tobytes() for call in results for array in call)


def test_metal_has_a_host_function_for_a_later_entry(model, tmp_path):
    call = Caller(model, METAL, tmp_path, entry="step")
    np.testing.assert_equal(call([ONE]), expected([("step", [])]))
    with pytest.raises(CallError, match="step needs"):
        call([-ONE])
