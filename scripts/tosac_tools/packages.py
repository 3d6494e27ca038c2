"""Installs the wheel, the crates and the C libraries outside the checkout, and tries each.

The wheel and the C libraries take what `cargo build --release --workspace` has built.
"""

import argparse
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from . import ROOT
from .outside import CheckError, Outside, hiding_llvm
from .tools import tosac_path

PROGRAMS = ROOT / "tests/outside"
X = np.array([[[1, 2, 3, 4], [4, 3, 2, 1]]], np.float32)
# Those of examples/mlp.mlir.
WEIGHTS = [[0.5, -1, 0.25], [1.5, 0.5, -0.75], [-0.5, 1, 1], [0, -0.5, 2]]
BIAS = [0.1, 0.2, -0.3]
# The most that the wheel may take.
WHEEL_MIB = 64
# What a manylinux wheel may leave to the system.
SYSTEM_LIBRARY = re.compile(r"lib(c|m|dl|rt|pthread|z|gcc_s|stdc\+\+)\.so")


def write_onnx(file: Path) -> None:
    graph = """g (float[1,n,4] x) => (float[1,n,3] y) {
        p = MatMul(x, w) s = Add(p, b) r = Relu(s) y = Softmax(r) }"""
    script = f"""import numpy as np, onnx
from tosac_tools.onnx_models import model_of
onnx.save(model_of({graph!r}, w=np.float32({WEIGHTS}), b=np.float32({BIAS})), {str(file)!r})"""
    subprocess.run([ROOT / "scripts/torch-python", "-c", script], check=True)


def probabilities() -> list[float]:
    grown = np.exp(np.maximum(X @ WEIGHTS + BIAS, 0))
    return list((grown / grown.sum(axis=2, keepdims=True)).flat)


def expect_probabilities(printed: str) -> None:
    got = [float(word) for word in re.findall(r"\d+\.\d+(?:e-\d+)?", printed)]
    if len(got) != 6 or not np.allclose(got, probabilities(), rtol=0, atol=1e-5):
        raise CheckError(f"printed {printed!r}, not {probabilities()}")


def try_command(outside: Outside, *command: str | Path) -> None:
    for model in ("mlp.mlir", "mlp.onnx"):
        outside.run(*command, "run", model, "--device=sim", "--input=x.npy", "--output-dir=out")
        expect_probabilities(str(np.load(outside.folder / "out/output0.npy").tolist()))
        shutil.rmtree(outside.folder / "out")


def wheel(outside: Outside) -> None:
    venv, elsewhere = outside.folder / "venv", outside.folder / "elsewhere"
    outside.run(sys.executable, "-m", "venv", venv)
    variables = {
        "TOSAC_WHEEL_PROGRAM": str(tosac_path().resolve()),
        "MATURIN_PEP517_ARGS": shlex.join(["--profile=dev", f"--config={outside.config}"]),
    }
    project = outside.repository / "bindings/python"
    pip = venv / "bin/pip"
    outside.run(pip, "wheel", "--no-deps", "--wheel-dir=dist", project, variables=variables)
    (built,) = outside.folder.glob("dist/tosac-*-abi3-manylinux*.whl")
    print(f"  {built.name}, {built.stat().st_size / 2**20:.0f} MiB", flush=True)
    if built.stat().st_size >= WHEEL_MIB << 20:
        raise CheckError(f"the wheel is not under {WHEEL_MIB} MiB")
    outside.run(pip, "install", built)

    (package,) = venv.glob("lib/*/site-packages/tosac")
    for file in (package / "bin/tosac", package / "_native.abi3.so"):
        for name, path in re.findall(r"(\S+) => (\S+)", outside.run("ldd", file)):
            if not SYSTEM_LIBRARY.match(name) and not path.startswith(str(venv)):
                raise CheckError(f"{file.name} needs {name}, which is not in the wheel")
    bare = [*hiding_llvm(), "env", "-i", f"HOME={outside.folder}", "PATH=/nonexistent"]
    try_command(outside, *bare, venv / "bin/tosac")
    script = venv / "bin/python", shutil.copy(PROGRAMS / "from_wheel.py", outside.folder)
    expect_probabilities(outside.run(*bare, *script))

    outside.run(pip, "uninstall", "--yes", "tosac")
    outside.run(pip, "install", "--no-deps", "--target", elsewhere, built)
    expect_probabilities(outside.run(*bare, f"PYTHONPATH={elsewhere}", *script))


