"""SPIR-V that another compiler made, for the tests of `inspect` and `disasm`."""

import json
import struct
import subprocess
from pathlib import Path

from tosac_tools.program import TosacError, tosac
from tosac_tools.testing import allow_edits, require_tool

SHADERS = Path(__file__).parent.parent / "shaders"
NAMES = ("kernel", "resources", "specialized")

# Shaped as kernel.comp is: a tensor and a weight in, one out, and one size.
ROW = "tensor<1x64xf32>"
PROGRAM = f"""func.func @main(%x: tensor<?x64xf32>) -> tensor<?x64xf32> {{
  %w = "tosa.const"() <{{values = dense<[{[float(n) for n in range(64)]}]> : {ROW}}}> : () -> {ROW}
  %y = tosa.add %x, %w : (tensor<?x64xf32>, {ROW}) -> tensor<?x64xf32>
  return %y : tensor<?x64xf32>
}}
"""


def glslang(name: str, folder: Path, *flags: str, vulkan: str = "1.2") -> Path:
    """Compiles one of tests/shaders."""
    path = folder / f"{name}.spv"
    command = [require_tool("glslangValidator"), "--target-env", f"vulkan{vulkan}", *flags]
    subprocess.run([*command, SHADERS / f"{name}.comp", "-o", path], check=True)
    return path


def assemble(text: str, path: Path) -> Path:
    command = [require_tool("spirv-as"), "--target-env", "vulkan1.2", "-o", path, "-"]
    subprocess.run(command, input=text, text=True, check=True)
    return path


def disassemble(path: Path) -> str:
    return subprocess.check_output([require_tool("spirv-dis"), path], text=True)


def words_of(path: Path) -> list[int]:
    return [word for (word,) in struct.iter_unpack("<I", path.read_bytes())]


def bytes_of(words: list[int], order: str = "<") -> bytes:
    return struct.pack(f"{order}{len(words)}I", *words)


def compile_bundle(folder: Path, target: str = "ptx") -> Path:
    (folder / "add.mlir").write_text(PROGRAM)
    tosac("compile", folder / "add.mlir", "--target", target, "-o", folder / "bundle")
    return allow_edits(folder / "bundle")


def spirv_bundle(folder: Path) -> Path:
    """A bundle around kernel.comp, so that neither side of it comes from our SPIR-V writer."""
    bundle = compile_bundle(folder)
    (bundle / "kernels.ptx").unlink()
    path = glslang("kernel", bundle)
    # GLSL cannot name the constant of the workgroup's size.
    text = disassemble(path)
    threads = next(line.split()[1] for line in text.splitlines() if line.endswith("SpecId 0"))
    assemble(text.replace("OpName", f'OpName {threads} "threads"\nOpName', 1), path)

    manifest = json.loads((bundle / "manifest.json").read_text())
    manifest.update(target="spirv", arch="vulkan1.2", code_files=[path.name])
    (kernel,) = manifest["kernels"]
    kernel.update(file=path.name, workgroup_size=[64, 1, 1], shared_bytes=64)
    kernel["parameters"] = ["arg0[0]"]
    kernel["shader"] = {
        "entry_point": "main",
        "slots": [
            {"name": "x", "binding": 0, "is_writable": False},
            {"name": "table", "binding": None, "is_writable": False},
            {"name": "y", "binding": 2, "is_writable": True},
        ],
        "parameter_block": {"name": "parameters", "binding": 3, "is_writable": False},
        "constants": [
            {"id": id, "name": name, "element": "i32", "default": default, "meaning": meaning}
            for id, name, default, meaning in [
                (0, "threads", 64, "workgroup_size"),
                (1, "arg0_dim1", 5, {"size": "arg0[0]"}),
            ]
        ],
        "subgroup_size": None,
        "addressed_file": None,
    }
    (bundle / "manifest.json").write_text(json.dumps(manifest))
    return bundle


def refusal(*words: str | Path, status: int = 1) -> str:
    """What tosac says when it refuses the command."""
    try:
        tosac(*words, timeout=60)
    except TosacError as error:
        assert error.status == status, error
        return error.message
    raise AssertionError(f"tosac did not refuse {words}")
