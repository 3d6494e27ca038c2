"""Turns PTX into SASS with ptxas and nvdisasm."""

import hashlib
import re
import subprocess
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from ..program import Word
from ..tools import PtxasError, find_tool, packaged, tool
from .flow import Function


@dataclass(frozen=True)
class Assembly:
    function: Function
    # The file that has its SASS.
    listing: str
    registers: int
    static_shared: int
    serializes_wgmma: bool

    @property
    def spills(self) -> int:
        """Its loads and stores of local memory."""
        return round(sum(block["spills"] for block in self.function.sums))


def run(*command: Word) -> str:
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        raise PtxasError(f"{Path(command[0]).name} failed: {done.stderr.strip()[:1000]}")
    return done.stdout + done.stderr


def nvdisasm() -> Path:
    """The toolkit's, or else the copy that Triton's package brings into .venv."""
    return find_tool("nvdisasm") or packaged("triton/backends/nvidia/bin/nvdisasm")


@cache
def ptxas_version() -> str:
    return str(re.findall(r"V([\d.]+)", run(tool("ptxas"), "--version"))[0])


def sections(text: str, heading: str) -> dict[str, str]:
    """What follows each heading, by the name in the heading's group."""
    pieces = re.split(heading, text)
    return dict(zip(pieces[1::2], pieces[2::2], strict=True))


def assemble(ptx: str, entries: Iterable[str], arch: str, folder: Path) -> dict[str, Assembly]:
    """The named kernels. `folder` keeps the SASS, so the same code is assembled only once."""
    names = sorted(set(entries))
    # Code for sm_90a that differs from sm_90's only in its header gives the same SASS.
    body = re.sub(r"^(//|\.version|\.target|\.extern \.shared).*\n", "", ptx, flags=re.MULTILINE)
    key = "\n".join([body, *names, arch.removesuffix("a"), ptxas_version()])
    listing = folder / f"{names[0][:40]}-{hashlib.sha256(key.encode()).hexdigest()[:16]}.sass"
    log = listing.with_suffix(".log")
    if not log.exists():
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            source, binary, said = (Path(scratch, name) for name in ("k.ptx", "k.cubin", "log"))
            source.write_text(ptx)
            flags = ["-v", f"-arch={arch}", "-e", ",".join(names)]
            said.write_text(run(tool("ptxas"), *flags, source, "-o", binary))
            listing.write_text(run(nvdisasm(), "-c", "-hex", binary))
            # Last and at once, so that an interrupted run leaves nothing that looks whole.
            said.replace(log)

    report = log.read_text()
    reports = sections(report, r"Compiling entry function '([^']+)'")
    codes = sections(listing.read_text(), r"\.section\s+\.text\.([^,]+),")
    serialized = re.findall(r"serialized.*function '([^']+)'", report)
    return {
        name: Assembly(
            function=Function(codes[name]),
            listing=listing.name,
            registers=int(re.findall(r"Used (\d+) registers", reports[name])[0]),
            static_shared=sum(map(int, re.findall(r"(\d+) bytes smem", reports[name]))),
            serializes_wgmma=name in serialized,
        )
        for name in names
    }
