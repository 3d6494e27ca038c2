"""The command line as users and scripts see it. TOSAC names the program."""

import json
import os
import subprocess
import sys
from pathlib import Path
from typing import Any

import numpy as np
import pytest
from numpy.typing import NDArray

from tosac_tools.testing import allow_edits

TOSAC = Path(os.environ.get("TOSAC", Path(__file__).parents[2] / "target/release/tosac"))
TOSAC = TOSAC.resolve()

WEIGHT = np.arange(256, dtype=np.float32).reshape(4, 64)
X = np.linspace(-1, 1, 256, dtype=np.float32).reshape(4, 64)
TYPE = "tensor<4x64xf32>"
ADD = f"""func.func @main(%x: {TYPE}) -> {TYPE} {{
  %w = "tosa.const"() <{{values = dense<"0x{WEIGHT.tobytes().hex()}"> : {TYPE}}}> : () -> {TYPE}
  %y = tosa.add %x, %w : ({TYPE}, {TYPE}) -> {TYPE}
  return %y : {TYPE}
}}
"""
BROKEN = f"func.func @main() -> {TYPE} {{\n  return %undefined : {TYPE}\n}}\n"
ELEMENTS = {
    "i1": np.bool_,
    "i8": np.int8,
    "ui8": np.uint8,
    "i16": np.int16,
    "i32": np.int32,
    "i64": np.int64,
    "f16": np.float16,
    "f32": np.float32,
}


