"""Runs the tools that hold an MLIR, each in a child process, where a fault cannot reach us."""

import os
import signal
import subprocess
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import IO

from ._errors import Error

# It is inside the package, so it is found however that was installed.
PROGRAM = os.path.join(os.path.dirname(os.path.abspath(__file__)), "bin", "tosac")


@dataclass(frozen=True)
class Ended:
    status: int
    output: IO[bytes]
    errors: str

    def last_words(self) -> str:
        """How it ended, and what it said."""
        if self.status < 0:
            how = f"was killed by signal {-self.status} ({signal.strsignal(-self.status)})"
        else:
            how = f"exited with status {self.status}"
        return f"{how}: {self.errors}" if self.errors else how


def _scratch_file(on_disk: bool = False) -> IO[bytes]:
    """Not a pipe, whose end never comes if another thread forks while it is open."""
    if on_disk:
        with suppress(OSError):
            return tempfile.TemporaryFile()
    try:
        return open(os.memfd_create("tosac"), "w+b")
    except (AttributeError, OSError):
        return tempfile.TemporaryFile()


@contextmanager
def run(
    command: Sequence[str],
    given: bytes = b"",
    environment: Mapping[str, str] | None = None,
    writes_much: bool = False,
) -> Iterator[Ended]:
    """Runs it to its end, with `given` as its input. An exception, such as Ctrl-C, kills it."""
    with _scratch_file(on_disk=writes_much) as output:
        try:
            with _scratch_file() as source, _scratch_file() as errors:
                source.write(given)
                source.seek(0)
                status = _wait_for(
                    subprocess.Popen(
                        command, stdin=source, stdout=output, stderr=errors, env=environment
                    )
                )
                errors.seek(0)
                words = errors.read().decode(errors="replace").strip()
        except OSError as error:
            # A signal handler's TimeoutError is an OSError too, but has no number.
            if error.errno is None:
                raise
            raise Error(f"cannot run {command[0]}: {error.strerror}", "io") from error
        except ValueError as error:
            raise Error(f"a path or option is malformed: {error}", "usage") from error
        output.seek(0)
        yield Ended(status, output, words)


def _wait_for(child: "subprocess.Popen[bytes]") -> int:
    try:
        return child.wait()
    finally:
        child.kill()
        child.wait()
