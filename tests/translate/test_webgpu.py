"""WGSL in Chromium, through each bundle's model.js."""

import json
import random

import numpy as np
import pytest

import entries_program
from tosac_tools import ROOT
from tosac_tools.cases import Case, difference, find_cases
from tosac_tools.program import run_files, write_program
from tosac_tools.testing import skip_as_missing
from tosac_tools.tools import MissingToolError, case_folders, is_full_run
from web_model import Site

CASES = {case.name: case for case in find_cases(*case_folders())}
# A convolution, a dynamic size, loops, copies within the workspace, causal attention, and 16 bits.
ALWAYS = [
    "cnn_bn_pool",
    "mlp_dynamic_batch",
    "tfl_while_rnn",
    "while_that_rotates_its_values",
    "gpt_block_f16",
]
SAMPLE = (
    sorted(CASES)
    if is_full_run()
    else [*ALWAYS, *random.Random(0).sample(sorted(CASES.keys() - ALWAYS), 4)]
)
VARIABLE = """tosa.variable @total = dense<[1.0, 2.0]> : tensor<2xf32>
func.func @main(%x: tensor<2xf32>, %n: tensor<i32>) -> tensor<2xf32> {
  %c0 = arith.constant 0 : i32
  %own = tensor.extract %n[] : tensor<i32>
  %holds = arith.cmpi sgt, %own, %c0 : i32
  cf.assert %holds, "n must be \\22positive\\22 </script>"
  %total = tosa.variable_read @total : tensor<2xf32>
  %sum = tosa.add %total, %x : (tensor<2xf32>, tensor<2xf32>) -> tensor<2xf32>
  tosa.variable_write @total, %sum : tensor<2xf32>
  return %sum : tensor<2xf32>
}"""
DOUBLE = """!t = tensor<SIZExELEMENT>
func.func @main(%x: !t, %y: !t) -> !t {
  %sum = tosa.add %x, %y : (!t, !t) -> !t
  return %sum : !t
}"""

MASKED = """!x = tensor<2x1024x16xf32>
!s = tensor<2x1024x1024xf32>
!r = tensor<2x1024x1xf32>
!z = tensor<1xf32>
func.func @main(%q: !x, %kt: tensor<2x16x1024xf32>, %v: !x, %keep: tensor<2x1x1024xi1>) -> !x {
  %z = "tosa.const"() <{values = dense<0.0> : !z}> : () -> !z
  %shift = "tosa.const"() <{values = dense<0> : tensor<1xi8>}> : () -> tensor<1xi8>
  %low = "tosa.const"() <{values = dense<0xFF800000> : tensor<1x1x1xf32>}> : () -> tensor<1x1x1xf32>
  %all = tosa.matmul %q, %kt, %z, %z : (!x, tensor<2x16x1024xf32>, !z, !z) -> !s
  %s = tosa.select %keep, %all, %low : (tensor<2x1x1024xi1>, !s, tensor<1x1x1xf32>) -> !s
  %m = tosa.reduce_max %s {axis = 2 : i32} : (!s) -> !r
  %c = tosa.sub %s, %m : (!s, !r) -> !s
  %e = tosa.exp %c : (!s) -> !s
  %n = tosa.reduce_sum %e {axis = 2 : i32} : (!s) -> !r
  %r = tosa.reciprocal %n : (!r) -> !r
  %p = tosa.mul %e, %r, %shift : (!s, !r, tensor<1xi8>) -> !s
  %o = tosa.matmul %p, %v, %z, %z : (!s, !x, !z, !z) -> !x
  %twice = tosa.reduce_sum %o {axis = 0 : i32} : (!x) -> tensor<1x1024x16xf32>
  %all_heads = tosa.add %o, %twice : (!x, tensor<1x1024x16xf32>) -> !x
  return %all_heads : !x
}"""


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    try:
        site = Site(tmp_path_factory.mktemp("site"))
    except MissingToolError as error:
        skip_as_missing(str(error))
    yield site
    site.close()


@pytest.fixture
def compiled(site, tmp_path):
    return lambda text, *flags: site.compile(write_program(tmp_path, text, [])[0], *flags)


def sum_of(size, element="f32"):
    return DOUBLE.replace("SIZE", str(size)).replace("ELEMENT", element)


def assert_results(got, case):
    for result, path in zip(got, case.expected, strict=True):
        assert difference(result, np.load(path), case.tolerance) is None


