"""Files stay whole while other processes write them, and killed writers leave nothing for good."""

import os
import shutil
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest

from test_cli import TOSAC, folder, tosac  # noqa: F401


def model(value, count):
    weights = np.full(count, value, np.float32)
    weights[1] = 0
    ty = f"tensor<{count}xf32>"
    return f"""func.func @main() -> {ty} {{
        %w = arith.constant dense<"0x{weights.tobytes().hex()}"> : {ty}
        return %w : {ty} }}"""


def start(line):
    return subprocess.Popen([TOSAC, *line.split()], stdout=subprocess.PIPE, stderr=subprocess.PIPE)


def stopped_when(line, has_come):
    """Starts the command again until it is caught at that moment."""
    for _ in range(200):
        shutil.rmtree("cache", ignore_errors=True)
        process = start(line)
        while process.poll() is None:
            if has_come(process):
                process.send_signal(signal.SIGSTOP)
                event = os.waitid(os.P_PID, process.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
                if event.si_code == os.CLD_STOPPED and has_come(process):
                    return process
                process.send_signal(signal.SIGCONT)
            time.sleep(0)
        process.communicate()
    raise AssertionError(f"`{line}` was never caught")


def is_compiling(process):
    return len(os.listdir(f"/proc/{process.pid}/task")) > 1


def hidden():
    return sorted(Path().glob("**/.tosac-*"))


def is_writing(_):
    try:
        return any(Path().glob("**/.tosac-*/files"))
    except FileNotFoundError:
        return False


# The longer file is copied to the disk, and the shorter is read into memory.
@pytest.mark.parametrize("count", [1 << 16, 5 << 20])
@pytest.mark.parametrize("change", ["rewritten", "truncated"])
def test_a_compile_and_its_cache_entry_are_of_the_file_as_it_was_read(count, change):
    for name in ("model.mlir", "same.mlir"):
        Path(name).write_text(model(1, count))
    line = "run model.mlir --device sim --cache-dir cache --output-dir first"
    process = stopped_when(line, is_compiling)
    Path("model.mlir").write_text(model(2, count) if change == "rewritten" else "")
    process.send_signal(signal.SIGCONT)
    assert process.communicate() and process.returncode == 0
    again = tosac("run same.mlir --device sim --cache-dir cache --output-dir second --timing")
    assert "read the cache" in again.stderr
    assert [np.load(f"{out}/output0.npy").max() for out in ("first", "second")] == [1, 1]


@pytest.mark.parametrize("has_room", [True, False])
def test_a_file_that_changes_while_it_is_read_is_refused(has_room, monkeypatch):
    monkeypatch.setenv("TMPDIR", "." if has_room else "absent")
    path = Path("model.mlir")
    path.write_text(model(1, 5 << 20))

    def is_reading(process):
        try:
            files = [fd for fd in Path(f"/proc/{process.pid}/fd").iterdir() if int(fd.name) > 2]
            if has_room:
                return any(fd.stat().st_nlink == 0 for fd in files)
            infos = [fd.parents[1] / "fdinfo" / fd.name for fd in files if fd.samefile(path)]
            return any(0 < int(it.read_text().split()[1]) < path.stat().st_size for it in infos)
        except OSError:
            return False

    process = stopped_when("model.mlir -o bundle", is_reading)
    path.write_text(model(2, 5 << 20))
    process.send_signal(signal.SIGCONT)
    assert b"changed while it was read" in process.communicate()[1] and process.returncode == 1


@pytest.mark.parametrize(
    "line",
    [
        "model.mlir -o bundle",
        "run model.mlir --device sim --output-dir out",
        "model.mlir --cache-dir cache",
    ],
)
@pytest.mark.parametrize("is_killed", [False, True])
def test_a_write_clears_what_a_killed_one_left_and_spares_a_live_one(line, is_killed, monkeypatch):
    # Nothing is kept, so each compile writes.
    monkeypatch.setenv("TOSAC_CACHE_MIB", "1")
    Path("model.mlir").write_text(model(1, 1 << 19))
    process = stopped_when(line, is_writing)
    try:
        (left,) = hidden()
        os.utime(left, (0, 0))
        if is_killed:
            process.kill()
            process.wait()
        tosac(line)
        assert hidden() == ([] if is_killed else [left])
    finally:
        process.send_signal(signal.SIGCONT)
    errors = process.communicate()[1]
    assert is_killed or process.returncode == 0, errors
    assert hidden() == []
