"""The compile cache, through the command line."""

import os
import subprocess
import time
from pathlib import Path

import pytest

from test_cli import ADD, TOSAC, folder, tosac  # noqa: F401
from tosac_tools import ROOT

NARROWED = (ROOT / "tests/programs/variance_in_f64.mlir").read_text()


def is_cached(line):
    return "read the cache" in tosac(f"{line} --cache-dir cache --timing").stderr


def entries():
    return sorted(Path("cache").glob("*.tosac-entry"))


def test_a_second_compile_is_read_and_gives_the_same():
    assert not is_cached("add.mlir -o cold")
    assert is_cached("add.mlir -o warm")
    assert is_cached("run add.mlir --input x.npy --expect y.npy")
    for file in Path("cold").iterdir():
        assert file.read_bytes() == Path("warm", file.name).read_bytes()


def test_the_key_has_the_text_and_every_option():
    Path("other.mlir").write_text(ADD.replace("0x00000000", "0x01000000"))
    lines = ["other.mlir", "add.mlir"]
    flags = ["--arch sm_90", "--target cuda", "--precision tf32", "--no-fusion", "--keep-f64"]
    lines += [f"add.mlir {flag}" for flag in flags]
    assert [line for line in lines if is_cached(line)] == []
    assert len(entries()) == len(lines)


def test_notes_are_kept_and_name_the_file_of_this_compile():
    for name in ("first.mlir", "second.mlir"):
        Path(name).write_text(NARROWED)
    cold = tosac("first.mlir --cache-dir cache").stderr
    assert "first.mlir" in cold and "f64" in cold
    assert tosac("second.mlir --cache-dir cache").stderr == cold.replace("first", "second")
    assert len(entries()) == 1


def test_a_damaged_entry_is_built_again():
    is_cached("add.mlir --arch sm_90")
    (foreign,) = entries()
    is_cached("add.mlir")
    (entry,) = set(entries()) - {foreign}
    whole = entry.read_bytes()
    flips = [0, 66, len(whole) // 2, len(whole) - 100, len(whole) - 1]
    damaged = [whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :] for at in flips]
    for contents in [b"", whole[:-1], foreign.read_bytes(), *damaged]:
        entry.write_bytes(contents)
        assert not is_cached("run add.mlir --input x.npy --expect y.npy")
        assert entry.read_bytes() == whole


def test_the_least_recently_used_go_first(monkeypatch):
    monkeypatch.setenv("TOSAC_CACHE_MIB", "1")
    is_cached("add.mlir")
    (used,) = entries()
    os.utime(used, (1, 1))
    files = {name: Path("cache", name) for name in ["a.tosac-entry", "b.tosac-entry", "mine.txt"]}
    for age, file in enumerate(files.values()):
        file.write_bytes(bytes(600_000))
        os.utime(file, (0, time.time() - 1000 - age))
    assert is_cached("add.mlir")
    is_cached("add.mlir --arch sm_90")
    assert used.exists()
    assert [name for name, file in files.items() if file.exists()] == ["a.tosac-entry", "mine.txt"]


def test_processes_share_a_folder():
    line = "run add.mlir --device sim --input x.npy --expect y.npy --cache-dir cache"
    processes = [subprocess.Popen([TOSAC, *line.split()]) for _ in range(6)]
    assert [process.wait() for process in processes] == [0] * 6
    assert list(Path("cache").iterdir()) == entries() and len(entries()) == 1


@pytest.mark.parametrize(("flags", "limit"), [("--cache-dir x.npy/c", ""), ("--cache", "0")])
def test_what_cannot_be_kept_costs_only_a_note(flags, limit, monkeypatch):
    monkeypatch.setenv("TOSAC_CACHE_DIR", "cache")
    monkeypatch.setenv("TOSAC_CACHE_MIB", limit)
    done = tosac(f"add.mlir {flags}")
    assert ".entry" in done.stdout and "not kept in the cache" in done.stderr
    assert entries() == []
