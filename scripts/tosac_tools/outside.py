"""A folder outside the checkout, with a git repository of the working tree to install from."""

import os
import shlex
import shutil
import subprocess
import tomllib
from collections.abc import Mapping, Sequence
from functools import cache, cached_property
from pathlib import Path

from . import ROOT
from .program import Word

# Alike for every build, so that they share their dependencies.
UNOPTIMIZED = """
[profile.dev]
debug = false
incremental = false
package.tosac-sim = { opt-level = 0, debug-assertions = false }
"""


class CheckError(Exception):
    """A step failed."""


@cache
def llvm_variables() -> dict[str, str]:
    """The documented variables, with the values that the checkout's own builds have."""
    variables = {}
    for file in (ROOT / ".cargo/debian.toml", ROOT / ".cargo/local.toml"):
        if file.exists():
            variables.update(tomllib.loads(file.read_text())["env"])
    return {name: os.environ.get(name, value) for name, value in variables.items()}


@cache
def hiding_llvm() -> list[str]:
    """The start of a command that finds LLVM's folder empty, in a mount namespace of its own."""
    prefix = llvm_variables()["MLIR_SYS_220_PREFIX"]
    script = 'mount -t tmpfs none "$0" && exec "$@"'
    command = [shutil.which("unshare") or "unshare", "--map-root-user", "--mount"]
    command += ["/bin/sh", "-c", script, prefix]
    if (
        "llvm" in Path(prefix).name
        and shutil.which("unshare")
        and subprocess.run([*command, "true"], capture_output=True).returncode == 0
    ):
        return command
    print(f"note: {prefix} cannot be hidden here, so it is only left out of the environment")
    return []


class Outside:
    def __init__(self, folder: Path, target: Path) -> None:
        self.folder = folder
        self.config = folder / "unoptimized.toml"
        self.config.write_text(UNOPTIMIZED)
        ours = ("TOSAC", "PYTHONPATH", "LD_LIBRARY_PATH", *llvm_variables())
        self.environment = {name: value for name, value in os.environ.items() if name not in ours}
        self.environment["CARGO_TARGET_DIR"] = str(target)

    def run(
        self, *command: Word, variables: Mapping[str, str] | None = None, cwd: Path | None = None
    ) -> str:
        """Returns its standard output."""
        done = subprocess.run(
            command,
            cwd=cwd or self.folder,
            env={**self.environment, **(variables or {})},
            capture_output=True,
            text=True,
        )
        if done.returncode:
            said = (done.stdout + done.stderr)[-4000:]
            raise CheckError(f"`{shlex.join(map(str, command))}` failed:\n{said}")
        return done.stdout

    def cargo(self, *words: Word, with_llvm: bool = True, cwd: Path | None = None) -> str:
        start: Sequence[str] = [] if with_llvm else hiding_llvm()
        variables = llvm_variables() if with_llvm else {}
        # After the subcommand, which `cargo install` needs.
        command = [*start, "cargo", words[0], "--config", self.config, *words[1:]]
        return self.run(*command, variables=variables, cwd=cwd)

    @cached_property
    def repository(self) -> Path:
        """What a clone would have, if all were committed."""
        copy = self.folder / "repository"
        listing = "git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"
        for name in filter(None, self.run(*listing, cwd=ROOT).split("\0")):
            if (ROOT / name).is_file():
                (copy / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(ROOT / name, copy / name, follow_symlinks=False)
        author = "-c", "user.name=tosac", "-c", "user.email=", "-c", "commit.gpgsign=false"
        for words in (("init",), ("add", "--all"), (*author, "commit", "--message=Copy")):
            self.run("git", *words, cwd=copy)
        return copy
