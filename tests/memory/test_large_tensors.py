"""Tensors of more than 2^31 elements. Only the last workgroups run, on the tensors' last rows."""

import json
import re
import subprocess
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pytest

from dynamic_program import DynamicProgram, Value, fixing
from host_program import HOST, build
from tosac_tools import ROOT, workloads
from tosac_tools.manifest import Json, Shapes, evaluate, reachable
from tosac_tools.program import Array, TosacError, run_files, tosac, write_program
from tosac_tools.targets import CUDA, GFX942, METAL
from tosac_tools.testing import require_tool, skip_as_missing
from tosac_tools.tools import assemble, is_full_run

RUN_PTX = ROOT / "target/release/examples/run_ptx"
GROUPS = 3


def run_last_groups(bundle: Path, shapes: Shapes, files: dict[str, tuple[int, Path]]) -> None:
    """Of the program's one launch. `files` has each buffer's size, and a file with its end."""
    manifest = json.loads((bundle / "manifest.json").read_text())
    (launch,) = (it["launch"] for it in reachable(manifest["program"], shapes) if "launch" in it)
    for requirement in manifest["requirements"]:
        assert evaluate(requirement["holds"], shapes) >= 0, requirement
    kernel, groups = manifest["kernels"][launch["kernel"]], evaluate(launch["grid"][0], shapes)
    ends = [files[json.dumps(operand["buffer"])] for operand in launch["operands"]]
    values = [evaluate(size, shapes) for size in kernel["parameters"]]
    assert all(-(2**31) <= value < 2**31 for value in [*values, groups])
    run = run_ptx if manifest["target"] == "ptx" else run_source
    run(bundle, manifest, kernel, groups, ends, values)


def run_ptx(
    bundle: Path,
    _: Json,
    kernel: Json,
    groups: int,
    ends: list[tuple[int, Path]],
    values: list[int],
) -> None:
    if not RUN_PTX.exists():
        skip_as_missing("run_ptx (cargo build --release -p tosac-sim --examples)")
    ptx = (bundle / kernel["file"]).read_text()
    assemble(require_tool("ptxas"), ptx, "sm_80")
    moved = re.sub(r"(%r\d+), %ctaid\.x;", rf"\g<0> add.s32 \1, \1, {groups - GROUPS};", ptx)
    (bundle / "moved.ptx").write_text(moved)
    words = [kernel["name"], f"{GROUPS},1,1", f"{kernel['workgroup_size'][0]},1,1"]
    words += [str(kernel["shared_bytes"]), *(f"end:{size}:{path}" for size, path in ends)]
    for number, value in enumerate(values):
        np.int32(value).tofile(bundle / f"value{number}")
        words.append(f"value:value{number}")
    done = subprocess.run([RUN_PTX, "moved.ptx", *words], cwd=bundle, capture_output=True)
    assert done.returncode == 0, done.stderr


def run_source(
    bundle: Path,
    manifest: Json,
    kernel: Json,
    groups: int,
    ends: list[tuple[int, Path]],
    values: list[int],
) -> None:
    is_metal = manifest["target"] == "metal"
    arguments = [f"sim::arguments[{number}]" for number in range(len(ends))]
    if values:
        arguments.append("sim::Argument{values}" if is_metal else "sim::Block{values}")
    if is_metal:
        arguments += ["shared_memory"] * (kernel["shared_bytes"] > 0)
        arguments += ["sim::group", "sim::thread_number"]
    listed = ", ".join(f'{{{size}, "{path}"}}' for size, path in ends)
    (bundle / "main.cpp").write_text(f"""#include "{HOST / "ends.h"}"
{'#include "cuda_device.h"' * (manifest["target"] == "cuda")}
#include "{kernel["file"]}"
int values[] = {{{", ".join(map(str, [*values, 0]))}}};
int main() {{
  run_last({groups - GROUPS}, {groups}, {kernel["workgroup_size"][0]}, {kernel["shared_bytes"]},
           {{{listed}}}, [] {{ {kernel["name"]}({", ".join(arguments)}); }});
}}
""")
    lanes = 64 if manifest["arch"].startswith("gfx9") else 32
    flags = ["-w", "-U_FORTIFY_SOURCE", "-fsanitize=undefined", "-fno-sanitize-recover=all"]
    done = subprocess.run([build(bundle / "main", lanes, *flags, bundle / "main.cpp")])
    assert done.returncode == 0


def check_ends(
    folder: Path,
    text: str,
    flags: list[str],
    rows: int,
    inputs: list[tuple[Array, int | None]],
    expected: tuple[Array, int],
) -> None:
    """Each array is the end of a tensor that has `rows` along an axis, or with no axis whole."""
    tosac("compile", write_program(folder, text, [])[0], "-o", folder / "bundle", *flags)
    unwritten = np.full_like(expected[0], 77)
    names = [*({"input": number} for number in range(len(inputs))), {"output": 0}]
    files, shapes = {}, []
    for name, (array, axis) in zip(names, [*inputs, (unwritten, expected[1])], strict=True):
        shapes.append([rows if it == axis else size for it, size in enumerate(array.shape)])
        array.tofile(path := folder / f"end{len(files)}")
        files[json.dumps(name)] = (int(np.prod(shapes[-1])) * array.itemsize, path)
    assert max(map(np.prod, shapes)) > 2**31
    run_last_groups(folder / "bundle", shapes, files)
    got, want = np.fromfile(path, unwritten.dtype), expected[0].ravel()
    is_written = got != 77
    # The first workgroup takes what is left of a last vector.
    assert is_written[-16:].any() and is_written.sum() >= GROUPS
    np.testing.assert_allclose(got[is_written], want[is_written], rtol=1e-4, atol=1e-5)