@pytest.mark.parametrize("name", SAMPLE)
@pytest.mark.sampled(3)
def test_a_case_gives_its_expected_results(name, site):
    case = CASES[name]
    assert_results(*site.compile(case.model)([*map(np.load, case.inputs)]), case)


def test_dynamic_sizes_change_from_call_to_call(site):
    case = CASES["mlp_dynamic_batch"]
    (x,), (y,) = map(np.load, case.inputs), map(np.load, case.expected)
    batches = [np.arange(rows) % len(x) for rows in (1, 70, 0, 3)]
    for rows, (got,) in zip(
        batches, site.compile(case.model)(*([x[it]] for it in batches)), strict=True
    ):
        assert difference(got, y[rows], case.tolerance) is None


def test_a_loop_of_barriers_may_end_by_what_the_workspace_holds(compiled):
    """The range of keys that a mask leaves is worked out by the launch before."""
    rng, (heads, length, width) = np.random.default_rng(0), (2, 1024, 16)
    q, k, v = rng.normal(size=(3, heads, length, width)).astype(np.float32)
    model = compiled(MASKED)
    assert any("same_in_workgroup" in file.read_text() for file in model.bundle.glob("*.wgsl"))
    keep = np.arange(length) < np.array([100, 700])[:, None, None]
    weights = np.where(keep, np.exp(q @ k.transpose(0, 2, 1)), 0)
    want = weights / weights.sum(-1, keepdims=True) @ v
    ((got,),) = model([q, k.transpose(0, 2, 1), v, keep])
    assert difference(got, (want + want.sum(0)).astype(np.float32)) is None


def test_variables_last_and_an_assertion_fails_one_call(compiled):
    got = compiled(VARIABLE).script("""
        const model = await m.load();
        const add = async (n) =>
          [...(await model.run([Float32Array.of(10, 20), Int32Array.of(n)]))[0].data];
        const results = [await add(1), await add(1), await failure(() => add(0))];
        await model.reset();
        return [...results, await add(1)];""")
    assert got[:2] + got[3:] == [[11, 22], [21, 42], [11, 22]]
    assert 'n must be "positive" </script>' in got[2]


def test_it_runs_on_the_callers_device_and_buffers(compiled):
    got = compiled(sum_of("?")).script("""
        const adapter = await navigator.gpu.requestAdapter();
        const device = await adapter.requestDevice(m.deviceDescriptor(adapter));
        const {STORAGE, COPY_SRC, COPY_DST, MAP_READ} = GPUBufferUsage;
        const [from, to] = [0, 1].map(() =>
          device.createBuffer({size: 512, usage: STORAGE | COPY_SRC | COPY_DST}));
        const back = device.createBuffer({size: 16, usage: MAP_READ | COPY_DST});
        device.queue.writeBuffer(from, 256, Float32Array.of(1, 2, 3));
        const [model, x] = [await m.load(device), {buffer: from, offset: 256, shape: [3]}];
        const [{shape}] =
          await model.runInto([x, Float32Array.of(10, 20, 30)], [{buffer: to, offset: 256}]);
        const encoder = device.createCommandEncoder();
        encoder.copyBufferToBuffer(to, 256, back, 0, 16);
        device.queue.submit([encoder.finish()]);
        await back.mapAsync(GPUMapMode.READ);
        return [shape, m.outputShapes([[5], [5]]), [...new Float32Array(back.getMappedRange())],
          ...await Promise.all([
          () => model.runInto([x, x], [{buffer: from}]),
          () => model.runInto([x, x], [{buffer: to, offset: 4}]),
          () => model.runInto([x, x], [{buffer: to, offset: 512}]),
          () => model.runInto([x, x], [{buffer: device.createBuffer({size: 16, usage: COPY_DST})}]),
        ].map(failure)), [...(await model.run([x, x]))[0].data]];""")
    assert got[:3] == [[3], [[5]], [11, 22, 33, 0]]
    for message, words in zip(
        got[3:], ["shares its buffer", "no multiple of", "has no room", "Storage"], strict=False
    ):
        assert words in message
    assert got[7] == [2, 4, 6]


