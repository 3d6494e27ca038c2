"""Every form of a program compiles to what the clean file does."""

import random
import re
import subprocess
import unicodedata

import numpy as np
import pytest

from program_forms import EVERY_OPERATION, GENERIC, mlir_22, mlir_24, refusal
from tosac_tools import ROOT
from tosac_tools.cases import find_cases
from tosac_tools.program import run_text, tosac
from tosac_tools.tools import case_folders, is_full_run, tosac_path

ALL_HEX = "--mlir-print-elementsattrs-with-hex-if-larger=1"
BYTECODE = "--emit-bytecode"

FORMS = {
    "newer": mlir_24,
    "newer-hex": lambda text: mlir_24(text, ALL_HEX),
    "newer-generic": lambda text: mlir_24(text, GENERIC, ALL_HEX),
    "generic": lambda text: mlir_22(text, GENERIC, ALL_HEX),
    "locations": lambda text: mlir_22(text, "--mlir-print-debuginfo"),
    "bytecode": lambda text: mlir_22(text, BYTECODE),
}

SAVED = {
    "marked": lambda text: text.encode("utf-8-sig"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "powershell": lambda text: ("\ufeff" + text.replace("\n", "\r\n")).encode("utf-16-le"),
    "utf-16-be": lambda text: ("\ufeff" + text).encode("utf-16-be"),
}

NAMED = """\
// Größe
func.func @"模型"(%x: tensor<2xi8>) -> tensor<2xi8> {
  %w = tosa.const values(dense_resource<"权重"> : tensor<2xi8>) : () -> tensor<2xi8>
  %0 = tosa.bitwise_xor %x, %w {my.name = "层é"} : (tensor<2xi8>, tensor<2xi8>) -> tensor<2xi8>
  return %0 : tensor<2xi8>
}
{-# dialect_resources: {builtin: {"权重": "0x010000000506"}} #-}
"""


def output(program, *words):
    done = subprocess.run([tosac_path(), *words], input=program, capture_output=True)
    assert done.returncode == 0, done.stderr[:2000]
    return done.stdout.decode()


def imported(program):
    return output(program, "opt", "-", "--pass-pipeline", "tosac-lift-weights")


def bundle(program, folder):
    """The code and the weights. The rest of a bundle has line numbers in it."""
    output(program, "-", "-o", folder)
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.suffix != ".json"}


def test_the_sample_has_every_operation():
    table = (ROOT / "docs/operations.md").read_text()
    wanted = re.findall(r"`(tosa\.\w+)` \| (.*) \| compiled", table)
    generic = mlir_22(EVERY_OPERATION.read_bytes(), GENERIC).decode()
    assert len(wanted) > 80 and [name for name, _ in wanted if f'"{name}"' not in generic] == []
    newer = mlir_24(EVERY_OPERATION.read_bytes()).decode()
    assert "axis(1) nan_mode<IGNORE>" in newer and "local_bound(true)" in newer


@pytest.mark.parametrize("form", FORMS)
def test_every_operation_in_another_form(form):
    clean = EVERY_OPERATION.read_bytes()
    assert imported(FORMS[form](clean)) == imported(clean)


@pytest.mark.parametrize("version", range(6))
def test_older_versions_of_bytecode(version):
    linalg = ROOT / "tests/cases/linalg/linalg_slices_dynamic/model.mlir"
    clean = linalg.read_bytes() if version % 2 else EVERY_OPERATION.read_bytes()
    bytecode = mlir_22(clean, BYTECODE, f"--emit-bytecode-version={version}")
    assert imported(bytecode) == imported(clean)


def sample_of_cases():
    cases = find_cases(*case_folders())
    return cases if is_full_run() else random.Random(0).sample(cases, 5)


@pytest.mark.parametrize("case", sample_of_cases(), ids=lambda case: case.name)
def test_a_case_gives_one_bundle_in_all_forms(case, tmp_path):
    clean = case.model.read_bytes()
    wanted = bundle(clean, tmp_path / "clean")
    # The cases that are in the newer syntax already are none of mlir-opt's business.
    forms = ("newer", "generic", "bytecode") if b" values(" not in clean else ()
    for form in forms:
        assert bundle(FORMS[form](clean), tmp_path / form) == wanted, form


@pytest.mark.parametrize("count", [2, 8, 9, 300, 2500])
def test_booleans_as_bits_and_as_bytes(count):
    flags = np.random.default_rng(count).random(count) < 0.5
    flags[:2] = True, False
    ty = f"tensor<{count}xi1>"
    spellings = [flags.tobytes(), np.packbits(flags, bitorder="little").tobytes()]
    lines = [
        f'%{i} = arith.constant dense<"0x{data.hex()}"> : {ty}' for i, data in enumerate(spellings)
    ]
    text = f"func.func @main() -> ({ty}, {ty}) {{ {' '.join(lines)} return %0, %1 : {ty}, {ty} }}"
    np.testing.assert_array_equal(run_text(text, [], "--device", "sim"), [flags, flags])


@pytest.mark.parametrize("count", [2, 20, 2000])
@pytest.mark.parametrize("step", [0, 3])
def test_constants_of_indices(count, step):
    values, ty = 5 + step * np.arange(count, dtype="<i8"), f"tensor<{count}xindex>"
    text = f"""func.func @main() -> tensor<{count}xi32> {{
        %0 = arith.constant dense<"0x{values.tobytes().hex()}"> : {ty}
        %1 = arith.index_cast %0 : {ty} to tensor<{count}xi32>
        return %1 : tensor<{count}xi32> }}"""
    np.testing.assert_array_equal(run_text(text, [], "--device", "sim"), [values])


