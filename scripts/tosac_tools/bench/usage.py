"""The CPU time and peak memory of a command, as the kernel counts them."""

import statistics
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass

from ..program import Word

# A child's peak memory starts at its parent's, so the parent must be a fresh, small process.
PARENT = """
import os, signal, sys
quiet = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
child = os.posix_spawn(sys.argv[2], sys.argv[2:], os.environ, file_actions=quiet)
signal.signal(signal.SIGALRM, lambda *_: os.kill(child, signal.SIGKILL))
signal.alarm(int(sys.argv[1]))
_, status, usage = os.wait4(child, 0)
print(os.waitstatus_to_exitcode(status), usage.ru_utime + usage.ru_stime, usage.ru_maxrss)
"""
LIMIT_SECONDS = 900
RSS_UNIT = 1 if sys.platform == "darwin" else 1024


class CommandError(Exception):
    """The command failed."""


@dataclass(frozen=True)
class Usage:
    """The time is user and system, of the whole process tree; the peak is its largest process's."""

    cpu_seconds: float
    peak_bytes: int


def first_error(output: str) -> str:
    lines = output.strip().splitlines() or [""]
    line = next((line for line in lines if "error: " in line), lines[-1])
    return line.split("error: ", 1)[-1][:200]


def run_once(command: Sequence[Word], limit_seconds: int) -> Usage:
    done = subprocess.run(
        [sys.executable, "-I", "-S", "-c", PARENT, str(limit_seconds), *command],
        capture_output=True,
        text=True,
        errors="replace",
    )
    if done.returncode:
        raise CommandError(first_error(done.stderr))
    status, seconds, peak = done.stdout.split()
    if int(status) < 0:
        raise CommandError(f"ended by signal {-int(status)} after {float(seconds):.0f} s of CPU")
    if int(status):
        raise CommandError(first_error(done.stderr) or f"exit {status}")
    return Usage(float(seconds), int(peak) * RSS_UNIT)


def usage_of(command: Sequence[Word], runs: int = 1, limit_seconds: int = LIMIT_SECONDS) -> Usage:
    """The median of the runs. Raises CommandError."""
    usages = [run_once(command, limit_seconds) for _ in range(runs)]
    return Usage(
        statistics.median(usage.cpu_seconds for usage in usages),
        statistics.median_low(usage.peak_bytes for usage in usages),
    )
