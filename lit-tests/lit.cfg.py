"""Configures the lit suite. README.md, beside this file, says how to run and extend it."""

import os
import shutil
import sys
from pathlib import Path

import lit.formats

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "scripts"))
from tosac_tools import ROOT, tools

LLVM_TOOLS = ("FileCheck", "mlir-opt", "mlir-translate", "not", "split-file")
# Each is a feature of the same name, for REQUIRES lines.
OPTIONAL_TOOLS = ("ptxas", "spirv-val")

config.name = "tosac"
config.test_format = lit.formats.ShTest()
config.suffixes = [".mlir", ".test"]
config.test_source_root = str(ROOT / "lit-tests")
config.test_exec_root = lit_config.params.get("output", str(ROOT / "target/tmp/lit"))

tosac = tools.tosac_path().absolute()
if tosac.name != "tosac" or not tosac.is_file():
    lit_config.fatal(f"{tosac} is not a built program called tosac; run cargo build --release")

prefix = os.environ.get("MLIR_SYS_220_PREFIX")
llvm = Path(prefix, "bin") if prefix else Path(sys.argv[0]).resolve().parent
folders = [tosac.parent, ROOT / "lit-tests/bin", llvm]

for name in OPTIONAL_TOOLS:
    if tool := tools.find_tool(name):
        config.available_features.add(name)
        folders.append(tool.parent)
    elif tools.in_ci():
        lit_config.fatal(f"{name} is not installed, and CI=true allows no skipped test")
    else:
        lit_config.note(f"skipped: the tests that need {name}, which is not installed")

config.environment["PATH"] = os.pathsep.join([*map(str, folders), *os.get_exec_path()])
for name in LLVM_TOOLS:
    if not shutil.which(name, path=config.environment["PATH"]):
        lit_config.fatal(f"{name} is not in {llvm} or on PATH; set MLIR_SYS_220_PREFIX")
