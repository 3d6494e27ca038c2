"""Helpers for pytest."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NoReturn

import pytest

from . import program
from .targets import GLSL, HLSL, METAL, PORTABLE, WGSL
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


def allow_edits(bundle: Path) -> Path:
    """Takes the checksums out of a bundle, which then loads whatever is changed in it."""
    file = bundle / "manifest.json"
    manifest = json.loads(file.read_text())
    for field in ("checksums", "manifest_checksum"):
        manifest.pop(field, None)
    file.write_text(json.dumps(manifest))
    return bundle


def lacks_f64() -> bool:
    """Whether the target of the running test does."""
    return program.default_target in (METAL, PORTABLE, WGSL, GLSL, HLSL)


@contextmanager
def f64_is_refused() -> Iterator[None]:
    """Expects the compiler's refusal, at a line and column."""
    with pytest.raises(program.TosacError) as refusal:
        yield
    located = r"\.mlir:\d+:\d+: error: unsupported: .*f64"
    assert refusal.value.unsupported and re.search(located, refusal.value.message), refusal.value
