"""ONNX files as people have them, and as they should not."""

import json
import re
import shutil
import subprocess
import time
from pathlib import Path

import numpy as np
import onnx
import pytest

import tosac
from tosac_tools import onnx_mutations
from tosac_tools.mutations import compile_capped
from tosac_tools.onnx_models import check, model_of
from tosac_tools.program import tosac as command
from tosac_tools.tools import is_full_run, tosac_path

X, W = np.float32([[1, 2, 3]]), np.arange(120, dtype=np.float32).reshape(3, 40)
LINEAR = "g (float[n,3] x) => (float[n,40] y) { y = MatMul(x, w) }"


def refusal(model):
    outcome = compile_capped(model if isinstance(model, bytes) else model.SerializeToString())
    assert outcome.verdict not in ("compiled", "failed"), outcome
    return outcome.message


def with_external_data(folder, weight=W):
    folder.mkdir(exist_ok=True)
    (folder / "w.data").unlink(missing_ok=True)
    options = {"save_as_external_data": True, "location": "w.data", "size_threshold": 0}
    onnx.save(model_of(LINEAR, w=weight), folder / "model.onnx", **options)
    return folder / "model.onnx"


def test_inputs_and_results_keep_their_names(tmp_path):
    model = model_of(
        "g (float[2] b, float[2] a) => (float[2] z, float[2] y) { y = Sub(a, b) z = Neg(a) }"
    )
    odd = 'a "*/\n层'
    model.graph.input[1].name = model.graph.node[0].input[0] = model.graph.node[1].input[0] = odd
    model.graph.node[0].name = odd
    onnx.save(model, tmp_path / "m.onnx")
    inputs = {odd: np.float32([5, 7]), "b": np.float32([1, 2])}
    check(tmp_path / "m.onnx", inputs).save(tmp_path / "bundle")
    program = tosac.load(tmp_path / "bundle")
    assert (program.input_names, program.output_names) == (("b", odd), ("z", "y"))
    with pytest.raises(tosac.Error, match=r"takes \['b', .*not \['b'\]"):
        program({"b": inputs["b"]})
    np.savez(tmp_path / "in.npz", **inputs)
    np.savez(tmp_path / "out.npz", y=np.float32([4, 5]), z=-inputs[odd])
    for target in ("ptx", "cuda"):
        files = ["--input", tmp_path / "in.npz", "--expect", tmp_path / "out.npz"]
        assert 'output1 "y"' in command(
            "run", tmp_path / "m.onnx", "--target", target, "--device", "sim", *files
        )
    assert json.loads(command("inspect", tmp_path / "bundle", "--json"))["input_names"] == [
        "b",
        odd,
    ]


def test_the_report_and_the_kernels_name_the_nodes(tmp_path):
    onnx.save(model_of(LINEAR.replace("y =", '["layer 1"] y ='), w=W), tmp_path / "m.onnx")
    command("report", tmp_path / "m.onnx", "-o", tmp_path / "m.html")
    assert "layer 1" in (tmp_path / "m.html").read_text()
    assert 'MatMul "layer 1"' in command(tmp_path / "m.onnx", "--target", "cuda")


@pytest.mark.skipif(not is_full_run(), reason="slow; set TOSAC_FULL=1")
def test_2_gib_of_external_data_are_mapped(tmp_path):
    layers, width = 32, 4096
    # Exporters write both: a Gemm's weight is transposed, and a MatMul's is not.
    kinds = ["MatMul", "Gemm<transB=1>"]
    nodes = " ".join(
        f"p{n} = {kinds[n % 2]}(x{n}, w{n}) x{n + 1} = Relu(p{n})" for n in range(layers)
    )
    model = model_of(f"g (float[n,{width}] x0) => (float[n,{width}] x{layers}) {{ {nodes} }}")
    weight = np.random.default_rng(0).standard_normal((width, width), np.float32)
    with (tmp_path / "w.data").open("wb") as data:
        for n in range(layers):
            own = model.graph.initializer.add(
                name=f"w{n}", data_type=1, dims=weight.shape, data_location=1
            )
            for key, value in {
                "location": "w.data",
                "offset": data.tell(),
                "length": weight.nbytes,
            }.items():
                own.external_data.add(key=key, value=str(value))
            (weight + n).tofile(data)
    (tmp_path / "m.onnx").write_bytes(model.SerializeToString())
    peak = 0
    with subprocess.Popen([tosac_path(), tmp_path / "m.onnx", "-o", tmp_path / "b"]) as compiler:
        while compiler.poll() is None:
            status = Path(f"/proc/{compiler.pid}/status").read_text()
            peak = max([peak, *(int(kib) << 10 for kib in re.findall(r"RssAnon:\s+(\d+)", status))])
            time.sleep(0.01)
    print(f"{peak >> 20} MiB")
    assert compiler.returncode == 0 and 0 < peak < 500e6
    assert (tmp_path / "b/weights.safetensors").stat().st_size > layers * weight.nbytes
    shutil.rmtree(tmp_path)


def test_the_cache_sees_a_change_in_external_data(tmp_path):
    for scale, is_cached in [(1, False), (1, True), (2, False)]:
        program = tosac.compile(with_external_data(tmp_path, W * scale), device="sim")
        assert program.cached == is_cached
        np.testing.assert_array_equal(program(X)[0], X @ W * scale)


