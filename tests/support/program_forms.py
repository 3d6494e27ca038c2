"""Other tools' ways of writing a program, and the compiler's answer to a file."""

import subprocess

from tosac_tools import ROOT
from tosac_tools.tools import llvm_tool, packaged, tosac_path

EVERY_OPERATION = ROOT / "tests/programs/every_operation.mlir"
GENERIC = "--mlir-print-op-generic"


def through(tool, program, flags):
    done = subprocess.run(
        [tool, "--allow-unregistered-dialect", *flags], input=program, capture_output=True
    )
    assert done.returncode == 0, done.stderr[:2000]
    return done.stdout


def mlir_22(program, *flags):
    return through(llvm_tool("mlir-opt"), program, flags)


def mlir_24(program, *flags):
    """tosa-opt reads MLIR 22's text only in the generic form, and no booleans in hex."""
    generic = mlir_22(program, GENERIC, "--mlir-print-elementsattrs-with-hex-if-larger=-1")
    # It may know arith's name without its operations, and then refuses them.
    disguised = generic.replace(b"arith.", b"arith_.")
    printed = through(packaged("tosa_tools/bin/tosa-opt"), disguised, flags)
    return printed.replace(b"arith_.", b"arith.")


def refusal(path):
    """What the compiler says as it refuses the file."""
    done = subprocess.run([tosac_path(), path], capture_output=True, text=True, timeout=60)
    assert done.returncode == 1 and done.stderr.startswith(str(path)), done.stderr[:2000]
    assert max(map(len, done.stderr.splitlines())) < 600
    return done.stderr