@pytest.fixture(autouse=True)
def folder(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    """Each test runs in a folder with add.mlir, x.npy and y.npy, and sees no GPU."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    monkeypatch.setenv("HIP_VISIBLE_DEVICES", "-1")
    Path("add.mlir").write_text(ADD)
    Path("broken.mlir").write_text(BROKEN)
    np.save("x.npy", X)
    np.save("y.npy", X + WEIGHT)


def tosac(line: str, status: int = 0, stdin: str = "") -> subprocess.CompletedProcess[str]:
    command = [str(TOSAC), *line.split()]
    done = subprocess.run(
        command, input=stdin, capture_output=True, text=True, timeout=120, check=False
    )
    assert done.returncode == status, done.stderr
    return done


def error(line: str, status: int = 1) -> str:
    return tosac(line, status).stderr


def write_identity(*types: str) -> None:
    """Writes same.mlir, which returns its arguments."""
    names = [f"%x{i}" for i in range(len(types))]
    arguments = ", ".join(f"{name}: tensor<{ty}>" for name, ty in zip(names, types, strict=True))
    results = ", ".join(f"tensor<{ty}>" for ty in types)
    body = f"return {', '.join(names)} : {results}"
    Path("same.mlir").write_text(f"func.func @main({arguments}) -> ({results}) {{\n  {body}\n}}\n")


def through_identity(ty: str, array: NDArray[Any]) -> NDArray[Any]:
    write_identity(ty)
    np.save("in.npy", array)
    tosac("run same.mlir --input in.npy --output-dir out")
    return np.asarray(np.load("out/output0.npy"))


def everything() -> dict[Path, bytes | None]:
    return {path: path.read_bytes() if path.is_file() else None for path in Path().rglob("*")}


def test_compile_is_the_default_command() -> None:
    ptx = tosac("compile add.mlir").stdout
    assert ".target sm_80" in ptx
    assert ".entry" in ptx
    assert tosac("add.mlir").stdout == ptx
    assert ".target sm_90" in tosac("--arch sm_90 --target ptx --keep-f64 add.mlir").stdout


@pytest.mark.parametrize(
    ("target", "file", "word"),
    [
        ("cuda", "kernels.cu", "__global__"),
        ("hip", "kernels.hip", "<hip/hip_runtime.h>"),
        ("metal", "kernels.metal", "kernel void"),
    ],
)
def test_source_targets_print_what_their_bundles_hold(target: str, file: str, word: str) -> None:
    source = tosac(f"add.mlir --target {target}").stdout
    assert word in source
    tosac(f"add.mlir --target {target} -o bundle")
    assert Path("bundle", file).read_text() == source


@pytest.mark.skipif(sys.platform == "darwin", reason="needs a machine without Metal")
def test_the_metal_device_says_that_it_is_absent() -> None:
    assert "no Metal GPU" in error("run add.mlir --device metal")


def test_a_dash_reads_standard_input() -> None:
    assert ".entry" in tosac("-", stdin=ADD).stdout
    assert "output0" in tosac("run - --input x.npy --expect y.npy", stdin=ADD).stdout
    assert "<stdin>:2:10: error" in tosac("-", 1, stdin=BROKEN).stderr
    command = [TOSAC, "run", "add.mlir", "--input", "-", "--expect", "y.npy"]
    assert subprocess.run(command, input=Path("x.npy").read_bytes()).returncode == 0


def test_a_dash_writes_standard_output() -> None:
    assert tosac("report add.mlir -o -").stdout.lower().startswith("<!doctype html")
    assert not Path("-").exists()


@pytest.mark.parametrize(
    ("stage", "word"), [("tosa", "tosa.add"), ("linalg", "linalg."), ("gpu", "gpu.func")]
)
def test_emit_prints_a_stage(stage: str, word: str) -> None:
    assert word in tosac(f"add.mlir --emit {stage}").stdout


def test_opt_runs_a_pipeline_and_lists_our_passes() -> None:
    absolute = f"tosa.abs %x : ({TYPE}) -> {TYPE}"
    twice = f"""func.func @main(%x: {TYPE}) -> ({TYPE}, {TYPE}) {{
      %a = {absolute}
      %b = {absolute}
      return %a, %b : {TYPE}, {TYPE}
    }}"""
    merged = tosac("opt - --pass-pipeline builtin.module(cse)", stdin=twice).stdout
    assert merged.count("tosa.abs") == 1
    passes = tosac("opt --list").stdout.splitlines()
    assert passes
    assert all(len(line.split()) > 1 for line in passes)


@pytest.mark.parametrize(
    "line",
    [
        "",
        "add.mlir --no-such-flag",
        "add.mlir --target cobol",
        "add.mlir --arch sm_1",
        "add.mlir --target hip --arch sm_80",
        "add.mlir --emit gpu -o bundle",
        "opt add.mlir",
        "add.mlir -o -",
        "run add.mlir --output-dir -",
        "run add.mlir --profile -",
        "tune add.mlir -o -",
        "run - --input -",
        "run add.mlir --device abacus",
        "run add.mlir --tolerance nan",
        "run add.mlir --device cuda --profile p.json",
        "bench add.mlir --runs 0",
    ],
)
def test_wrong_usage_exits_with_2(line: str) -> None:
    done = tosac(line, 2)
    assert done.stderr
    assert not done.stdout


def test_help_and_version() -> None:
    assert "tosac [compile]" in tosac("--help").stdout
    assert "--expect" in tosac("run --help").stdout
    assert tosac("--version").stdout.startswith("tosac ")


def test_a_closed_pipe_is_quiet() -> None:
    reader, writer = os.pipe()
    os.close(reader)
    for line in ["add.mlir", "run add.mlir --device sim --input x.npy --output-dir out"]:
        command = [str(TOSAC), *line.split()]
        done = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE, check=False)
        assert (done.returncode, done.stderr) == (0, b"")
    os.close(writer)
    assert Path("out/output0.npy").exists()


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
@pytest.mark.parametrize("word", ["add.mlir", "--help", "--version"])
def test_a_full_standard_output_is_an_error(word) -> None:
    with Path("/dev/full").open("wb") as full:
        command = [str(TOSAC), word]
        done = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, check=False)
    assert done.returncode == 1
    assert b"cannot write to standard output" in done.stderr


def test_a_bundle_runs_like_its_source() -> None:
    assert not tosac("add.mlir -o bundle").stdout
    for program, out in [("add.mlir", "a"), ("bundle --target ptx --arch sm_80", "b/c")]:
        done = tosac(f"run {program} --input x.npy --output-dir {out}")
        assert f"output0: {TYPE} = [-1.0, " in done.stdout
        assert "running on sim" in done.stderr
        np.testing.assert_array_equal(np.load(f"{out}/output0.npy"), X + WEIGHT, strict=True)
    assert "compiled with --arch sm_80, not sm_90" in error("run bundle --arch sm_90", 2)
    assert "needs a source file" in error("run bundle --keep-f64", 2)


def test_a_bundle_replaces_only_a_bundle() -> None:
    tosac("add.mlir -o bundle")
    tosac("run add.mlir --arch sm_75 -o bundle")
    assert json.loads(Path("bundle/manifest.json").read_text())["arch"] == "sm_75"
    Path("bundle/notes.txt").write_text("mine")
    before = everything()
    assert "notes.txt" in error("add.mlir -o bundle")
    assert "will not replace" in error("add.mlir -o .")
    assert everything() == before


def test_inspect_describes_a_bundle() -> None:
    tosac("add.mlir -o bundle")
    report = json.loads(tosac("inspect bundle --json").stdout)
    assert (report["launch_count"], report["workspace_bytes"]) == (1, 0)
    assert report["inputs"] == [{"element": "f32", "shape": [4, 64]}]
    (weight,) = report["weights"]
    assert (weight["element"], np.prod(weight["shape"])) == ("f32", 256)
    assert weight["name"]
    (kernel,) = report["kernels"]
    table = tosac("inspect bundle").stdout
    for word in [TYPE, "sm_80", kernel["name"], kernel["schedule"], "tosa.add"]:
        assert word in table
    assert "no file manifest.json" in error("inspect .")
    assert "a bundle is a folder" in error("inspect add.mlir")


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("run broken.mlir", "broken.mlir:2:10: error"),
        ("run missing.mlir", "missing.mlir"),
        ("run add.mlir --input missing.npy", "cannot read missing.npy"),
        ("run add.mlir --input add.mlir", "not a .npy file"),
        ("run add.mlir --input x.npy --input x.npy", "takes 1 tensor, but --input names 2 arrays"),
        ("run add.mlir --expect x.npy --expect x.npy", "returns 1 tensor, but --expect names 2"),
        ("run add.mlir --input tall.npy", f"tensor<64x4xf32>, but input 0 of @main is {TYPE}"),
        ("run add.mlir --input wide.npy", f"x64xf64>, but input 0 of @main is {TYPE}; save it as"),
        ("run add.mlir --input x.npy --expect x.npy", "output0 differs from x.npy"),
        ("run add.mlir --device cuda", "no CUDA GPU"),
        ("run add.mlir --device hip", "no HIP GPU"),
        ("run add.mlir --profile bundle", "cannot write bundle"),
        ("run add.mlir --profile x.npy/p.json", "cannot write x.npy/p.json"),
        ("bench add.mlir --input x.npy --expect x.npy", "output0 differs from x.npy"),
    ],
)
def test_a_failed_run_leaves_earlier_output(line: str, words: str) -> None:
    np.save("tall.npy", X.T)
    np.save("wide.npy", X.astype(np.float64))
    tosac("run add.mlir --seed 1 --arch sm_75 --output-dir out -o bundle")
    before = everything()
    assert words in error(f"{line} --output-dir out -o bundle")
    assert everything() == before


@pytest.mark.parametrize(
    "line",
    ["run add.mlir --profile", "tune add.mlir -o", "report add.mlir -o", "disasm add.mlir -o"],
)
def test_no_output_replaces_the_program(line: str) -> None:
    assert "would replace add.mlir" in error(f"{line} ./add.mlir", 2)
    assert Path("add.mlir").read_text() == ADD


@pytest.mark.parametrize("flag", ["--input", "--expect"])
def test_the_profile_replaces_no_tensor(flag: str) -> None:
    before = Path("x.npy").read_bytes()
    assert "would replace x.npy" in error(f"run add.mlir {flag} x.npy --profile ./x.npy", 2)
    assert Path("x.npy").read_bytes() == before


def test_an_input_must_fit_i48() -> None:
    write_identity("2xi48")
    np.save("wide.npy", np.array([-(2**47), 2**47 - 1]))
    tosac("run same.mlir --device sim --input wide.npy --expect wide.npy")
    np.save("wide.npy", np.array([0, 2**47]))
    assert f"{2**47}, which does not fit" in error("run same.mlir --input wide.npy", 1)


def test_a_misspelt_command_gets_a_suggestion() -> None:
    assert "'run'" in error("runn add.mlir", 2)


@pytest.mark.parametrize(
    ("constant", "count", "trues"),
    [
        ('tosa.const values(dense<"0x01"> : T) : () -> T', 8, 8),
        ('arith.constant dense<"0x01"> : T', 8, 1),
        ('arith.constant dense<"0x01"> : T', 20, 20),
    ],
)
def test_one_byte_of_booleans_means_what_its_printer_meant(constant, count, trues) -> None:
    text = f"func.func @main() -> T {{ %0 = {constant}\n return %0 : T }}"
    tosac("run - --device sim --output-dir out", stdin=text.replace("T", f"tensor<{count}xi1>"))
    assert np.load("out/output0.npy").tolist() == [True] * trues + [False] * (count - trues)


def test_a_failed_compile_leaves_the_earlier_bundle() -> None:
    tosac("add.mlir -o bundle")
    before = everything()
    assert "broken.mlir:2:10: error" in error("broken.mlir -o bundle")
    assert everything() == before


def test_outputs_are_written_together_or_not_at_all() -> None:
    write_identity("2xf32", "2xf32")
    Path("out/output1.npy").mkdir(parents=True)
    Path("out/output0.npy").write_text("earlier")
    before = everything()
    assert "output1.npy" in error("run same.mlir --output-dir out")
    assert everything() == before


def test_altered_code_in_a_bundle_is_not_our_fault() -> None:
    tosac("add.mlir -o bundle")
    (code,) = Path("bundle").glob("*.ptx")
    code.write_text(code.read_text().replace("ret;", "explode;"))
    assert f"{code.name} does not match its checksum" in error("run bundle")
    allow_edits(Path("bundle"))
    assert "explode" in error("run bundle")


@pytest.mark.parametrize("element", ELEMENTS)
def test_each_type_passes_through(element: str) -> None:
    array = np.arange(-2, 4).reshape(2, 3).astype(ELEMENTS[element])
    np.testing.assert_array_equal(through_identity(f"2x3x{element}", array), array, strict=True)


def test_bf16_is_stored_as_float32() -> None:
    given = np.array([1, 1 + 2**-8, 1 + 3 * 2**-8, -np.inf], np.float32)
    rounded = np.array([1, 1, 1 + 2**-6, -np.inf], np.float32)
    np.testing.assert_array_equal(through_identity("4xbf16", given), rounded, strict=True)
    tosac("run same.mlir --input in.npy --expect out/output0.npy --tolerance 0")


def test_arrays_are_read_however_numpy_saved_them() -> None:
    array = np.arange(24, dtype=np.int32).reshape(2, 3, 4)
    for saved in [np.asfortranarray(array), array.astype(">i4")]:
        np.testing.assert_array_equal(through_identity("2x3x4xi32", saved), array, strict=True)
    scalar = np.array(7, np.int32)
    np.testing.assert_array_equal(through_identity("i32", scalar), scalar, strict=True)
    for version in [(2, 0), (3, 0)]:
        with Path("x.npy").open("wb") as file:
            np.lib.format.write_array(file, X, version)  # type: ignore[no-untyped-call]
        tosac("run add.mlir --input x.npy --expect y.npy")


def test_unreadable_arrays_are_refused() -> None:
    whole = Path("x.npy").read_bytes()
    for contents, words in [
        (b"", "not a .npy file"),
        (whole[:40], "header is damaged"),
        (whole.replace(b"shape", b"shake"), "header is damaged"),
        (whole.replace(b"64), }" + b" " * 17, b"%d), }" % 2**62), "overflows"),
        (whole[:-1], "takes 1024 bytes, not 1023"),
        (whole.replace(b"<f4", b"<c8"), "element type '<c8'"),
        (b"\x93NUMPY\x02\x00\xff\xff\xff\xff", "header is damaged"),
        (b"\x93NUMPY\x01\x00\x00\x10" + b"(" * 4096, "structured array"),
    ]:
        Path("bad.npy").write_bytes(contents)
        message = error("run add.mlir --input bad.npy")
        assert "bad.npy" in message
        assert words in message


def test_random_inputs_are_seeded() -> None:
    def draw(flags: str) -> NDArray[Any]:
        assert "random" in tosac(f"run same.mlir --output-dir out {flags}").stderr
        return np.stack([np.load(f"out/output{i}.npy").astype(float) for i in range(4)])

    write_identity("256xf32", "256xbf16", "256xi32", "256xi1")
    first = draw("")
    np.testing.assert_array_equal(draw(""), first)
    assert (draw("--seed 1") != first).any(axis=1).all()
    np.testing.assert_allclose(first.min(axis=1), [-1, -1, 0, 0], atol=0.1)
    np.testing.assert_allclose(first.max(axis=1), [1, 1, 7, 1], atol=0.1)


@pytest.mark.parametrize(
    ("got", "flags", "differs"),
    [
        ([0, 3, np.inf, np.nan], "", None),
        ([1.4e-4, 3.00044, np.inf, np.nan], "", None),
        ([1.6e-4, 3.00046, np.inf, np.nan], "", "2 of 4 values; element 0"),
        ([1.6e-4, 3.00046, np.inf, np.nan], "--tolerance 2e-4", None),
        ([0, 3, -np.inf, np.nan], "", "element 2 is -inf, not inf"),
        ([0, 3, 3e38, np.nan], "--tolerance 1", "element 2"),
        ([0, 3, np.inf, 0], "", "element 3 is 0.0, not NaN"),
        ([np.nan, 3, np.inf, np.nan], "", "element 0 is NaN, not 0.0"),
    ],
)
def test_expect_allows_floats_a_tolerance(
    got: list[float], flags: str, differs: str | None
) -> None:
    write_identity("4xf32")
    np.save("got.npy", np.array(got, np.float32))
    np.save("want.npy", np.array([0, 3, np.inf, np.nan], np.float32))
    line = f"run same.mlir --input got.npy --expect want.npy {flags}"
    assert (differs or "results match") in tosac(line, 1 if differs else 0).stderr


def test_expect_needs_equal_integers_and_types() -> None:
    write_identity("1xi64")
    np.save("got.npy", np.array([2**62], np.int64))
    for want, words in [
        (np.array([2**62 + 1], np.int64), f"element 0 is {2**62}, not {2**62 + 1}"),
        (np.array([[2**62]], np.int64), "it is tensor<1xi64>, not tensor<1x1xi64>"),
        (np.array([2**62], np.float64), "tensor<1xi64>, not tensor<1xf64>; save it as int64"),
    ]:
        np.save("want.npy", want)
        assert words in error("run same.mlir --input got.npy --expect want.npy --tolerance 1")


def test_the_profile_counts_bytes_by_kernel_and_line() -> None:
    tosac("run add.mlir --input x.npy --profile profile.json")
    profile = json.loads(Path("profile.json").read_text())
    assert (profile["global_bytes_read"], profile["global_bytes_written"]) == (2048, 1024)
    (kernel,) = profile["kernels"]
    assert (kernel["launches"], kernel["bank_conflicts"]) == (1, 0)
    assert sum(line["global_bytes_read"] for line in kernel["lines"]) == 2048


def test_bench_says_that_sim_is_no_gpu() -> None:
    assert "sim (interpreter time): median" in tosac("bench add.mlir").stdout
    done = tosac("bench add.mlir --json --runs 4 --warmup 0 --input x.npy --output-dir out")
    assert "not GPU time" in done.stderr
    report = json.loads(done.stdout)
    assert (report["device"], report["simulated"], report["runs"]) == ("sim", True, 4)
    assert 0 < report["min_ms"] <= report["median_ms"] <= report["max_ms"]
    cold = json.loads(tosac("bench add.mlir --json --cold-l2").stdout)
    assert (report["cold_l2"], cold["cold_l2"], cold["runs"]) == (False, True, 3)
    np.testing.assert_array_equal(np.load("out/output0.npy"), X + WEIGHT)
