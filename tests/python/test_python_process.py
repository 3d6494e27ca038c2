"""The package among threads, signals and forks, and over a long life."""

import multiprocessing
import os
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import tosac
from small_programs import LOOP, RUNNING_SUM, SUBTRACT, run_python
from tosac_tools import ROOT
from tosac_tools.tools import is_full_run

MLP = ROOT / "examples/mlp.mlir"
X = np.arange(4, dtype=np.float32)
FORK = multiprocessing.get_context("fork")


def test_eight_threads_give_the_results_of_one():
    calls = 1000 if is_full_run() else 40
    inputs = np.random.default_rng(0).normal(size=(8, calls, 1, 2, 4)).astype(np.float32)
    shared = tosac.compile(MLP, device="sim")

    def work(batch):
        own = tosac.compile(MLP, device="sim", cache=False)
        return [(shared(x)[0].tobytes(), own(x)[0].tobytes()) for x in batch]

    with ThreadPoolExecutor(8) as pool:
        got = list(pool.map(work, inputs))
    assert got == [[(shared(x)[0].tobytes(),) * 2 for x in batch] for batch in inputs]


def test_threads_lose_no_update_of_a_variable():
    program = tosac.compile(RUNNING_SUM, device="sim")
    with ThreadPoolExecutor(8) as pool:
        sums = pool.map(lambda _: int(program(np.ones(1, np.int32))[0][0]), range(200))
        assert sorted(sums) == list(range(1, 201))


def test_ctrl_c_ends_a_call_and_the_program_stays_usable():
    """The timer's thread can send the signal only because the call has released the GIL."""
    script = """
        import os, signal, sys, threading, numpy, tosac
        signal.signal(signal.SIGINT, signal.default_int_handler)
        program, x = tosac.compile(sys.argv[1], device="sim"), numpy.ones(4, "float32")
        for _ in range(2):
            threading.Timer(0.1, os.kill, (os.getpid(), signal.SIGINT)).start()
            try:
                program(numpy.int64(-1), x)
            except KeyboardInterrupt:
                print(program(numpy.int64(3), x)[0][0])
    """
    assert run_python(script, LOOP).split() == ["8.0", "8.0"]


def test_ctrl_c_kills_the_compiler(tmp_path):
    compiler = tmp_path / "tosac"
    compiler.write_text(
        f"#!/bin/sh\necho $$ >{tmp_path}/pid\nsleep 0.1\nkill -INT $PPID\nexec sleep 600\n"
    )
    compiler.chmod(0o755)
    script = """
        import signal, sys, tosac
        signal.signal(signal.SIGINT, signal.default_int_handler)
        tosac._child.PROGRAM = sys.argv[1]
        try:
            tosac.compile(sys.argv[2])
        except KeyboardInterrupt:
            print("interrupted")
    """
    assert run_python(script, compiler, MLP) == "interrupted\n"
    with pytest.raises(ProcessLookupError):
        os.kill(int((tmp_path / "pid").read_text()), 0)


def test_a_signal_whose_handler_returns_does_not_stop_a_call():
    program, handled = tosac.compile(LOOP, device="sim"), []
    before = signal.signal(signal.SIGALRM, lambda *_: handled.append(time.monotonic()))
    signal.setitimer(signal.ITIMER_REAL, 0.005, 0.005)
    try:
        (result,) = program(np.int64(30_000), X)
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, before)
    assert handled and result.tolist() == [0, np.inf, np.inf, np.inf]


def in_a_fork(work):
    ours, theirs = FORK.Pipe()
    child = FORK.Process(target=lambda: theirs.send(work()), daemon=True)
    child.start()
    assert ours.poll(60), "the fork hangs or has failed"
    child.join()
    return ours.recv()


@pytest.mark.filterwarnings("ignore:.*multi-threaded.*fork")
def test_a_fork_keeps_variables_and_can_compile():
    program, one = tosac.compile(RUNNING_SUM, device="sim"), np.ones(1, np.int32)
    program(one)
    assert in_a_fork(lambda: program(one)[0].tolist()) == [2]
    assert in_a_fork(lambda: tosac.compile(RUNNING_SUM, device="sim")(one)[0].tolist()) == [1]
    assert program(one)[0].tolist() == [2]


def test_a_fork_can_call_a_program_that_another_thread_was_in():
    script = """
        import os, sys, threading, time, numpy, tosac
        program, x = tosac.compile(sys.argv[1], device="sim"), numpy.ones(4, "float32")
        program(numpy.int64(1), x)
        threading.Thread(target=program, args=(numpy.int64(-1), x), daemon=True).start()
        time.sleep(0.1)
        if child := os.fork():
            sys.exit(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
        print(program(numpy.int64(2), x)[0][0])
    """
    assert run_python(script, LOOP) == "4.0\n"


def test_memory_threads_and_files_stay_flat():
    compiles, calls = (1000, 10_000) if is_full_run() else (25, 1500)
    text = SUBTRACT.replace("?x?", "?x256")
    x = np.ones((2, 256), np.float32)
    program = tosac.compile(text, device="sim")

    def live(compiles, calls):
        for i in range(compiles):
            tosac.compile(text, device="sim", cache=i % 2 == 0)(x, x)
        for i in range(calls):
            program(x[i % 2 :].copy(), x[i % 2 :].copy())
            with pytest.raises(tosac.Error):
                program(x.copy(), x.T)
        pages = int(Path("/proc/self/statm").read_text().split()[1])
        files = len(os.listdir("/proc/self/fd"))
        return pages * os.sysconf("SC_PAGESIZE"), files, threading.active_count()

    (before, *held), (after, *still_held) = live(5, 200), live(compiles, calls)
    # Losing one tensor a call would cost more than twice this.
    assert after - before < 2**20, f"grew by {after - before} bytes"
    assert still_held == held
