"""What tosac's scripts and Python tests share."""

from pathlib import Path

# The checkout, or the folder unpacked from a gpu-check archive, which is laid out alike.
ROOT = Path(__file__).resolve().parents[2]
