"""Checks of the types of options, so that a wrong one is an `Error` too."""

import os

from ._errors import Error


def path(name: str, given: str | os.PathLike[str]) -> str:
    try:
        return os.fsdecode(os.fsencode(given))
    except TypeError:
        raise Error(f"`{name}` must be a path, not {type(given).__name__}", "usage") from None
    except UnicodeError as error:
        raise Error(f"`{name}` is malformed: {error}", "usage") from None


def switch(name: str, given: object) -> bool:
    """Truth would not do, since "False" is true."""
    if not isinstance(given, bool):
        raise Error(f"`{name}` must be True or False, not {given!r}", "usage")
    return given
