"""Vulkan devices that are small or old, or that cut loops short or divide roughly."""

import json
import re
import subprocess

import numpy as np
import pytest

from test_shaders import MODELS, compiled
from tosac_tools import ROOT
from tosac_tools.manifest import reachable
from tosac_tools.program import TosacError, bench, run_files, run_text, tosac
from tosac_tools.targets import GLSL, HLSL, PORTABLE, SPIRV, WGSL
from tosac_tools.tools import tool
from tosac_tools.vulkan import lavapipe

LEAST = {
    "maxComputeSharedMemorySize": 16384,
    "maxComputeWorkGroupInvocations": 128,
    "maxComputeWorkGroupSize": 128,
    "maxPerStageDescriptorStorageBuffers": 4,
}
# A dynamic number of sums is not split over workgroups.
COLUMN_SUMS = """func.func @main(%x: tensor<?x?xi32>) -> tensor<1x?xi32> {
  %z = tosa.reduce_sum %x {axis = 0 : i32} : (tensor<?x?xi32>) -> tensor<1x?xi32>
  return %z : tensor<1x?xi32>
}"""
CUT = r"kernel \w*reduce_sum_0\w*: this lavapipe ends a thread's loops after 65,535 iterations"


@pytest.fixture
def pretend(tmp_path, monkeypatch):
    """Gives a function that has every device report other properties."""
    cc, spy = tool("cc"), ROOT / "crates/runtime/tests/runtime/vulkan/spy.c"
    loader = subprocess.check_output([cc, "-print-file-name=libvulkan.so.1"], text=True).strip()
    flags = ["-shared", "-fPIC", "-Wl,-Bsymbolic", f'-DLOADER="{loader}"']
    subprocess.run([cc, *flags, spy, "-o", tmp_path / "libvulkan.so.1"], check=True)
    monkeypatch.setenv("LD_LIBRARY_PATH", str(tmp_path), prepend=":")

    def change(**properties):
        for name, value in properties.items():
            monkeypatch.setenv(f"SPY_{name}", str(value))

    return change


@pytest.mark.on_source(7, 7, targets=[SPIRV])
@pytest.mark.parametrize(
    ("limit", "value", "arch"),
    [
        ("maxComputeSharedMemorySize", 32768, "vulkan1.2"),
        ("maxComputeSharedMemorySize", 32767, "vulkan1.1"),
        ("maxPerStageDescriptorStorageBuffers", 16, "vulkan1.2"),
        ("maxPerStageDescriptorStorageBuffers", 8, "vulkan1.1"),
        ("maxPerStageDescriptorStorageBuffers", 7, "vulkan1.1-min"),
        ("maxComputeWorkGroupInvocations", 128, "vulkan1.1-min"),
        ("maxComputeWorkGroupSize", 128, "vulkan1.1-min"),
    ],
)
def test_the_profile_follows_the_limits(limit, value, arch, target, pretend):
    pretend(**{limit: value})
    assert f"({arch})" in tosac("devices")


@pytest.mark.on_source(2, 100, targets=[SPIRV])
@pytest.mark.parametrize("case", MODELS, ids=lambda case: case.name)
def test_a_model_runs_on_the_least_that_vulkan_guarantees(case, target, pretend):
    pretend(**LEAST)
    assert case.mismatch("--target", "spirv", "--device", "vulkan") is None


@pytest.mark.on_source(2, 2, targets=[SPIRV, WGSL])
def test_a_device_that_is_too_small_says_what_to_compile_for(target, pretend):
    ty = "tensor<4096xf32>"
    text = f"""func.func @main(%x: {ty}) -> {ty} {{
      %y = tosa.abs %x : ({ty}) -> {ty}
      return %y : {ty}
    }}"""
    pretend(**LEAST)
    words = f"256 threads.* less than {target.arch} needs.*--target spirv --arch vulkan1.1-min"
    with pytest.raises(TosacError, match=words):
        run_text(text, [np.ones(4096, "f4")], "--device", "vulkan")


@pytest.mark.on_source(1, 1, targets=[SPIRV])
def test_devices_goes_on_past_one_that_does_not_open(target, pretend, monkeypatch):
    newer = lavapipe(newer=True)
    monkeypatch.setenv("VK_DRIVER_FILES", newer["VK_DRIVER_FILES"], prepend=":")
    monkeypatch.setenv("LD_PRELOAD", newer["LD_PRELOAD"])
    monkeypatch.delenv("TOSAC_VULKAN_VALIDATE")
    pretend(apiVersion=1 << 22)
    rows = re.findall(r"^vulkan +(\S+) .*older than Vulkan 1.1", tosac("devices"), re.MULTILINE)
    assert rows == ["0", "1"]