def c(outside: Outside) -> None:
    prefix = outside.folder / "prefix"
    built = {"CARGO_TARGET_DIR": os.environ.get("CARGO_TARGET_DIR", "target")}
    outside.run(ROOT / "scripts/install-c", "--no-build", prefix, variables=built)
    search = {"PKG_CONFIG_PATH": str(prefix / "lib/pkgconfig")}
    flags = outside.run("pkg-config", "--cflags", "--libs", "tosac", variables=search)
    source = shutil.copy(ROOT / "examples/c/classify.c", outside.folder)
    outside.run("cc", source, *shlex.split(flags), "-o", "classify")
    expect_probabilities(outside.run(*hiding_llvm(), "./classify", "mlp.mlir", "sim"))


def try_new_crate(outside: Outside, name: str, dependency: str) -> None:
    crate, with_llvm = outside.folder / name, dependency == "tosac"
    outside.cargo("new", "--vcs=none", crate)
    shutil.copy(PROGRAMS / f"{name}.rs", crate / "src/main.rs")
    # The same versions, so that what the other parts have built serves here too.
    shutil.copy(ROOT / "Cargo.lock", crate)
    outside.cargo("add", "--git", outside.repository.as_uri(), dependency, cwd=crate)
    manifest = f"--manifest-path={crate / 'Cargo.toml'}"
    if not with_llvm and re.search("mlir|melior|tblgen|clang", outside.cargo("tree", manifest)):
        raise CheckError(f"{dependency} depends on LLVM")
    expect_probabilities(outside.cargo("run", manifest, with_llvm=with_llvm))


def runtime(outside: Outside) -> None:
    outside.run(tosac_path().resolve(), "mlp.mlir", "-o", "mlp")
    try_new_crate(outside, "runs", "tosac-runtime")


def install(outside: Outside) -> None:
    url = outside.repository.as_uri()
    outside.cargo("install", "--debug", "--locked", "--root=installed", "--git", url, "tosac")
    try_command(outside, "installed/bin/tosac")


def library(outside: Outside) -> None:
    try_new_crate(outside, "compiles", "tosac")


def package(outside: Outside) -> None:
    outside.cargo("package", "--workspace", "--locked", cwd=outside.repository)


PARTS = {part.__name__: part for part in (wheel, c, runtime, install, library, package)}


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/check-packages", description=__doc__)
    parser.add_argument(
        "--part", action="append", choices=PARTS, help="may be repeated (default: all)"
    )
    parser.add_argument(
        "--target-dir", type=Path, metavar="DIR", help="keeps cargo's builds for another run"
    )
    args = parser.parse_args()
    failed = False
    with tempfile.TemporaryDirectory(prefix="tosac-packages-") as scratch:
        folder = Path(scratch).resolve()
        outside = Outside(folder, (args.target_dir or folder / "target").resolve())
        shutil.copy(ROOT / "examples/mlp.mlir", folder)
        write_onnx(folder / "mlp.onnx")
        np.save(folder / "x.npy", X)
        for name in dict.fromkeys(args.part or PARTS):
            start = time.monotonic()
            try:
                PARTS[name](outside)
                print(f"{name}: passed in {time.monotonic() - start:.0f} s", flush=True)
            except (CheckError, OSError) as error:
                failed = True
                print(f"{name}: FAILED: {error}", flush=True)
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