def broadcast(p: DynamicProgram) -> Value:
    return p.elementwise("add", p.argument("n", 1021), p.argument(1, 1021))


def with_dynamic_rows(p: DynamicProgram) -> Value:
    x = p.argument("n", "columns")
    return p.mul(x, p.reverse(x, 1))


def padded_transpose(p: DynamicProgram) -> Value:
    return p.pad(p.transpose(p.argument("n", 40, 25), 0, 2, 1), [0, 0, 0, 0, 1, 0], 5.0)


def attention(p: DynamicProgram) -> Value:
    x = p.argument("n", 32, 32)
    return p.attention(x, x, x)


PROGRAMS: dict[str, Callable[[DynamicProgram], Value]] = {
    "broadcast": broadcast,
    "dynamic rows": with_dynamic_rows,
    "transpose": lambda p: p.transpose(p.argument("n", 40, 25), 0, 2, 1),
    "padded transpose": padded_transpose,
    "sum": lambda p: p.reduce("sum", p.argument("n", 1000), 1),
    "softmax": lambda p: p.softmax(p.argument("n", 1000)),
    "matmul": lambda p: p.matmul(p.argument("n", 40, 25), p.argument("n", 25, 12)),
    "convolution": lambda p: p.convolve(p.argument("n", 8, 8, 16), (16, 4)),
    "attention": attention,
}
# With 1000 elements in each, the last ones are past 2^31.
ROWS = 2_200_003
LAST_ROWS = 64


@pytest.mark.on_source(2, 54, targets=(CUDA, GFX942, METAL), and_ptx=True)
@pytest.mark.parametrize("is_fixed", [True, False])
@pytest.mark.parametrize("name", PROGRAMS)
def test_the_last_rows_are_right(name: str, is_fixed: bool, tmp_path: Path) -> None:
    result = PROGRAMS[name](p := DynamicProgram())
    inputs = p.inputs({"n": LAST_ROWS, "columns": 1021})
    flags = fixing(p.shapes({"n": ROWS, "columns": 1021})) if is_fixed else ["--large-tensors"]
    axes = [0 if shape[0] == "n" else None for shape in p.arguments.values()]
    expected = p.expected(inputs, result)[0], 0
    check_ends(tmp_path, p.text(result), flags, ROWS, [*zip(inputs, axes, strict=True)], expected)


@pytest.mark.on_source(0, 3, targets=(CUDA, GFX942, METAL), and_ptx=True)
def test_one_axis_past_32_bits(tmp_path: Path) -> None:
    count = 2**32 + 2**20 + 48
    text = workloads.function(
        {"x": (ty := f"tensor<{count}xi8>")}, ty, f"%result = tosa.bitwise_not %x : ({ty}) -> {ty}"
    )
    x = np.random.default_rng(0).integers(0, 100, 2**14, np.int8)
    check_ends(tmp_path, text, [], count, [(x, 0)], (~x, 0))


@pytest.mark.on_source(0, 3, targets=(CUDA, GFX942, METAL), and_ptx=True)
def test_a_matmul_on_tensor_cores(tmp_path: Path) -> None:
    rows, rng = 2**23 + 2**13 + 5, np.random.default_rng(0)
    a, b = (rng.integers(-1, 2, it).astype(np.float16) for it in [(1, 1024, 256), (1, 256, 64)])
    text = workloads.matmul(rows, 64, 256, "f16")
    product = a @ b
    check_ends(tmp_path, text, [], rows, [(a, 1), (b, None)], (product, 1))


@pytest.mark.skipif(not is_full_run(), reason="takes 9 GiB of memory")
def test_a_whole_call_gathers_from_a_table_of_more_than_4_gib(tmp_path: Path) -> None:
    shape, rows = (1, 2**22 + 99, 1024), np.int32([[2**22 + 98, 0, 2**21 + 1]])
    table = np.lib.format.open_memmap(tmp_path / "table.npy", "w+", np.int8, shape)
    table[0, rows[0]] = wanted = np.random.default_rng(0).integers(1, 100, (3, 1024))
    table.flush()
    types = [workloads.tensor(*it) for it in [(shape, "i8"), ((1, 3), "i32"), ((1, 3, 1024), "i8")]]
    body = f"%result = tosa.gather %table, %rows : ({types[0]}, {types[1]}) -> {types[2]}"
    text = workloads.function({"table": types[0], "rows": types[1]}, types[2], body)
    model, (indices,) = write_program(tmp_path, text, [rows])
    (got,) = run_files(model, [tmp_path / "table.npy", indices], "--device", "sim")
    np.testing.assert_array_equal(got[0], wanted)


@pytest.mark.parametrize(
    ("flags", "status", "words"),
    [
        (["--target=spirv", f"--dim=0:0={ROWS}"], 1, r"model.mlir:\d+.* vulkan1.2 cannot index"),
        (["--target=wgsl", "--large-tensors"], 2, "need the target ptx, cuda, hip or metal"),
        (["--target=metal", f"--dim=0:0={ROWS * 8}"], 1, r"model.mlir:\d+.* does not fit 32 bits"),
    ],
)
def test_a_target_that_cannot_reach_so_far_says_so(
    flags: list[str], status: int, words: str, tmp_path: Path
) -> None:
    result = broadcast(p := DynamicProgram())
    with pytest.raises(TosacError, match=words) as refusal:
        tosac("compile", write_program(tmp_path, p.text(result), [])[0], *flags)
    assert refusal.value.status == status
