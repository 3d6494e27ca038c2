"""Help, completions, colour and progress."""

import contextlib
import os
import pty
import re
import signal
import subprocess
from pathlib import Path

import pytest

from test_cli import TOSAC, folder, tosac  # noqa: F401
from test_endings import chain


def on_terminal(line, until=None, **variables):
    """What the command shows on a terminal, to its end or up to a pattern."""
    reader, writer = pty.openpty()
    environment = os.environ | {"TERM": "xterm", "NO_COLOR": ""} | variables
    process = subprocess.Popen(
        [TOSAC, *line.split()], stdout=subprocess.DEVNULL, stderr=writer, env=environment
    )
    os.close(writer)
    shown = ""
    with contextlib.suppress(OSError):
        while not (until and re.search(until, shown)) and (part := os.read(reader, 4096)):
            shown += part.decode()
    process.send_signal(signal.SIGKILL)
    process.wait()
    os.close(reader)
    return shown


def commands():
    listed = tosac("--help").stdout.split("Commands:\n")[1].split("\n\n")[0]
    return [name for name in re.findall(r"^  (\w+)", listed, re.MULTILINE) if name != "help"]


def test_every_command_with_arguments_has_examples():
    for command in set(commands()) - {"devices"}:
        assert "\nExamples:\n  tosac " in tosac(f"{command} --help").stdout, command


@pytest.mark.parametrize("shell", ["bash", "zsh", "fish", "powershell"])
def test_completions_name_the_commands(shell):
    script = tosac(f"completions {shell}").stdout
    assert [word for word in [*commands(), "precision"] if word not in script] == []
    assert "embedded" not in script


@pytest.mark.parametrize(
    ("words", "wanted"), [("run --dev", "--device"), ("model.mlir --target me", "metal")]
)
def test_bash_completes(words, wanted):
    *_, before, last = words.split()
    script = f"""{tosac("completions bash").stdout}
        COMP_WORDS=(tosac {words}); COMP_CWORD={len(words.split())}
        _tosac tosac {last} {before}; echo "${{COMPREPLY[@]}}" """
    assert subprocess.check_output(["bash"], input=script, text=True).split() == [wanted]


def test_colour_is_only_for_a_terminal():
    assert re.search(r"\x1b\[\d+merror:", on_terminal("broken.mlir"))
    for plain in [tosac("broken.mlir", 1).stderr, on_terminal("broken.mlir", NO_COLOR="1")]:
        assert "error:" in plain and "\x1b" not in plain


def test_long_work_shows_its_stage():
    Path("long.mlir").write_text(chain(20000))
    stage = r"\ds (parse|import|lower|fuse|generate|translate)"
    assert re.search(stage, on_terminal("long.mlir", until=stage))
