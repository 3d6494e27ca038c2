"""The C interface, as scripts/install-c installs it."""

import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

from tosac_tools import ROOT
from tosac_tools.program import tosac
from tosac_tools.testing import require_tool, skip_as_missing
from tosac_tools.tools import find_tool

MODEL = ROOT / "examples/mlp.mlir"
HEADER = ROOT / "bindings/c/include/tosac.h"
CHECKS = ROOT / "tests/c/checks.c"
STRICT = ["-Wall", "-Wextra", "-Wpedantic", "-Werror"]
SANITIZERS = ["-g", "-fsanitize=address,undefined", "-fno-sanitize-recover=all"]


def run(*command, status=0, cwd=None, **variables):
    environment = os.environ | {name: str(value) for name, value in variables.items()}
    done = subprocess.run(
        command, cwd=cwd, env=environment, capture_output=True, text=True, timeout=120
    )
    assert done.returncode == status, done.stdout + done.stderr
    return done


def clang():
    return find_tool("clang-22") or require_tool("clang")


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("c") / "a prefix"
    run(ROOT / "scripts/install-c", "--no-build", folder)
    yield folder
    shutil.rmtree(folder)


def build(prefix, package, source, program, *flags):
    asked = [require_tool("pkg-config"), "--cflags", "--libs", package]
    found = shlex.split(run(*asked, PKG_CONFIG_PATH=prefix / "lib/pkgconfig").stdout)
    run(clang(), "-std=c99", *STRICT, *flags, source, *found, "-o", program)
    return program


@pytest.fixture(scope="module")
def example(prefix):
    return build(prefix, "tosac", ROOT / "examples/c/classify.c", prefix / "classify")


@pytest.fixture(scope="module")
def checks(prefix):
    return build(prefix, "tosac", CHECKS, prefix / "checks", "-pthread", *SANITIZERS)


def assert_classified(text):
    x = np.array([[1, 2, 3, 4], [4, 3, 2, 1]])
    weights = np.array([[0.5, -1, 0.25], [1.5, 0.5, -0.75], [-0.5, 1, 1], [0, -0.5, 2]])
    scores = np.exp(np.maximum(x @ weights + [0.1, 0.2, -0.3], 0))
    wanted = scores / scores.sum(axis=1, keepdims=True)
    np.testing.assert_allclose(np.loadtxt(text.splitlines()), wanted, atol=1e-5)


def test_the_example_is_clean_under_the_sanitizers(prefix, tmp_path):
    source = ROOT / "examples/c/classify.c"
    program = build(prefix, "tosac", source, tmp_path / "classify", *SANITIZERS)
    assert_classified(run(program, MODEL, "sim", ASAN_OPTIONS="detect_leaks=1").stdout)
    said = run(program, source, "sim", status=1, ASAN_OPTIONS="detect_leaks=1").stderr
    assert "classify.c:" in said and "Sanitizer" not in said


@pytest.mark.parametrize("name", re.findall(r"^  CHECK\((\w+)\);", CHECKS.read_text(), re.M))
def test_check(name, checks, tmp_path):
    done = run(checks, name, cwd=tmp_path, ASAN_OPTIONS="detect_leaks=1")
    assert done.stdout + done.stderr == ""
    assert len(list(tmp_path.glob("cache/*"))) == (name == "cache")


@pytest.mark.parametrize("name", ["tosac", "tosac-runtime"])
def test_a_library_exports_its_part_of_the_header_and_nothing_else(name, prefix):
    library, text = prefix / f"lib/lib{name}.so", HEADER.read_text()
    if name == "tosac-runtime":
        text = text[: text.index("---- The compiler")]
    listed = run(require_tool("nm"), "--dynamic", "--defined-only", library).stdout
    exported = {line.split()[-1] for line in listed.splitlines()}
    assert exported == set(re.findall(r"\b(tosac_\w+)\(", text))
    assert not re.search("llvm|mlir", run("nm", "--dynamic", library).stdout, re.IGNORECASE)
    dynamic = run(require_tool("readelf"), "--dynamic", library).stdout
    assert f"soname: [lib{name}.so.0]" in dynamic
    assert not re.search("LLVM|MLIR", dynamic)


