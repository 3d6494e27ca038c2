"""Finds the exports of the pretrained models. Needs only the standard library."""

import subprocess
import sys
from pathlib import Path

from . import ROOT
from .tools import cache_folder

MODELS = ("resnet18", "minilm_l6", "distilgpt2")
# The case that stands in for them when gpu-check is rehearsed.
SMALL_MODEL = "cnn_bn_pool"
# The fewest launches of each that are convolutions, or matmuls with weights.
PRODUCTS = {"resnet18": 20, "minilm_l6": 24, "distilgpt2": 25, SMALL_MODEL: 2}
# The folder of a gpu-check archive that has them all, with their weights elided.
PACKED = "exports"


def exported(name: str, exports: Path | None = None) -> Path:
    """The model's case folder, by default in the cache. It is exported if it is not there."""
    folder = (exports or cache_folder() / "exports") / name
    if not (folder / "model.mlir").exists():
        print(f"{name}: exporting to {folder}", file=sys.stderr)
        exporter = [str(ROOT / "scripts/torch-python"), "-m", "tosac_tools.export_pretrained"]
        if subprocess.run([*exporter, name, folder]).returncode:
            sys.exit(f"could not export {name}")
    return folder


def timed_export(name: str) -> Path:
    """Where gpu-check finds a model: in its archive, among the cases, or in the cache."""
    for folder in (ROOT / PACKED / name, ROOT / "tests/cases/models" / name):
        if folder.is_dir():
            return folder
    return exported(name)
