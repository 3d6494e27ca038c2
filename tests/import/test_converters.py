"""Formats that go through their makers' converters. TFLite and StableHLO are tested apart."""

import sys
import venv

import numpy as np
import pytest

from program_forms import mlir_24, refusal, through
from tosac_tools.program import run_files, write_program
from tosac_tools.tools import packaged

PROGRAM = """func.func @main(%x: tensor<2xf32>) -> tensor<2xf32> {
  %w = "tosa.const"() <{values = dense<[10.0, 20.0]> : tensor<2xf32>}> : () -> tensor<2xf32>
  %y = tosa.add %x, %w : (tensor<2xf32>, tensor<2xf32>) -> tensor<2xf32>
  return %y : tensor<2xf32>
}"""
STARTS = {
    "tosa-converter-for-tflite": b"\x1c\0\0\0TFL3\x14\0 \0",
    "tosa-tools": b"\x1c\0\0\0TOSA\x14\0 \0",
    "jaxlib": PROGRAM.replace("tosa.add", "stablehlo.add").encode(),
}


def test_a_tosa_flatbuffer_runs_and_a_damaged_one_is_refused(tmp_path, monkeypatch):
    monkeypatch.setenv("TOSAC_PYTHON", sys.executable)
    # What Python prints as it starts is no part of the program.
    (tmp_path / "site").mkdir(), (tmp_path / "site/sitecustomize.py").write_text("print('hello')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"))
    monkeypatch.setenv("PYTHONSAFEPATH", "1")
    # Nothing in the working folder is imported.
    (tmp_path / "subprocess.py").write_text("raise SystemExit(9)")
    monkeypatch.chdir(tmp_path)
    text, inputs = write_program(tmp_path, PROGRAM, [np.float32([1, 2])])
    whole = through(
        packaged("tosa_tools/bin/tosa-translate"), mlir_24(text.read_bytes()), ["--serialize"]
    )
    (tmp_path / "model.tosa").write_bytes(whole)
    np.testing.assert_array_equal(
        run_files(tmp_path / "model.tosa", inputs, "--device", "sim")[0], [11, 22]
    )
    (tmp_path / "model.tosa").write_bytes(whole[:60])
    assert "invalid: tosa-translate" in refusal(tmp_path / "model.tosa")


@pytest.mark.parametrize("package", STARTS)
def test_a_missing_converter_gives_the_line_that_installs_it(package, tmp_path, monkeypatch):
    venv.create(tmp_path / "bare", symlinks=True)
    monkeypatch.setenv("TOSAC_PYTHON", str(tmp_path / "bare/bin/python"))
    (tmp_path / "model").write_bytes(STARTS[package])
    assert f"`{tmp_path}/bare/bin/python -m pip install {package}`" in refusal(tmp_path / "model")
    monkeypatch.setenv("TOSAC_PYTHON", str(tmp_path / "absent"))
    assert "TOSAC_PYTHON names another Python" in refusal(tmp_path / "model")


def test_stablehlo_in_a_comment_or_a_name_needs_no_converter(tmp_path, monkeypatch):
    monkeypatch.setenv("TOSAC_PYTHON", str(tmp_path / "absent"))
    text = "// %y = stablehlo.add\n" + PROGRAM.replace(
        "%x, %w", '%x, %w {my.from = "stablehlo.add"}'
    )
    model, inputs = write_program(tmp_path, text, [np.float32([1, 2])])
    np.testing.assert_array_equal(run_files(model, inputs, "--device", "sim")[0], [11, 22])


def test_a_custom_operator_is_refused_by_its_name(tmp_path):
    names = 'domain_name = "TFL", operator_name = "Detect", implementation_attrs = ""'
    model, _ = write_program(
        tmp_path, PROGRAM.replace("tosa.add %x, %w", f"tosa.custom %x, %w {{{names}}}"), []
    )
    assert "the operator 'Detect' of a 'tosa.custom'" in refusal(model)
