"""The programs that examples/ makes with the builder, and `tosac example`."""

import subprocess
from pathlib import Path

import numpy as np
import pytest

from tosac_tools import ROOT
from tosac_tools.program import TosacError, run_files, tosac, write_program

NAMES = sorted(path.parent.name for path in ROOT.glob("examples/*/program.rs"))


@pytest.mark.parametrize("name", NAMES)
def test_example_agrees_with_plain_rust(name: str) -> None:
    example = ROOT / "target/release/examples" / name
    assert example.exists(), "run `cargo build --release --examples`"
    done = subprocess.run([example], capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    assert "Plain Rust agrees." in done.stdout


def test_the_command_lists_every_example() -> None:
    assert [line.split()[0] for line in tosac("example").splitlines()] == NAMES


@pytest.mark.parametrize("name", NAMES)
def test_a_printed_example_runs_on_random_inputs(name: str, tmp_path: Path) -> None:
    model, _ = write_program(tmp_path, tosac("example", name), [])
    assert "tosa.while_loop" in model.read_text()
    for result in run_files(model, [], "--device", "sim"):
        assert np.isfinite(result).all() and result.any()


def test_an_unknown_example_is_wrong_usage() -> None:
    with pytest.raises(TosacError, match="lstm, solver") as refusal:
        tosac("example", "unknown")
    assert refusal.value.status == 2
