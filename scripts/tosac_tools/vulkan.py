"""Finds the lavapipe drivers that scripts/vulkan.sh installs."""

import os
from pathlib import Path

from .tools import MissingToolError


def lavapipe(newer: bool = False) -> dict[str, str]:
    """The environment that selects one, with validation. The newer has cooperative matrices."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "tosac"
    prefix = Path(os.environ.get("TOSAC_CACHE") or cache) / "vulkan" if newer else Path("/usr")
    drivers = sorted((prefix / "share/vulkan/icd.d").glob("lvp_icd*.json"))
    if not drivers:
        raise MissingToolError(f"lavapipe is not installed in {prefix}")
    variables = {"VK_DRIVER_FILES": str(drivers[0]), "TOSAC_VULKAN_VALIDATE": "1"}
    if newer:
        variables["VK_LAYER_PATH"] = str(prefix / "layers")
        variables["LD_PRELOAD"] = str(prefix / "lib/libstdc++.so.6")
    return variables
