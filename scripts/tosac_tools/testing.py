"""Helpers for pytest."""

from pathlib import Path
from typing import NoReturn

import pytest

from .tools import find_tool, in_ci


def require_tool(name: str) -> Path:
    """The tool's path. Without it the test is skipped by name, or in CI fails."""
    if path := find_tool(name):
        return path
    skip_as_missing(f"{name} is not installed")


def skip_as_missing(message: str) -> NoReturn:
    """Skips the test for want of a tool, or in CI fails it."""
    if in_ci():
        pytest.fail(message)
    pytest.skip(message)
