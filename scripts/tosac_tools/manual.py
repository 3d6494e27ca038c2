"""Runs the Python examples of a page of the manual."""

import contextlib
import re
from pathlib import Path
from typing import Any

from . import ROOT


def run_examples(page: Path, folder: Path) -> int:
    """In order and in one namespace, in a folder that has `examples/`. Returns their count."""
    (folder / "examples").symlink_to(ROOT / "examples")
    text = page.read_text()
    examples = list(re.finditer(r"^```python\n(.*?)^```", text, re.DOTALL | re.MULTILINE))
    names: dict[str, Any] = {"__name__": "manual"}
    with contextlib.chdir(folder):
        for example in examples:
            # So that a traceback has the page's line numbers.
            code = "\n" * text.count("\n", 0, example.start(1)) + example[1]
            exec(compile(code, str(page), "exec"), names)
    return len(examples)