@pytest.mark.parametrize("order", [1, -1])
def test_it_shares_a_process_with_another_llvm(order, prefix, example):
    llc = find_tool("llc-22") or require_tool("llc")
    other = re.search(r"=> (\S*libLLVM\S*)", run("ldd", llc).stdout)
    if not other:
        skip_as_missing("LLVM's shared library is not installed")
    both = {
        "LD_PRELOAD": " ".join([other[1], "libtosac.so.0"][::order]),
        "LD_LIBRARY_PATH": prefix / "lib",
    }
    assert_classified(run(example, MODEL, "sim", **both).stdout)
    done = run(llc, "-mtriple=nvptx64", os.devnull, "-o", "-", **both)
    assert ".address_size 64" in done.stdout and not done.stderr


def test_the_example_compiles_for_the_device_that_it_is_given(example):
    if "vulkan  0" not in tosac("devices"):
        skip_as_missing("no Vulkan device is installed")
    done = run(example, MODEL, "vulkan")
    assert "(vulkan1." in done.stderr
    assert_classified(done.stdout)


@pytest.mark.parametrize("language", [["c", "-std=c99"], ["c++", "-std=c++11"]])
@pytest.mark.parametrize("headers", ["tosac", "tosac dlpack/dlpack", "dlpack/dlpack tosac"])
def test_the_header_stands_alone_or_beside_dlpacks(language, headers, tmp_path):
    if "dlpack" in headers and not Path("/usr/include/dlpack/dlpack.h").exists():
        skip_as_missing("libdlpack-dev is not installed")
    source = tmp_path / "source"
    source.write_text(
        "".join(f"#include <{name}.h>\n" for name in headers.split())
        + "typedef char fits[sizeof(DLTensor) == 48 && offsetof(DLTensor, dtype) == 20 ? 1 : -1];\n"
        + ("DLManagedTensor whole;\n" if "dlpack" in headers else "")
    )
    # Without the system's headers, DLPack's is not found.
    alone = [] if "dlpack" in headers else ["-ffreestanding", "-nostdlibinc"]
    run(clang(), "-x", *language, *STRICT, *alone, "-I", HEADER.parent, "-fsyntax-only", source)


def test_the_manuals_examples(prefix, tmp_path):
    blocks = re.findall(r"```c\n(.*?)```\s*(?:```text\n(.*?)```)?", manual(), re.DOTALL)
    assert len(blocks) == 3
    tosac("compile", MODEL, "-o", tmp_path / "mlp")
    for code, printed in blocks:
        (tmp_path / "main.c").write_text(code)
        package = "tosac" if "tosac_compile" in code else "tosac-runtime"
        kind = SANITIZERS if printed else ["-shared", "-fPIC", "-Wl,--no-undefined"]
        program = build(prefix, package, tmp_path / "main.c", tmp_path / "main", *kind)
        if printed:
            assert run(program, cwd=tmp_path).stdout == printed


def manual():
    return "".join((ROOT / "docs" / page).read_text() for page in ("c.md", "runtime.md"))


def test_the_runtime_installs_alone(tmp_path):
    run(ROOT / "scripts/install-c", "--no-build", "--runtime-only", "/usr", DESTDIR=tmp_path)
    names = {path.name for path in tmp_path.glob("usr/**/*tosac*")}
    assert {"tosac.h", "tosac-runtime.pc", "libtosac-runtime.so.0"} <= names
    assert not {"tosac.pc", "libtosac.so"} & names
    assert "rpath" not in (tmp_path / "usr/lib/pkgconfig/tosac-runtime.pc").read_text()
