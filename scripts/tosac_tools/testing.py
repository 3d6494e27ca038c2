"""Helpers for pytest."""

from pathlib import Path

import pytest

from .tools import find_tool, in_ci


def require_tool(name: str) -> Path:
    """The tool's path. Without it the test is skipped by name, or in CI fails."""
    if path := find_tool(name):
        return path
    message = f"{name} is not installed"
    if in_ci():
        pytest.fail(message)
    pytest.skip(message)