@pytest.mark.on_source(6, 10, targets=[SPIRV, PORTABLE, WGSL, GLSL, HLSL])
@pytest.mark.parametrize("newer", [False, True])
def test_long_loops_give_the_right_sum_or_an_error(newer, target, tmp_path, monkeypatch):
    for name, value in lavapipe(newer).items():
        monkeypatch.setenv(name, value)
    bundle, files = compiled(tmp_path, COLUMN_SUMS, [np.ones((1, 1), "i4")])
    manifest = json.loads((bundle / "manifest.json").read_text())
    (step,) = reachable(manifest["program"], [(1 << 24, 1)])
    schedule = manifest["kernels"][step["launch"]["kernel"]]["schedule"]
    threads = int(re.search(r"(\d+) threads? a row", schedule)[1])

    def is_right(count):
        np.save(files[0], np.ones((count, 1), "i4"))
        return (run_files(bundle, files, "--device", "vulkan")[0] == count).all()

    assert is_right(65530 * threads)
    # A round of the loop takes up to eight steps.
    too_long = 65536 * 8 * threads
    np.save(files[0], np.ones((too_long, 1), "i4"))
    if newer:
        assert is_right(too_long)
        return
    with pytest.raises(TosacError, match=CUT):
        run_files(bundle, files, "--device", "vulkan")
    with pytest.raises(TosacError, match=CUT):
        bench(bundle, files, "--device", "vulkan", "--runs", "1")


def divide_roughly(bundle):
    """Has each of the driver's quotients and square roots come out 2 ulp too great."""
    manifest = json.loads((bundle / "manifest.json").read_text())
    del manifest["checksums"], manifest["manifest_checksum"]
    (bundle / "manifest.json").write_text(json.dumps(manifest))
    rough = r"""\1_true = \2
        \1_bits = OpBitcast %uint \1_true
        \1_more = OpIAdd %uint \1_bits %two_ulp
        \1 = OpBitcast %float \1_more"""
    for module in bundle.glob("*.spv"):
        text = subprocess.check_output([tool("spirv-dis"), module], text=True)
        text = text.replace("OpTypeInt 32 0", "OpTypeInt 32 0\n%two_ulp = OpConstant %uint 2")
        text, count = re.subn(r"(%\w+) = (OpFDiv .*|OpExtInst .* Sqrt .*)", rough, text)
        assert count
        command = [tool("spirv-as"), "--target-env", "vulkan1.2", "-o", module, "-"]
        subprocess.run(command, input=text, text=True, check=True)


def quotients_and_roots(element, count):
    ty = f"tensor<{count}x{element}>"
    return f"""func.func @main(%x: {ty}, %y: {ty}) -> ({ty}, {ty}) {{
      %out = tensor.empty() : {ty}
      %q = linalg.div ins(%x, %y : {ty}, {ty}) outs(%out : {ty}) -> {ty}
      %r = linalg.sqrt ins(%x : {ty}) outs(%out : {ty}) -> {ty}
      return %q, %r : {ty}, {ty}
    }}"""


@pytest.mark.on_source(1, 1, targets=[SPIRV])
def test_a_rough_division_and_square_root_are_corrected(target, tmp_path):
    y = np.arange(1, 4097, dtype="f4")
    bundle, inputs = compiled(tmp_path, quotients_and_roots("f32", len(y)), [y * y, y])
    divide_roughly(bundle)
    np.testing.assert_equal(run_files(bundle, inputs, "--device", "vulkan"), [y, y])


@pytest.mark.on_source(3, 5, targets=[SPIRV, PORTABLE, WGSL, GLSL, HLSL])
def test_correct_quotients_and_roots_stay_so(target):
    for element, ty in [("f32", "f4"), ("f64", "f8")][: 1 + (target == SPIRV)]:
        info, rng = np.finfo(ty), np.random.default_rng(0)
        edges = [0, -0.0, 1, 1 - info.epsneg, 1 + info.eps, -3, info.max, info.tiny, np.inf, np.nan]
        sizes = np.ldexp(rng.uniform(1, 2, 246), rng.integers(info.minexp, info.maxexp - 1, 246))
        x, y = (it.ravel() for it in np.meshgrid(*[np.concatenate([edges, sizes]).astype(ty)] * 2))
        found = run_text(quotients_and_roots(element, len(x)), [x, y], "--device", "vulkan")
        with np.errstate(all="ignore"):
            # A device may flush subnormals.
            np.testing.assert_allclose(found, [x / y, np.sqrt(x)], rtol=0, atol=info.tiny)
