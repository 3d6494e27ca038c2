"""`tosac.compile` and `tosac.load`: sources, options, errors, the cache and the command."""

import os
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import tosac
from small_programs import SUBTRACT, binary, identity, run_python
from tosac_tools import ROOT
from tosac_tools.cases import Case, difference
from tosac_tools.manual import run_examples
from tosac_tools.program import tosac as command

MLP = ROOT / "examples/mlp.mlir"
ONES = np.ones((2, 3), np.float32)


@pytest.mark.parametrize(
    "name", ["argmax_classifier", "mlp_bf16", "mlp_dynamic_batch", "tfl_uint8_mlp_table"]
)
def test_a_model_gives_its_expected_results(name):
    case = Case(ROOT / "tests/cases/models" / name)
    results = tosac.compile(case.model, device="sim")(*map(np.load, case.inputs))
    assert type(results) is tuple
    for result, expected in zip(results, case.expected, strict=True):
        assert difference(result, np.load(expected), case.tolerance) is None


def test_every_form_of_source_gives_the_commands_code(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    odd = Path("--{größe}.mlir")
    odd.write_bytes(MLP.read_bytes())
    want = command("compile", MLP)
    for source in (MLP, str(MLP), MLP.read_text(), MLP.read_bytes(), str(odd)):
        assert tosac.compile(source, device="sim").source == want


def test_options_reach_the_compiler():
    text = SUBTRACT.replace("@main", "@minus") + identity("1xi8")
    program = tosac.compile(text, "hip", arch="gfx1100", entry="minus", dims={(0, 1): 3})
    assert (program.target, program.arch) == ("hip", "gfx1100")
    assert program.inputs[0] == tosac.TensorType("float32", (None, 3))
    assert "__global__" in program.source and "kernels.hip" in program.files
    assert tosac.compile(MLP, fusion=False).launch_count > tosac.compile(MLP).launch_count


def test_code_is_generated_for_a_device_that_is_not_here():
    script = """
        import sys, numpy, tosac
        program = tosac.compile(sys.argv[1], target="spirv")
        assert program.device is None and "OpFSub" in program.source
        try:
            program(*numpy.ones((2, 1, 1), "float32"))
        except tosac.Error as error:
            print(error.kind, error)
    """
    printed = run_python(script, SUBTRACT, env=os.environ | {"VK_DRIVER_FILES": os.devnull})
    assert printed.startswith("unavailable sim cannot run spirv")


def test_an_error_is_located_and_survives_pickling():
    with pytest.raises(tosac.Error, match="<text>:2:10: error: invalid") as raised:
        tosac.compile("func.func @main() {\n  return %x : i32\n}")
    for error in (raised.value, pickle.loads(pickle.dumps(raised.value))):
        (first,) = error.diagnostics
        assert (error.kind, first.file, first.line, first.column) == ("invalid", "<text>", 2, 10)
        assert "undeclared" in first.message and str(error) == str(raised.value)


@pytest.mark.parametrize(
    ("source", "options", "kind", "words"),
    [
        ("absent.mlir", {}, "io", "cannot read absent.mlir"),
        ("a\0b", {}, "io", "cannot read"),
        (ROOT, {}, "usage", "tosac.load"),
        (7, {}, "usage", "not int"),
        ("", {}, "invalid", "<text>"),
        (MLP, {"target": "z80"}, "usage", "z80.*\n.*ptx"),
        (MLP, {"arch": "sm_1"}, "usage", "sm_1"),
        (MLP, {"device": "abacus"}, "usage", "abacus"),
        (MLP, {"device": "cuda:99"}, "unavailable", "CUDA"),
        (MLP, {"dims": {0: 1}}, "usage", "argument, axis"),
        (MLP, {"cache": 1}, "usage", "`cache` must be a path"),
        (MLP, {"fusion": "no"}, "usage", "`fusion` must be True or False"),
        (MLP, {"keep_f64": "False"}, "usage", "`keep_f64` must be True or False"),
    ],
)
def test_a_wrong_request_is_an_error(source, options, kind, words):
    with pytest.raises(tosac.Error, match=words) as raised:
        tosac.compile(source, **options)
    assert raised.value.kind == kind


@pytest.mark.parametrize(
    ("ending", "words"),
    [("kill -SEGV $$", "signal 11.*in lower"), ("exit 70", "status 70: in lower")],
)
def test_a_compiler_that_dies_raises_its_last_words(ending, words, tmp_path, monkeypatch):
    compiler = tmp_path / "tosac"
    compiler.write_text(f"#!/bin/sh\necho in lower >&2\n{ending}\n")
    compiler.chmod(0o755)
    monkeypatch.setattr("tosac._child.PROGRAM", str(compiler))
    with pytest.raises(tosac.Error, match=words) as raised:
        tosac.compile(MLP)
    assert raised.value.kind == "internal"


def test_notes_are_kept_and_nothing_is_printed(capfd):
    text = (ROOT / "tests/programs/variance_in_f64.mlir").read_text()
    for _ in ("compiled", "cached"):
        (note,) = tosac.compile(text, device="sim").notes
        assert note.kind == "note" and "f64" in note.message
    assert not tosac.compile(text, device="sim", keep_f64=True).notes
    assert capfd.readouterr() == ("", "")


def test_the_cache_is_on_and_can_be_moved_or_turned_off(tmp_path, monkeypatch):
    monkeypatch.setenv("TOSAC_CACHE_DIR", str(tmp_path / "usual"))
    assert not tosac.compile(MLP, cache=False).cached and not list(tmp_path.iterdir())
    for folder, options in (("usual", {}), ("moved", {"cache": tmp_path / "moved"})):
        assert [tosac.compile(MLP, **options).cached for _ in range(2)] == [False, True]
        assert list((tmp_path / folder).iterdir())


def test_a_program_is_saved_loaded_and_pickled(tmp_path):
    program = tosac.compile(binary("add", "2x3xf32"), device="sim")
    program.save(tmp_path / "bundle")
    assert "tensor<2x3xf32>" in command("inspect", tmp_path / "bundle")
    for copy in (tosac.load(tmp_path / "bundle"), pickle.loads(pickle.dumps(program))):
        assert copy.files == program.files
        np.testing.assert_array_equal(copy(ONES, ONES)[0], 2 * ONES)
    for wrong in (tmp_path, 3, None, f"{tmp_path}/a\0b", "\ud800"):
        with pytest.raises(tosac.Error):
            program.save(wrong)
    (tmp_path / "bundle/kernels.ptx").write_text("damaged")
    with pytest.raises(tosac.Error, match=r"kernels\.ptx") as raised:
        tosac.load(tmp_path / "bundle")
    assert raised.value.kind == "bundle"


def test_the_module_is_the_command():
    done = subprocess.run([sys.executable, "-m", "tosac", "--version"], capture_output=True)
    assert done.stdout.decode().split() == ["tosac", tosac.__version__]


def test_the_stubs_describe_the_extension(tmp_path):
    from tosac import _native

    stubs: dict = {}
    exec(
        "from __future__ import annotations\n"
        + (Path(tosac.__file__).with_name("_native.pyi")).read_text(),
        stubs,
    )
    assert sorted(stubs["__all__"]) == sorted(_native.__all__)
    for name in set(stubs["__all__"]) - {"VERSION"}:
        declared, real = (
            {member for member in vars(each) if not member.startswith("_")}
            for each in (stubs[name], getattr(_native, name))
        )
        assert declared == real


def test_the_examples_of_the_manual_run(tmp_path):
    assert run_examples(ROOT / "docs/python.md", tmp_path) >= 4


def test_a_damaged_cache_entry_is_compiled_again(tmp_path):
    assert [tosac.compile(MLP, cache=tmp_path).cached for _ in range(2)] == [False, True]
    (entry,) = tmp_path.glob("*.tosac-entry")
    entry.write_bytes(entry.read_bytes()[:-9] + b"no bundle")
    assert [tosac.compile(MLP, cache=tmp_path).cached for _ in range(2)] == [False, True]
