"""What is almost a program is refused with its cause and its cure."""

import gzip
import io
import pickle
import re
import subprocess
import zipfile

import numpy as np
import pytest

from program_forms import EVERY_OPERATION, mlir_22, mlir_24, refusal
from tosac_tools import ROOT
from tosac_tools.tools import tosac_path

MLP = (ROOT / "examples/mlp.mlir").read_bytes()


def function(*lines):
    body = "".join(f"  {line}\n" for line in lines)
    return f"func.func @main(%x: tensor<1x2x2xf32>) {{\n{body}  return\n}}\n".encode()


def saved(write):
    file = io.BytesIO()
    write(file)
    return file.getvalue()


def torch_archive(file):
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("model/data.pkl", pickle.dumps({}))


def bytecode():
    return mlir_22(MLP, "--emit-bytecode")


def reshape(values, rank=2, form="tosa.const_shape values($)", is_late=False):
    shape, values = f"!tosa.shape<{rank}>", f"dense<{values}> : tensor<{rank}xindex>"
    lines = [
        f"%0 = {form.replace('$', values)} : () -> {shape}",
        f"%1 = tosa.reshape %x, %0 : ({T}, {shape}) -> tensor<{'?x' * rank}f32>",
    ]
    aliases = f"#a = {values} #b = #a #all = {{my.a = array<i8: 1, 2>, values = #b}} "
    return aliases.encode() + function(*(lines[::-1] if is_late else lines))


NO_SIZE = ":3:8: .*cannot be inferred"
T = "tensor<1x2x2xf32>"
ZERO = '%c = "tosa.const"() <{value = dense<0.0> : tensor<1xf32>}> : () -> tensor<1xf32>'
OLD = "unsupported: TOSA from before 1.0: "
TORCH = function(
    "%0 = torch.constant.int 1",
    "%1 = torch.aten.relu %x : !torch.vtensor<[1,2,2],f32> -> !torch.vtensor<[1,2,2],f32>",
)

