"""Finds the lavapipe drivers that scripts/vulkan.sh installs, and validates modules."""

import json
import os
import subprocess
import sys
from pathlib import Path

from .program import tosac
from .source_check.compilers import RefusedError
from .tools import MissingToolError, cache_folder, tool


def lavapipe(newer: bool = False) -> dict[str, str]:
    """The environment that selects one, with validation. The newer has cooperative matrices."""
    prefix = cache_folder() / "vulkan" if newer else Path("/usr")
    drivers = sorted((prefix / "share/vulkan/icd.d").glob("lvp_icd*.json"))
    if not drivers:
        raise MissingToolError(f"lavapipe is not installed in {prefix}")
    variables = {"VK_DRIVER_FILES": str(drivers[0]), "TOSAC_VULKAN_VALIDATE": "1"}
    if newer:
        variables["VK_LAYER_PATH"] = str(prefix / "layers")
        variables["LD_PRELOAD"] = str(prefix / "lib/libstdc++.so.6")
    return variables


def validate_modules(bundle: Path) -> None:
    """By spirv-val, and by `inspect`, which fails where spirq disagrees with the manifest."""
    arch = json.loads((bundle / "manifest.json").read_text())["arch"]
    version, _, matrices = arch.partition("-")
    # Debian 12's is older than cooperative matrices.
    validator = cache_folder() / "vulkan/bin/spirv-val" if matrices else tool("spirv-val")
    if not validator.exists():
        raise MissingToolError(f"{validator} is not installed")
    for module in bundle.glob("*.spv"):
        command = [str(validator), "--target-env", version, str(module)]
        done = subprocess.run(command, capture_output=True, text=True)
        if done.returncode:
            raise RefusedError(f"{module.name}: {done.stderr}")
    tosac("inspect", bundle)


if __name__ == "__main__":
    # Runs a command on lavapipe.
    os.execvpe(sys.argv[1], sys.argv[1:], os.environ | lavapipe())
