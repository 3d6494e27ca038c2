"""Why a graph or an operation is left to PyTorch."""

from collections.abc import Sequence

from .._errors import Diagnostic


class UnsupportedError(Exception):
    """Its message says why."""

    def __init__(self, reason: str, diagnostics: Sequence[Diagnostic] = ()) -> None:
        super().__init__(reason)
        self.diagnostics = tuple(diagnostics)


def summary(error: Exception) -> str:
    """PyTorch's errors go on for pages."""
    if isinstance(error, UnsupportedError):
        return str(error)
    first_line = str(error).strip().partition("\n")[0]
    return f"{type(error).__name__}: {first_line:.300}"
