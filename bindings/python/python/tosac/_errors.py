"""What tosac raises and warns."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Diagnostic:
    """One error or note. Lines and columns count from 1. `text` is as the command prints it.

    `kind` is "note" or a kind of `Error`. Later versions may add kinds and fields.
    """

    kind: str
    message: str
    file: str | None = None
    line: int | None = None
    column: int | None = None
    text: str = ""

    def __str__(self) -> str:
        return self.text or self.message


class Error(Exception):
    """Any failure. `kind` classes it, and `diagnostics` has each thing that the compiler said.

    The kinds:
        invalid, unsupported, over_limit: The program is refused.
        usage: A wrong option.
        argument: A wrong count, type, shape, device or value of arguments.
        io: A file cannot be read or written.
        bundle: A bundle is damaged.
        unavailable: A device or an extra is missing.
        out_of_memory: On the host or on the device.
        fault: The code failed on the device.
        internal: A bug in tosac.

    It can be pickled.
    """

    def __init__(
        self, message: str, kind: str = "internal", diagnostics: Sequence[Diagnostic] = ()
    ) -> None:
        super().__init__(message)
        self.kind = kind
        self.diagnostics = tuple(diagnostics) or (Diagnostic(kind, message),)


class FallbackWarning(UserWarning):
    """`torch.compile` leaves a graph, or some of its operations, to PyTorch."""


def missing_extra(what: str, package: str, extra: str) -> Error:
    return Error(f"{what} needs {package}; run `pip install 'tosac[{extra}]'`", "unavailable")
