"""How the command ends on a crash, on Ctrl-C, and with too little memory or disk."""

import resource
import signal
import subprocess
import time
from pathlib import Path

import pytest

from test_cli import ADD, TOSAC, folder, tosac  # noqa: F401


def chain(count):
    """Takes seconds to compile."""
    ty = "tensor<64x64xf32>"
    lines = [f"%x{i + 1} = tosa.tanh %x{i} : ({ty}) -> {ty}\n" for i in range(count)]
    return f"func.func @main(%x0: {ty}) -> {ty} {{\n{''.join(lines)}return %x{count} : {ty}\n}}\n"


def start_compiling(*words, **settings):
    """Returns once the compiler's thread is there."""
    process = subprocess.Popen([TOSAC, *words], stderr=subprocess.PIPE, text=True, **settings)
    threads = Path(f"/proc/{process.pid}/task")
    while len(list(threads.iterdir())) < 2:
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.002)
    return process


def contents(path):
    return {file: file.read_bytes() for file in Path(path).rglob("*") if file.is_file()}


def limited(line, limit, size):
    return subprocess.run(
        [TOSAC, *line.split()],
        preexec_fn=lambda: resource.setrlimit(limit, (size, size)),
        capture_output=True,
        text=True,
    )


@pytest.mark.parametrize("number", [signal.SIGABRT, signal.SIGSEGV])
def test_a_crash_exits_with_70_and_leaves_a_reproducer(number, tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    Path("long.mlir").write_text(chain(3000))
    with open("long.mlir") as text:
        process = start_compiling("-", "--emit", "tosa", "--entry", "it's", stdin=text)
    process.send_signal(number)
    message = process.communicate()[1]
    assert process.returncode == 70 and "in the stage '" in message
    (script,) = tmp_path.glob("tosac-crash-*/reproduce.sh")
    assert str(script) in message
    assert script.with_name("input.mlir").read_text() == chain(3000)
    again = subprocess.run(["sh", script], cwd="/", capture_output=True, text=True)
    assert "input.mlir" in again.stderr and "no function is called @it's" in again.stderr


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_leaves_the_earlier_bundle(number):
    Path("long.mlir").write_text(chain(5000))
    tosac("add.mlir -o bundle")
    before = contents(".")
    process = start_compiling(
        "long.mlir", "-o", "bundle", preexec_fn=lambda: signal.signal(number, signal.SIG_DFL)
    )
    process.send_signal(number)
    assert process.communicate(timeout=5)[1] == "" and process.returncode == -number
    assert contents(".") == before


def test_a_full_disk_leaves_earlier_files():
    tosac("run add.mlir -o bundle --output-dir out --arch sm_90")
    before = contents(".")
    for line in ["add.mlir -o bundle", "run add.mlir --seed 1 --output-dir out"]:
        done = limited(line, resource.RLIMIT_FSIZE, 500)
        assert done.returncode == 1 and "cannot write" in done.stderr
        assert contents(".") == before


def test_too_little_memory_is_no_crash(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    Path("long.mlir").write_text(chain(300))
    tosac("add.mlir -o bundle")
    before, refusals = contents("bundle"), []
    for mebibytes in range(4, 400, 8):
        done = limited("long.mlir -o bundle", resource.RLIMIT_DATA, mebibytes << 20)
        if done.returncode == 0:
            break
        # With less than this the system's loader gives up, before tosac has started.
        if refusals or "over a limit" in done.stderr:
            assert done.returncode == 1 and "over a limit" in done.stderr, done.stderr
            refusals.append(done.stderr)
        assert contents("bundle") == before
    assert any("out of memory in the stage" in message for message in refusals)


def test_one_huge_allocation_in_llvm_is_no_crash():
    """MLIR's folder makes room for every element of this sum."""
    ty = f"tensor<{1 << 30}xf32>"
    Path("sum.mlir").write_text(f"""func.func @main() -> {ty} {{
        %0 = arith.constant sparse<[[0]], [1.0]> : {ty}
        %1 = arith.addf %0, %0 : {ty}
        return %1 : {ty} }}""")
    line = "opt sum.mlir --pass-pipeline builtin.module(canonicalize)"
    done = limited(line, resource.RLIMIT_AS, 4 << 30)
    assert done.returncode == 1
    assert done.stderr == "error: over a limit: out of memory in the stage 'passes'\n"