def test_links_into_one_folder_as_in_the_hub_cache(tmp_path):
    with_external_data(tmp_path / "blobs")
    (tmp_path / "snapshot").mkdir()
    for name, blob in [("model.onnx", "1"), ("w.data", "2")]:
        (tmp_path / "blobs" / name).rename(tmp_path / "blobs" / blob)
        (tmp_path / "snapshot" / name).symlink_to(f"../blobs/{blob}")
    np.testing.assert_array_equal(tosac.compile(tmp_path / "snapshot/model.onnx")(X)[0], X @ W)


@pytest.mark.parametrize(
    ("key", "value", "words"),
    [
        ("location", "../w.data", "no file in the model's folder"),
        ("location", "ABSOLUTE", "no file in the model's folder"),
        ("location", "link", "no file in the model's folder"),
        ("location", "absent", "cannot read its external data"),
        ("offset", "4", "cut short"),
        ("length", "-1", "no whole number"),
        ("length", "16", "takes 480 bytes, not 16"),
    ],
)
def test_external_data_is_whole_and_in_the_folder(key, value, words, tmp_path):
    with_external_data(tmp_path)
    path = with_external_data(tmp_path / "inner")
    (tmp_path / "inner/link").symlink_to("../w.data")
    model = onnx.load(path, load_external_data=False)
    (entry,) = (each for each in model.graph.initializer[0].external_data if each.key == key)
    entry.value = value.replace("ABSOLUTE", str(tmp_path / "w.data"))
    path.write_bytes(model.SerializeToString())
    with pytest.raises(tosac.Error, match=words):
        tosac.compile(path)


def test_external_data_needs_a_path(tmp_path):
    assert "must be given by its path" in refusal(with_external_data(tmp_path).read_bytes())


def test_one_run_lists_every_operator_that_is_lacking():
    text = """g (float[2] x, bool c) => (float[2] y) { a = NonZero(x)
        [second] b = NonZero(x) d = local.Own(x)
        y = If(c) <then_branch = t () => (float[2] e) { e = Det(x) }, else_branch = f ()
            => (float[2] h) { h = Abs(x) }> }"""
    lines = refusal(model_of(text)).splitlines()
    assert [line.partition("the operator ")[2] for line in lines] == [
        'Det (1 node: Det "e")',
        'NonZero (2 nodes, such as NonZero "a"); its result\'s shape depends on values',
        'local.Own (1 node: Own "d")',
    ]


@pytest.mark.parametrize(
    ("nodes", "words"),
    [
        ("y = Relu<fast=1>(x)", 'Relu "y": its attribute "fast"'),
        ("y = Relu(x, x)", "its input 1"),
        ("y = LeakyRelu<alpha=1>(x)", "must be of the type Float"),
        ("y = Add(x, later) later = Abs(x)", '"later" is not defined'),
        ("y = Reshape(x, shape)", "its shape input depends on a tensor's values"),
        ("y = Cast<to=7>(x)", 'the output "y": it is declared as f32, but is i64'),
        ("i = Constant<value_int=2>() y = Gather(x, i)", "the index 2 is outside an axis of 2"),
    ],
)
def test_a_node_that_cannot_be_translated_is_named(nodes, words):
    assert words in refusal(
        model_of(f"g (float[2] x, int64[1] shape) => (float[2] y) {{ {nodes} }}")
    )


def test_a_later_opset_is_refused():
    assert "opset 99" in refusal(model_of(LINEAR, 99, w=W))


def test_functions_that_never_end_meet_a_limit():
    head = '<domain: "local", opset_import: ["": 21, "local": 1]>'
    main = "g (float[2] x) => (float[2] y) { y = local.F0(x) }"
    assert "nested over 100" in refusal(
        model_of(f"{main} {head} F0 (x) => (y) {{ y = local.F0(x) }}")
    )
    levels = [
        f"{head} F{n} (x) => (y) {{ a = local.F{n + 1}(x) y = local.F{n + 1}(a) }}"
        for n in range(60)
    ]
    last = f"{head} F60 (x) => (y) {{ y = Identity(x) }}"
    assert "over 250000 nodes" in refusal(model_of(" ".join([main, *levels, last])))


def test_millions_of_empty_nodes_take_no_memory():
    assert "fields" in refusal(b"\x08\x09\x3a\x80\x80\x80\x10" + b"\x0a\x00" * (1 << 24))


def test_a_file_that_is_cut_short_says_so(tmp_path):
    (tmp_path / "m.onnx").write_bytes(model_of(LINEAR, w=W).SerializeToString()[:-40])
    done = subprocess.run([tosac_path(), tmp_path / "m.onnx"], capture_output=True, text=True)
    assert (
        done.returncode == 1
        and "m.onnx: error: invalid: this ONNX model is damaged or cut short" in done.stderr
    )


def test_mutated_models_are_compiled_or_refused(tmp_path):
    verdicts, failures = onnx_mutations.campaign(range(150), tmp_path)
    assert failures == [] and min(verdicts["compiled"], verdicts["invalid"]) > 10
