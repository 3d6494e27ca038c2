"""Generates the suite an operation at a time, and chooses among its cases."""

import hashlib
import importlib.metadata
import json
import os
import shutil
import sysconfig
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from .outside import ToolError, call, package, packaged

TOSA_VERSION = "1.0.2"
PROFILES = ("int", "fp")
EXTENSIONS = (
    "bf16",
    "controlflow",
    "doubleround",
    "dynamic",
    "fft",
    "fp8e4m3",
    "fp8e5m2",
    "inexactround",
    "int16",
    "int4",
    "variable",
)


@dataclass(frozen=True)
class SuiteCase:
    """A folder as the generator writes it: desc.json, a flatbuffer and the inputs."""

    folder: Path

    @property
    def name(self) -> str:
        return self.folder.name

    @property
    def description_file(self) -> Path:
        return self.folder / "desc.json"

    @cached_property
    def description(self) -> dict[str, Any]:
        contents: dict[str, Any] = json.loads(self.description_file.read_text())
        return contents

    @property
    def flatbuffer(self) -> Path:
        return self.folder / str(self.description["tosa_file"])

    @property
    def is_error(self) -> bool:
        """Whether it breaks one of the specification's ERROR_IF rules."""
        return bool(self.description["expected_failure"])


@dataclass(frozen=True)
class Selection:
    """Which of an operation's cases to run."""

    profiles: Sequence[str] = PROFILES
    extensions: Sequence[str] = EXTENSIONS
    name_part: str = ""
    sample: int | None = None
    seed: int = 0
    # If there are any, a case must need one of these extensions.
    needing: Sequence[str] = ()

    def admits(self, case: SuiteCase) -> bool:
        needs = case.description["test_requirements"]
        profiles = {name.removeprefix("tosa-pro-") for name in needs["profiles_supported"]}
        extensions = {
            name.removeprefix("tosa-ext-") for name in needs.get("extensions_required", [])
        }
        return (
            self.name_part in case.name
            and not profiles.isdisjoint(self.profiles)
            and extensions.issubset(self.extensions)
            and not (self.needing and extensions.isdisjoint(self.needing))
        )

    def choose(self, cases: Sequence[SuiteCase]) -> list[SuiteCase]:
        """A sample is of the valid cases and, as large again, of the ERROR_IF cases."""
        # A hash orders alike in every Python, and a larger sample includes a smaller one.
        shuffled = sorted(
            filter(self.admits, cases),
            key=lambda case: hashlib.sha256(f"{self.seed} {case.name}".encode()).digest(),
        )
        valid = [case for case in shuffled if not case.is_error]
        invalid = [case for case in shuffled if case.is_error]
        return valid[: self.sample] + invalid[: self.sample]


def operations() -> list[str]:
    """Those that the suite tests in TOSA 1.0."""
    config = json.loads((package() / "conformance/cts-config_v1.0.json").read_text())
    return sorted(
        name
        for name, entry in config.items()
        if name != "$comment" and entry.get("from_version", "1.0.0").startswith("1.0.")
    )


def cache_folder(cache: Path) -> Path:
    """Each release of tosa-tools has its own, since their cases differ."""
    return cache / "conformance" / importlib.metadata.version("tosa-tools")


def generate(operation: str, folder: Path) -> list[SuiteCase]:
    """The operation's cases for all profiles and extensions, made unless `folder` has them."""
    if not folder.exists():
        folder.parent.mkdir(parents=True, exist_ok=True)
        # Moved into place whole, so that an interrupted run is never taken for a finished one.
        with tempfile.TemporaryDirectory(dir=folder.parent, prefix=".draft") as scratch:
            draft = Path(scratch, "cases").absolute()
            run_generator(operation, draft, Path(scratch, "build").absolute())
            if not any(draft.rglob("desc.json")):
                raise ToolError(f"the generator made no case of {operation}")
            shutil.move(draft, folder)
    return [SuiteCase(file.parent) for file in sorted(folder.rglob("desc.json"))]


def run_generator(operation: str, output: Path, build: Path) -> None:
    commands = sysconfig.get_path("scripts")
    library = package() / "tosa_reference_model/libtosa_reference_generate_lib.so"
    call(
        Path(commands, "tosa_verif_conformance_generator"),
        *("--operators", operation),
        *("--extension", *(f"tosa-ext-{name}" for name in EXTENSIONS)),
        *("--tosa-version", TOSA_VERSION),
        *("--output-type", "binary"),
        *("--ref-model-path", packaged("tosa_reference_model")),
        *("--schema-path", packaged("tosa.fbs")),
        *("--flatc-path", packaged("flatc")),
        *("--generate-lib-path", library),
        *("--build-directory", build),
        *("--output-directory", output),
        *("--jobs", "1"),
        # It starts its other commands by name, many times, and they do no linear algebra.
        env={
            "PATH": os.pathsep.join([commands, *os.get_exec_path()]),
            "OPENBLAS_NUM_THREADS": "1",
        },
    )