@pytest.mark.parametrize("flags", [[], ["--emit-bytecode"]])
def test_opt_keeps_the_weights(flags):
    values, ty = np.arange(300, dtype="<i4"), "tensor<300xi32>"
    negated = (-values).tobytes().hex()
    text = f"""func.func @main() -> ({ty}, {ty}) {{
        %0 = arith.constant dense<"0x{values.tobytes().hex()}"> : {ty}
        %1 = arith.constant dense_resource<negated> : {ty}
        return %0, %1 : {ty}, {ty} }}
    {{-# dialect_resources: {{builtin: {{negated: "0x04000000{negated}"}}}} #-}}"""
    printed = output(mlir_22(text.encode(), *flags), "opt", "-", "--pass-pipeline", "cse")
    np.testing.assert_array_equal(run_text(printed, [], "--device", "sim"), [values, -values])


@pytest.mark.parametrize("stages", ["", "import", "import lower fuse"])
def test_opt_keeps_variables_and_the_weights_that_passes_lift(stages):
    values, ty = np.arange(300, dtype="<i4"), "tensor<300xi32>"
    has_variable = "lower" not in stages
    first = f'dense<"0x{values.tobytes().hex()}"> : {ty}'
    text = f"""{f"tosa.variable @v = {first}" if has_variable else ""}
    func.func @main() -> {ty} {{
        %0 = {f"tosa.variable_read @v : {ty}" if has_variable else f"arith.constant {first}"}
        %1 = arith.constant dense<"0x{(values**2).tobytes().hex()}"> : {ty}
        %2 = tosa.add %0, %1 : ({ty}, {ty}) -> {ty}
        return %2 : {ty} }}"""
    for pipeline in ["cse", *(f"tosac-{stage}-pipeline" for stage in stages.split()), "cse"]:
        text = output(text.encode(), "opt", "-", "--pass-pipeline", pipeline)
    if has_variable:
        np.testing.assert_array_equal(run_text(text, [], "--device", "sim"), [values + values**2])
    else:
        assert (values + values**2).tobytes().hex() in text


def test_a_line_break_after_bytecode():
    text = EVERY_OPERATION.read_bytes().replace(b"@product", b"@main")
    assert imported(mlir_22(text, "--emit-bytecode") + b"\n") == imported(text)


@pytest.mark.parametrize("saved", SAVED)
def test_text_as_editors_and_shells_save_it(saved, tmp_path):
    path = tmp_path / "modèle 模型.mlir"
    path.write_bytes(SAVED[saved](NAMED))
    printed = tosac(path, "--emit", "tosa")
    assert "dense<[5, 6]>" in printed and printed == output(NAMED.encode(), "-", "--emit", "tosa")

    wrong = NAMED.replace("(tensor<2xi8>, tensor<2xi8>)", "(7)")
    path.write_bytes(SAVED[saved](wrong))
    message, excerpt, caret = refusal(path).splitlines()
    assert message.startswith(f"{path}:4:{wrong.splitlines()[3].index('7') + 1}: error: invalid")
    before = excerpt[: excerpt.index("7")]
    assert caret.index("^") == sum(1 + (unicodedata.east_asian_width(c) == "W") for c in before)


@pytest.mark.parametrize(
    ("encoding", "place"),
    [
        ("latin-1", ":1:6:"),
        ("cp850", ":1:6:"),
        ("utf-16-le", ":1:2:"),
        ("utf-16-be", ":1:1:"),
        ("utf-32", ":1:1:"),
        ("utf-32-be", ":1:1:"),
    ],
)
def test_another_encoding_is_refused_as_such(encoding, place, tmp_path):
    path = tmp_path / "model.mlir"
    path.write_bytes("// Größe\nfunc.func @main() { return }".encode(encoding))
    assert re.search(f"{place} error: .*another encoding.*save it as UTF-8", refusal(path))


def test_attributes_of_exporters_change_nothing(tmp_path):
    clean = (ROOT / "examples/mlp.mlir").read_bytes()
    extra = b'my.unit, "my.odd key" = #my.link<https://example.com/a>, my.ty = !my.type<[1]>, '
    extra += b"my.floats = array<f32: 1.5>, my.list = [@a::@b, -3 : si16, 1.0 : bf16, {c}], "
    tagged, count = re.subn(rb"( = tosa\.\w+ [^{:]*): \(", rb"\1{" + extra + b"my.z} : (", clean)
    wanted = bundle(clean, tmp_path / "clean")
    assert count > 2 and bundle(tagged, tmp_path / "text") == wanted
    generic = mlir_22(clean, GENERIC).replace(b") : (tensor", b") {" + extra + b"my.z} : (tensor")
    assert bundle(mlir_22(generic, BYTECODE), tmp_path / "bytecode") == wanted


def test_an_error_in_bytecode_has_its_line_in_the_listing_and_its_origin(tmp_path):
    text = EVERY_OPERATION.read_text().replace("@control", "@main")
    line = "%e = tosa.exp %u : (tensor<2xf32>) -> tensor<2xf32>"
    lacking = "%e = tensor.bitcast %u : tensor<2xf32> to tensor<2xf32>"
    text = text.replace(line, lacking + ' loc("root"("model.py":12:7))')
    path = tmp_path / "model.mlirbc"
    path.write_bytes(mlir_22(text.encode(), BYTECODE))
    listing = mlir_22(path.read_bytes(), GENERIC, "--mlir-print-local-scope").decode()
    number = listing[: listing.index("tensor.bitcast")].count("\n") + 1
    wanted = rf"mlirbc:{number}:\d+: error: unsupported: .*bitcast.*model.py:12:7.*\n.*bitcast"
    assert re.search(wanted, refusal(path))
