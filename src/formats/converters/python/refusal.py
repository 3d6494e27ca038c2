"""How a converter says no."""

import shlex
import sys
from importlib.util import find_spec

# As `mod.rs` reads them.
INVALID, UNSUPPORTED, OVER_LIMIT = 10, 11, 12


class RefusalError(Exception):
    def __init__(self, status: int, *messages: str) -> None:
        super().__init__(*messages)
        self.status, self.messages = status, messages


def unsupported(message: str) -> RefusalError:
    return RefusalError(UNSUPPORTED, message)


def require(what: str, module: str, package: str) -> None:
    if find_spec(module) is None:
        command = f"{shlex.quote(sys.executable)} -m pip install {package}"
        raise unsupported(f"{what} needs {package}; run `{command}`")
