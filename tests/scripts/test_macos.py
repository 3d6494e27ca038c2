"""The scripts that a Mac's owner runs, with stand-ins for uname, Homebrew and the build.

They get only the programs in PORTABLE, without those flags of GNU's that macOS refuses.
"""

import json
import os
import shlex
import shutil
import subprocess
import sys
import tomllib

import pytest

from tosac_tools import ROOT
from tosac_tools.testing import require_tool
from tosac_tools.tools import llvm_tool, tosac_path

PORTABLE = ("bash", "cat", "chmod", "cp", "cut", "dirname", "ln", "mkdir", "rm", "sed", "sort")
REFUSED = {"install": '*" -D "* | *" /dev/stdin "*', "paste": '*" -sd . "'}
LIBRARIES = {"c": "tosac-runtime", "c-compiler": "tosac"}


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, timeout=300, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def script(file, body):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(f"#!/bin/sh\n{body}\n")
    file.chmod(0o755)


@pytest.fixture
def mac(tmp_path):
    """Its environment."""
    folder = tmp_path / "bin"
    script(folder / "uname", "echo Darwin")
    for name in PORTABLE:
        (folder / name).symlink_to(shutil.which(name))
    for name, pattern in REFUSED.items():
        refusal = f'case " $* " in {pattern}) echo "usage: {name}" >&2; exit 64; esac'
        script(folder / name, f'{refusal}\nexec {shutil.which(name)} "$@"')
    return {"PATH": str(folder), "HOME": str(tmp_path)}


def link_for_macos(*words):
    lld = f"--ld-path={llvm_tool('ld64.lld')}"
    target = ["--target=arm64-apple-macos14", "-nostdlib", "-fuse-ld=lld", lld]
    run(llvm_tool("clang"), *target, "-Wl,-U,dyld_stub_binder", *words)


def test_a_program_finds_the_installed_dylibs(mac, tmp_path):
    built = tmp_path / "target/release"
    built.mkdir(parents=True)
    (library := tmp_path / "library.c").write_text("void tosac_function(void) {}")
    (main := tmp_path / "main.c").write_text(
        "void tosac_function(void); int main(void) { tosac_function(); }"
    )
    for folder in LIBRARIES:
        run(require_tool("rustc"), ROOT / "bindings" / folder / "build.rs", "-o", built / "build")
        said = run(built / "build", env={"CARGO_CFG_TARGET_OS": "macos"})
        flag = said.partition("cargo::rustc-link-arg=")[2].strip()
        dylib = built / f"libtosac_{folder.replace('-', '_')}.dylib"
        link_for_macos("-dynamiclib", flag, library, "-o", dylib)

    environment = mac | {"CARGO_TARGET_DIR": str(built.parent)}
    # The second replaces the first.
    for path in ("./absent/..//a prefix/", tmp_path / "a prefix"):
        said = run(ROOT / "scripts/install-c", "--no-build", path, cwd=tmp_path, env=environment)
        assert said.startswith(f"Installed in {tmp_path}/a prefix. ")
    lib = tmp_path / "a prefix/lib"
    assert (lib.parent / "include/tosac.h").is_file() and not [*lib.glob("*.so*")]
    for name in LIBRARIES.values():
        asked = [require_tool("pkg-config"), "--libs", name]
        flags = shlex.split(run(*asked, env={"PKG_CONFIG_PATH": lib / "pkgconfig"}))
        link_for_macos(main, *flags, "-o", tmp_path / "main")
        commands = run(llvm_tool("llvm-otool"), "-l", tmp_path / "main")
        assert f"path {lib} (" in commands and f"name @rpath/lib{name}.0.dylib (" in commands
        assert (lib / f"lib{name}.0.dylib").is_file()


def test_another_system_is_refused(mac, tmp_path):
    script(tmp_path / "bin/uname", "echo FreeBSD")
    command = [ROOT / "scripts/install-c", tmp_path / "prefix"]
    done = subprocess.run(command, env=mac, capture_output=True, text=True)
    assert done.returncode == 1 and "Linux and macOS" in done.stderr


# Installing moves a formula out of `bottles`.
BREW = """
echo "$@" >>"$HOME/brew.words"
case "$*" in
  --prefix) echo "$HOME/brew" ;;
  "--prefix "*) echo "$HOME/brew/opt/$2" ;;
  "install "*) cp -R "$HOME/bottles/$2/." "$HOME/brew" ;;
esac
"""
LLVM_CONFIG = 'case $1 in --version) echo 22.1.8 ;; --libdir) echo "${0%/bin/*}/lib" ;; esac'
# Its environments are the one of these tests, which has NumPy.
PYTHON = f"""
case "$1 $2" in
  "-m venv") mkdir -p "$3/bin" && cp "$0" "$3/bin/python" ;;
  "-m pip") echo "$@" >"$HOME/pip.words" ;;
  *) exec {shlex.quote(sys.executable)} "$@" ;;
esac
"""


def test_one_command_goes_from_a_clone_to_the_table(mac, tmp_path):
    clone, bottle = tmp_path / "clone", tmp_path / "bottles/llvm@22/opt/llvm@22"
    shutil.copytree(ROOT / "scripts", clone / "scripts")
    shutil.copytree(ROOT / "tests/cases/edge/erf", clone / "tests/cases/erf")
    for name in ("Cargo.toml", "examples"):
        (clone / name).symlink_to(ROOT / name)
    (clone / ".cargo").mkdir()
    # A Mac has nothing of Debian's.
    with (clone / "scripts/prerequisites.sh").open("a") as file:
        file.write("debian_llvm=/absent\nis_debian_12() { false; }\n")

    script(bottle / "bin/llvm-config", LLVM_CONFIG)
    for name in ("include/mlir-c/IR.h", "lib/libMLIRCAPIIR.a", "lib/libclang.dylib"):
        script(bottle / name, "")
    script(tmp_path / "bottles/python/bin/python3", PYTHON)
    build = (
        f"mkdir -p target/release && ln -sf {shlex.quote(str(tosac_path()))} target/release/tosac"
    )
    cargo = f"case $1 in --version) echo cargo 1.100.0 ;; build) {build} ;; esac"
    # sim's compiler needs this machine's linker.
    compiler = f'PATH={shlex.quote(os.environ["PATH"])} exec {llvm_tool("clang++")} "$@"'
    programs = {"brew": BREW, "cargo": cargo, "python3": "exit 1", "clang++": compiler}
    for name, body in (programs | {"cc": "", "c++": ""}).items():
        script(tmp_path / "bin" / name, body)

    words = ["--gpu-check", "sim", "--target", "metal", "--part", "cases"]
    assert "| cases | 1 | 0 | 0 | 0 |" in run(clone / "scripts/setup", *words, env=mac)
    assert json.loads((clone / "target/gpu-check.json").read_text())["arch"] == "apple7"
    asked = (tmp_path / "brew.words").read_text().splitlines()
    assert [each for each in asked if "install" in each] == ["install llvm@22", "install python"]
    assert "numpy" in (tmp_path / "pip.words").read_text()
    variables = tomllib.loads((clone / ".cargo/local.toml").read_text())["env"]
    assert variables["MLIR_SYS_220_PREFIX"] == f"{tmp_path}/brew/opt/llvm@22"
    assert variables["LIBRARY_PATH"] == f"{tmp_path}/brew/opt/zstd/lib"
