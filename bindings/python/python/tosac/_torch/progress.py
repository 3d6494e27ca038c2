"""Says on a terminal that a long compile is still going on."""

import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

QUIET_SECONDS = 2.0
_ERASE_LINE = "\r\x1b[K"


@contextmanager
def shown(what: str) -> Iterator[None]:
    terminal, start, is_over = sys.stderr, time.monotonic(), threading.Event()
    if terminal is None or not terminal.isatty():
        yield
        return

    def report() -> None:
        if is_over.wait(QUIET_SECONDS):
            return
        while not is_over.is_set():
            seconds = time.monotonic() - start
            print(f"{_ERASE_LINE}tosac: {what}, {seconds:.0f} s", end="", file=terminal, flush=True)
            is_over.wait(1)
        print(_ERASE_LINE, end="", file=terminal, flush=True)

    reporter = threading.Thread(target=report, daemon=True)
    reporter.start()
    try:
        yield
    finally:
        is_over.set()
        reporter.join()
