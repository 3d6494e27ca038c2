"""The wheel's build back end, with stand-ins for cargo and maturin."""

import importlib.util
import json
import shutil
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from tosac_tools.python_package import PROJECT


@pytest.fixture
def backend(tmp_path, monkeypatch):
    maturin = SimpleNamespace(
        get_requires_for_build_wheel=lambda _: [shutil.which("cargo")],
        prepare_metadata_for_build_wheel=lambda *_: shutil.which("cargo"),
    )
    monkeypatch.setitem(sys.modules, "maturin", maturin)
    for name in ("PATH", "HOME"):
        monkeypatch.setenv(name, str(tmp_path))
    monkeypatch.delenv("CARGO_HOME", raising=False)
    spec = importlib.util.spec_from_file_location("backend", PROJECT / "backend/tosac_build.py")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def install_cargo(folder, *lines):
    folder.mkdir(parents=True, exist_ok=True)
    cargo = folder / "cargo"
    cargo.write_text("#!/bin/sh\n" + "".join(f"echo '{line}'\n" for line in lines))
    cargo.chmod(0o755)
    return str(cargo)


def test_a_rust_that_was_just_installed_is_found(backend, tmp_path, monkeypatch):
    usual = install_cargo(tmp_path / ".cargo/bin")
    assert backend.get_requires_for_build_wheel() == [usual]
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("CARGO_HOME", str(tmp_path / "moved"))
    moved = install_cargo(tmp_path / "moved/bin")
    assert backend.prepare_metadata_for_build_wheel("folder") == moved


@pytest.mark.parametrize(("version", "is_used"), [("1.63.0", False), ("1.999.0", True)])
def test_the_rust_on_the_path_is_used_unless_it_is_too_old(backend, tmp_path, version, is_used):
    on_path = install_cargo(tmp_path, f"cargo {version}")
    rustups = install_cargo(tmp_path / ".cargo/bin")
    assert backend.get_requires_for_build_wheel() == [on_path if is_used else rustups]


def test_a_missing_rust_names_the_setup(backend):
    with pytest.raises(SystemExit, match="scripts/setup"):
        backend.build_wheel("folder")


def test_the_program_is_the_one_that_cargo_names(backend, tmp_path):
    messages = [
        {"reason": "compiler-artifact", "executable": None},
        {"reason": "compiler-artifact", "executable": "/elsewhere/tosac"},
        {"reason": "build-finished", "success": True},
    ]
    install_cargo(tmp_path, "a macro speaks", *map(json.dumps, messages))
    assert backend.build_program() == Path("/elsewhere/tosac")
