"""Writes a folder of seeds for each target of crates/fuzz, made from our own programs."""

import json
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from . import ROOT
from .mutations import samples
from .tools import llvm_tool, packaged, tosac_path

TARGETS = [[], ["--arch", "sm_90a"], ["--target", "spirv"]]


def output(given: bytes, *command: str | Path) -> bytes | None:
    done = subprocess.run(command, input=given, capture_output=True)
    return None if done.returncode else done.stdout


def forms(text: bytes) -> Iterator[tuple[str, bytes | None]]:
    stock, newer = llvm_tool("mlir-opt"), packaged("tosa_tools/bin/tosa-opt")
    yield "scan", text
    yield "scan", output(text, stock, "--mlir-print-debuginfo")
    version = f"--emit-bytecode-version={len(text) % 7}"
    yield "bytecode", output(text, stock, "--emit-bytecode")
    yield "bytecode", output(text, stock, "--emit-bytecode", version)
    generic = output(text, stock, "--mlir-print-op-generic") or b""
    upgraded = output(generic, newer, "--mlir-print-elementsattrs-with-hex-if-larger=2") or b""
    yield "scan", upgraded
    # The first byte picks the operation, and the fuzzer soon finds the one that fits.
    for rest in re.findall(rb"(?m)tosa\.\w+ (.*\w[(<].* : \(.*)$", upgraded):
        yield "upgrade", b"\0" + rest


def compiled(text: bytes, flags: list[str]) -> Iterator[tuple[str, bytes]]:
    with tempfile.TemporaryDirectory() as scratch:
        bundle = Path(scratch, "bundle")
        if output(text, tosac_path(), "-", "-o", bundle, *flags) is None:
            return
        manifest = json.dumps(
            json.loads((bundle / "manifest.json").read_text()), separators=(",", ":")
        )
        yield "manifest", manifest.encode()
        for size in re.findall(r'"([^"]*arg\d\[[^"]*)"', manifest):
            yield "manifest", size.encode()
        for path in bundle.glob("*.ptx"):
            yield "ptx", path.read_bytes()


def main() -> None:
    texts = sorted({text.encode() for text in samples()})
    seeds = [seed for text in texts for seed in forms(text)]
    seeds.append(("scan", texts[0].decode().encode("utf-16")))
    for number, text in enumerate(texts):
        seeds += compiled(text, TARGETS[number % len(TARGETS)])
    seeds += [("ptx", path.read_bytes()) for path in ROOT.glob("crates/runtime/tests/**/*.ptx")]
    for number, (target, seed) in enumerate(dict.fromkeys(seeds)):
        folder = Path(sys.argv[1], target)
        folder.mkdir(parents=True, exist_ok=True)
        if seed:
            (folder / f"seed{number}").write_bytes(seed)


if __name__ == "__main__":
    main()
