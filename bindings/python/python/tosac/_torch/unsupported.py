"""Why a graph is left to PyTorch."""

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
        return str(error).partition("\n")[0]
    first_line = str(error).strip().partition("\n")[0]
    return f"it cannot be exported: {type(error).__name__}: {first_line:.300}"