def test_entries_share_one_loaded_model(compiled):
    model, calls = compiled(entries_program.TEXT), entries_program.CALLS
    runs = [f"model.run({model.literal(x, name)}, {{entry: '{name}'}})" for name, x in calls]
    got, names, shapes, failed, unknown = model.script(f"""const model = await m.load();
        return [(await Promise.all([{", ".join(runs)}])).map((it) => it.map(encoded)),
          m.entries.map((it) => it.name), m.outputShapes([[]], {{entry: "step"}}),
          await failure(() => model.run([new Int32Array(1)], {{entry: "step"}})),
          await failure(() => model.run([], {{entry: "other"}}))];""")
    results = [model.arrays(it, name) for it, (name, _) in zip(got, calls, strict=True)]
    np.testing.assert_equal(results, entries_program.expected())
    assert (names, shapes) == (["fill", "step"], [[1, 1, 32]] * 2)
    assert "step needs" in failed and "no entry is called other" in unknown


def test_bad_input_is_named(compiled):
    messages = compiled(sum_of("2x?")).script("""
        const [model, six] = [await m.load(), new Float32Array(6)];
        const gone = await m.load();
        gone.destroy();
        return Promise.all([
          () => model.run([six]),
          () => model.run([six, new Int32Array(6)]),
          () => model.run([six, new Float32Array(7)]),
          () => model.run([six, {data: six, shape: [3, 2]}]),
          () => model.run([six, new Float32Array(8)]),
          () => gone.run([six, six]),
          () => m.load(undefined, {read: async (file) => file.endsWith("wgsl")
            ? (await fetch(`${folder}/${file}`)).arrayBuffer() : new ArrayBuffer(3)}),
        ].map(failure));""")
    wanted = [
        "an array of 2 inputs",
        "input 1 has f32",
        "do not make [2,3]",
        "takes [2,?]",
        "",
        "destroyed",
        "weights.safetensors",
    ]
    for message, words in zip(messages, wanted, strict=True):
        assert words in message
        assert message != "no failure"


def test_a_missing_limit_or_feature_is_named(compiled):
    bytes = 4 * (40 << 20)
    asked, refused = compiled(sum_of(40 << 20)).script("""
        const adapter = await navigator.gpu.requestAdapter();
        const asked = m.deviceDescriptor(adapter);
        return [asked, await failure(async () => m.load(await adapter.requestDevice()))];""")
    assert asked["requiredLimits"]["maxStorageBufferBindingSize"] == bytes
    assert f"maxStorageBufferBindingSize of {bytes}, and the device has {128 << 20}" in refused
    plain = """const adapter = await navigator.gpu.requestAdapter();
        return failure(async () => m.load(await adapter.requestDevice()));"""
    assert "shader-f16, which the device lacks" in compiled(
        sum_of(3, "f16"), "--arch", "webgpu-f16"
    ).script(plain)


def test_subgroups_are_used_where_asked_for(site):
    case = CASES["gpt_block_f16"]
    model = site.compile(case.model, "--arch", "webgpu-subgroups")
    assert any("subgroupShuffleXor" in file.read_text() for file in model.bundle.glob("*.wgsl"))
    assert_results(*model([*map(np.load, case.inputs)]), case)


def test_the_example_page_classifies_an_image(site):
    case = Case(ROOT / "tests/cases/models/cnn_bn_pool")
    site.compile(case.model).bundle.rename(site.folder / "model")
    (site.folder / "classify.html").write_text((ROOT / "examples/web/index.html").read_text())
    names = [f"<b>class {number}" for number in range(np.load(case.expected[0]).size)]
    (site.folder / "labels.json").write_text(json.dumps(names))
    site.browser.open(f"{site.address}/classify.html")
    site.browser.evaluate("""(async () => {
        const canvas = new OffscreenCanvas(50, 40), pen = canvas.getContext("2d");
        const chosen = new DataTransfer();
        pen.fillStyle = "rgb(255 128 0)";
        pen.fillRect(0, 0, 50, 40);
        chosen.items.add(new File([await canvas.convertToBlob()], "orange.png"));
        Object.assign(document.querySelector("input"), {files: chosen.files})
          .dispatchEvent(new Event("change"));
        while (!document.querySelector("li, .error"))
          await new Promise((wake) => setTimeout(wake, 50));
    })()""")
    colour = (np.array([255, 128, 0]) / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    np.save(
        site.folder / "x.npy",
        np.ones_like(np.load(case.inputs[0])) * np.float32(colour)[:, None, None],
    )
    logits = run_files(case.model, [site.folder / "x.npy"], "--device", "sim")[0][0]
    assert site.browser.texts("li span") == [names[it] for it in np.argsort(-logits)[:5]]
    assert " ms" in site.browser.texts("output")[0]