# Each is saved as model.mlir, so that only its content tells.
MISSES = {
    "empty": (b"", "the file is empty"),
    "only a mark": ("\r\n".encode("utf-16"), "the file is empty"),
    "only a comment": (b"// model\n", "holds no function"),
    "tflite": (b"\x1c\0\0\0TFL3\x14\0 \0", "tosa-converter-for-tflite"),
    "onnx": (b"\x08\x09\x12\x07pytorch\x1a\x032.1", "ONNX model has no graph"),
    "pt": (saved(torch_archive), "PyTorch file.*tosac.export"),
    "old pt": (pickle.dumps(0x1950A86A20F9469CFC6C, 2), "PyTorch file"),
    "npy": (saved(lambda file: np.save(file, [1])), "NumPy array.*--input"),
    "npz": (saved(lambda file: np.savez(file, [1])), "NumPy array.*--input"),
    "safetensors": (b"\2\0\0\0\0\0\0\0{}", "safetensors.*no program"),
    "gzip": (gzip.compress(MLP), "compressed.*unpack"),
    "lfs": (b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
    "json": (b'{\n "version": {}}', "JSON.*--deserialize-json"),
    "utf-32": (MLP.decode().encode("utf-32"), "UTF-32.*UTF-8"),
    "newer bytecode": (lambda: mlir_24(MLP, "--emit-bytecode"), r"newer MLIR \(MLIR24.*as text"),
    "newer format": (lambda: b"ML\xefR\x0f" + bytecode()[5:], "newer MLIR.*version 7.*as text"),
    "cut bytecode": (lambda: bytecode()[:-9], r"damaged at byte \d+.*cut short"),
    "redirected bytecode": (lambda: bytecode().decode("cp437").encode("utf-16"), "PowerShell.*-o"),
    "elided": (
        lambda: mlir_22(
            EVERY_OPERATION.read_bytes().replace(b"@product", b"@main"),
            "--mlir-elide-elementsattrs-if-larger=4",
        ),
        "elided.*without --mlir-elide",
    ),
    "elided long ago": (function('%0 = arith.constant opaque<"_", "0xDEADBEEF">'), "elided"),
    "elided shape": (
        function(
            "%0 = tosa.const_shape {values = dense_resource<__elided__> : tensor<3xindex>}"
            " : () -> !tosa.shape<3>",
            f"%1 = tosa.reshape %x, %0 : ({T}, !tosa.shape<3>) -> {T}",
        ),
        ":2:35: .*elided.*without --mlir-elide",
    ),
    "warning above": (b"y.py:3: UserWarning: old\n  warn(\n" + function(), ":1:1: .*on line 3"),
    "log above": (b"\n/usr/x.py:3: it's \"\n" + function(), ":2:1: .*not MLIR.*on line 3"),
    "fence": (b"```mlir\n" + function() + b"```\n", ":1:1: .*not MLIR.*on line 2"),
    "cut in the weights": (b'#w = dense<"0x' + b"AB" * 500_000, ":1:12: .*cut short"),
    "cut in the program": (MLP[:-10], "never closed.*cut short"),
    "no main": (b"func.func private @f() { return }", "no function is called @main.*@f.*--entry"),
    "torch": (TORCH, r"(?s):2:8: .*constant.int.*:3:8: .*aten.relu.*torch dialect.*output_type"),
    "mhlo": (
        function(f"%0 = mhlo.add %x, %x : {T}", f"%1 = mhlo.tanh %0 : {T}"),
        "(?s)mhlo.add.*mhlo.tanh.*StableHLO.*jax.export",
    ),
    "tfl": (
        function(f'%0 = "tfl.relu"(%x) : ({T}) -> {T}'),
        "(?s)tfl.relu.*tosa-converter-for-tflite leaves in the TFLite dialect",
    ),
    "old const": (function(ZERO), f":2:25: error: {OLD}.*'values' in place of 'value'.*LLVM 21"),
    "old clamp": (
        function(f"%0 = tosa.clamp %x {{max_fp = 6.0 : f32, min_fp = 0.0 : f32}} : ({T}) -> {T}"),
        OLD + ".*max_val",
    ),
    "old reshape": (
        function(f"%0 = tosa.reshape %x {{new_shape = array<i64: 4>}} : ({T}) -> tensor<4xf32>"),
        OLD + r"'tosa.reshape' now takes the operands \(input1, shape\)",
    ),
    "old matmul": (function(f'%0 = "tosa.matmul"(%x, %x) : ({T}, {T}) -> {T}'), OLD + ".*a_zp"),
    "old mul": (function(f"%0 = tosa.mul %x, %x {{shift = 0 : i8}} : ({T}, {T}) -> {T}"), OLD),
    "old axis": (function(f'%0 = "tosa.reverse"(%x) {{axis = 1 : i64}} : ({T}) -> {T}'), OLD),
    "old name": (function(f'%0 = "tosa.div"(%x, %x) : ({T}, {T}) -> {T}'), OLD + ".*tosa.intdiv"),
    "old list": (
        function(f'%0 = "tosa.max_pool2d"(%x) {{kernel = [1, 1]}} : ({T}) -> {T}'),
        OLD + ".*array<i64",
    ),
    "old function": (b"module {\n  func @main() { return }\n}", f":2:3: error: {OLD}.*func.func"),
    "ptx": (b"//\n.version 7.0\n.target sm_80\n", "PTX, not MLIR.*name the folder"),
    "appended": (MLP + b"\n" * 5000 + "// end".encode("utf-16-le"), "a part of it is in UTF-16"),
    "no size to infer": (reshape("[0, -1]"), NO_SIZE),
    "sizes that overflow": (reshape(f"[{2**32}, -1, {2**32}]", 3), NO_SIZE),
    "no size, in hex": (reshape(f'"0x{"00" * 8}{"FF" * 8}"'), NO_SIZE),
    "no size, in hex numbers": (reshape("[0x0, -0x1]"), NO_SIZE),
    "no size, by an alias": (reshape("[0, -1]", form="tosa.const_shape {values = #b}"), NO_SIZE),
    "no size, in an alias": (reshape("[0, -1]", form='"tosa.const_shape"() <#all>'), NO_SIZE),
    "no size, after a label": (
        reshape("[0, -1]", form='"tosa.const_shape"() {my.a = dense<1> : tensor<i8>, values = $}'),
        NO_SIZE,
    ),
    "no size, too late": (reshape("[0, -1]", is_late=True), NO_SIZE),
    "one byte of booleans": (
        function(
            '%0 = arith.constant dense<"0x01"> : tensor<4xi1>',
            f"%1 = tosa.reverse %x axis(1) : ({T}) -> {T}",
        ),
        ":2:29: .*only the first of these booleans.*dense<true>",
    ),
    "broken utf-16": (function().decode().encode("utf-16")[:-1], "not UTF-16LE.*save it as UTF-8"),
    "many errors": (
        function(*(f"%{i} = tosa.abs %gone{i} : ({T}) -> {T}" for i in range(500))),
        r"\A(.*undeclared.*\n.*\n.*\n){20}.*note: 480 more errors are left out\n\Z",
    ),
    "our name": (
        b'{-# dialect_resources: {builtin: {__tosac_literal1: "0x0400000000"}} #-}\n'
        + function(f'%0 = arith.constant dense<"0x{"AB" * 512}"> : tensor<512xi8>'),
        ":3:29: .*tosac's own",
    ),
    "bare name": ("func.func @größe()".encode(), r":1:14: .*U\+00F6.*in quotes"),
    "no-break space": ("func.func\u00a0@main()".encode(), r":1:10: .*U\+00A0.*plain space"),
}


@pytest.mark.parametrize("name", MISSES)
def test_the_message_has_the_cause_and_the_cure(name, tmp_path):
    content, wanted = MISSES[name]
    path = tmp_path / "model.mlir"
    path.write_bytes(content() if callable(content) else content)
    message = refusal(path)
    assert re.search(wanted, message), message


MAXIMUM = f'"tosa.maximum"(%x, %x) $ : ({T}, {T}) -> {T}'
CONVOLUTION = f"linalg.conv_1d_nwc_wcf $ ins(%x, %x : {T}, {T}) outs(%x : {T}) -> {T}"
SLIP = "'tosa.maximum' has no attribute '%s'; did you mean 'nan_mode'\\?"

# An operation, its attributes, the column of the error, and its message.
UNKNOWN_ATTRIBUTES = [
    (MAXIMUM, '{nan_mod = "IGNORE"}', 8, SLIP % "nan_mod"),
    (MAXIMUM, '{NanMode = "IGNORE"}', 8, SLIP % "NanMode"),
    (MAXIMUM, '<{nan_mod = "IGNORE"}>', 33, SLIP % "nan_mod"),
    (MAXIMUM, "<{my.a = [1, 2], loc}>", 48, "no attribute 'loc'; it has nan_mode"),
    (MAXIMUM, "<#slip>", 32, SLIP % "nan_mod"),
    (f'"tosa.reverse"(%x) $ : ({T}) -> {T}', "<{axs = 1 : i32}>", 29, "did you mean 'axis'"),
    (f"tosa.add %x, %x $ : ({T}, {T}) -> {T}", "{relu}", 8, "it has none.*'my.relu'"),
    (f"tosa.cast %x $ : ({T}) -> {T}", "{input_unsigned}", 8, "no attribute 'input_unsigned'"),
    (CONVOLUTION, "{stride = dense<2> : tensor<1xi64>}", 8, "did you mean 'strides'"),
    (CONVOLUTION, "<{step = dense<2> : tensor<1xi64>}>", 33, "'step'; it has strides, dilations"),
    (f"arith.addf %x, %x $ : {T}", "{rounding = 1}", 8, "'arith.addf' has no attribute"),
    (f"math.exp %x $ : {T}", "{base = 2.0}", 8, "'math.exp' has no attribute"),
    (f"tensor.empty() $ : {T}", "{zeroed}", 8, "'tensor.empty' has no attribute"),
]


def with_attributes(operation, attributes):
    line = f"%0 = {operation.replace('$', attributes)}"
    return b"#slip = {my.a = array<i8: 1, 2>, nan_mod} " + function(line)


@pytest.mark.parametrize(("operation", "attributes", "column", "wanted"), UNKNOWN_ATTRIBUTES)
def test_an_unknown_attribute_is_refused(operation, attributes, column, wanted, tmp_path):
    path = tmp_path / "model.mlir"
    path.write_bytes(with_attributes(operation, attributes))
    assert re.search(f":2:{column}: error: invalid: .*{wanted}", refusal(path))
    # Any tool that writes bytecode has dropped an unknown property.
    if attributes.startswith("{") and "cast" not in operation:
        path.write_bytes(mlir_22(path.read_bytes(), "--emit-bytecode"))
        assert re.search(wanted, refusal(path))


@pytest.mark.parametrize(
    ("operation", "attributes"),
    [
        (MAXIMUM, '<{nan_mode = "IGNORE", my.name = {a = 1, b}}> {tf.nan_mode}'),
        (CONVOLUTION, "<{strides = dense<1> : tensor<1xi64>}>"),
        (f"tosa.cast %x $ : ({T}) -> {T}", "{input_unsigned = false}"),
    ],
)
def test_known_attributes_and_those_of_exporters_pass(operation, attributes):
    program = with_attributes(operation, attributes)
    program = program.replace(b") {\n", b') attributes {input_names = ["x"]} {\n', 1)
    done = subprocess.run([tosac_path(), "-", "--emit", "tosa"], input=program, capture_output=True)
    assert (done.returncode, done.stderr) == (0, b"")
