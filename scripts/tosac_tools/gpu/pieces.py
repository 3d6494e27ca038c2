"""Runs pieces of work side by side, each in a process of its own, so that none can end the run.

A piece is a fork, which spares it the import of PyTorch. So this process must never open the GPU.
"""

import os
import signal
import sys
import tempfile
import threading
import time
import traceback
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from multiprocessing.connection import Connection, Pipe, wait
from pathlib import Path
from typing import IO, Literal, NoReturn

from ..program import TosacError
from .report import Finding, Outcome, Report

# How long a killed process may keep its place. One that is stuck in the driver may never end.
DYING_SECONDS = 10
POLL_SECONDS = 0.02


class CheckError(Exception):
    """A check found something wrong."""


@dataclass(eq=False)
class Piece:
    part: str
    name: str
    # Each finding is in the report before the next is made.
    work: Callable[[], Iterable[Finding]]
    gpu: Literal["unused", "shared", "alone"] = "shared"
    seconds: float = 45
    # These must pass first. If one does not, its outcome stands for this piece too.
    needs: Sequence["Piece"] = ()
    # These must end first.
    after: Sequence["Piece"] = ()
    # None until it has ended.
    passed: bool | None = field(default=None, init=False)


@dataclass(frozen=True)
class Limits:
    """`deadline` is by `time.monotonic`."""

    deadline: float
    cores: int
    # Processes on the GPU at once.
    sharers: int
    # A factor on each piece's seconds.
    patience: float = 1


def descendants(pid: int) -> list[int]:
    """None on macOS, which has no /proc. Only NVIDIA's tools leave their group."""
    children = defaultdict(list)
    for file in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError, IndexError):
            parent = int(file.read_bytes().rpartition(b")")[2].split()[1])
            children[parent].append(int(file.parent.name))
    found = children[pid]
    for each in found:
        found += children[each]
    return found


def kill(pid: int) -> None:
    # macOS denies a signal to a group that has only zombies.
    with suppress(ProcessLookupError, PermissionError):
        os.kill(pid, signal.SIGKILL)


def kill_tree(leader: int) -> None:
    """Its group, and what has left the group, as a tool's target may."""
    for pid in [*descendants(leader), -leader]:
        kill(pid)


def end_with(coordinator: Connection) -> None:
    """Even a coordinator that is killed leaves nothing on the GPU."""
    with suppress(EOFError, OSError):
        coordinator.recv()
    kill_tree(os.getpid())


def work_in_child(piece: Piece, coordinator: Connection, log: IO[bytes]) -> NoReturn:
    status = 1
    try:
        os.setpgid(0, 0)
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        for stream in (1, 2):
            os.dup2(log.fileno(), stream)
        threading.Thread(target=end_with, args=[coordinator], daemon=True).start()
        try:
            for finding in piece.work():
                coordinator.send(finding)
        except (CheckError, TosacError) as error:
            coordinator.send(Outcome(piece.name, "failed", str(error)))
        except Exception as error:
            why = f"{type(error).__name__}: {error}\n{traceback.format_exc()}"
            coordinator.send(Outcome(piece.name, "failed", why))
        status = 0
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(status)


class Process:
    """A running piece, and all that it starts: they are one process group."""

    def __init__(self, piece: Piece, seconds: float, others: Sequence["Process"]) -> None:
        self.piece, self.seconds, self.start = piece, seconds, time.monotonic()
        self.log = tempfile.TemporaryFile()  # noqa: SIM115
        self.pipe, theirs = Pipe()
        self.is_well, self.is_killed = True, False
        sys.stdout.flush()
        self.pid = os.fork()
        if not self.pid:
            for each in (self, *others):
                each.pipe.close()
            work_in_child(piece, theirs, self.log)
        theirs.close()
        # Both sides do it, since either may come first.
        with suppress(OSError):
            os.setpgid(self.pid, self.pid)

    def kill(self) -> None:
        self.is_killed = True
        kill_tree(self.pid)

    def note(self, finding: Finding, report: Report) -> None:
        if isinstance(finding, Outcome):
            self.is_well &= finding.status == "passed"
            finding = replace(finding, seconds=round(time.monotonic() - self.start, 1))
        report.add(self.piece.part, finding)

    def fail(self, why: str, report: Report) -> None:
        self.log.seek(0)
        last_words = self.log.read()[-1000:].decode(errors="replace").strip()
        detail = f"{why}: {last_words}" if last_words else why
        self.note(Outcome(self.piece.name, "failed", detail), report)

    def has_ended(self, report: Report) -> bool:
        # Not `waitid`, which Python before 3.13 lacks on macOS.
        ending, status = os.waitpid(self.pid, os.WNOHANG)
        if ending:
            # Its number stays its group's while anything is left in that.
            kill(-self.pid)
        with suppress(EOFError, OSError):
            while self.pipe.poll():
                self.note(self.pipe.recv(), report)
        overdue = time.monotonic() - self.start - self.seconds
        if ending:
            status = os.waitstatus_to_exitcode(status)
            if status and not self.is_killed:
                how = signal.strsignal(-status) if status < 0 else None
                self.fail(how or f"exit {status}", report)
        elif overdue > 0 and not self.is_killed:
            self.kill()
            self.fail(f"did not finish in {self.seconds:.0f} s", report)
        if not ending and overdue < DYING_SECONDS:
            return False
        self.piece.passed = self.is_well
        self.pipe.close()
        self.log.close()
        return True


def in_order_of_need(pieces: Iterable[Piece]) -> list[Piece]:
    """Each once, behind what it waits for."""
    found: dict[Piece, None] = {}

    def add(piece: Piece) -> None:
        if piece not in found and piece.passed is None:
            for earlier in (*piece.needs, *piece.after):
                add(earlier)
            found[piece] = None

    for piece in pieces:
        add(piece)
    return list(found)


def next_piece(waiting: Sequence[Piece], running: Sequence[Piece], limits: Limits) -> Piece | None:
    """The GPU is given out in order, and work without it goes ahead meanwhile."""
    users = [piece.gpu for piece in running if piece.gpu != "unused"]
    # A timing has Python in it, so it gets a quiet core.
    if len(running) >= (max(1, limits.cores // 2) if "alone" in users else limits.cores):
        return None
    is_promised = "alone" in users
    for piece in waiting:
        if not all(each.passed for each in piece.needs):
            continue
        if any(each.passed is None for each in piece.after):
            continue
        if piece.gpu == "unused":
            return piece
        if not is_promised and len(users) < (limits.sharers if piece.gpu == "shared" else 1):
            return piece
        is_promised = True
    return None


def run_pieces(pieces: Iterable[Piece], limits: Limits, report: Report) -> None:
    """Earlier ones come first. What has not run by the deadline fails."""
    waiting = in_order_of_need(pieces)
    running: list[Process] = []
    try:
        while waiting or running:
            left = limits.deadline - time.monotonic()
            for piece in waiting:
                if any(each.passed is False for each in piece.needs):
                    piece.passed = False
                elif left <= 0:
                    piece.passed = False
                    report.add(piece.part, Outcome(piece.name, "failed", "no time left"))
            waiting = [piece for piece in waiting if piece.passed is None]
            while ready := next_piece(waiting, [each.piece for each in running], limits):
                waiting.remove(ready)
                running.append(Process(ready, min(ready.seconds * limits.patience, left), running))
            wait([each.pipe for each in running if not each.is_killed], POLL_SECONDS)
            running = [each for each in running if not each.has_ended(report)]
    finally:
        for each in running:
            each.kill()
