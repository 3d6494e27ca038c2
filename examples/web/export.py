"""Writes ResNet-18 as a wgsl bundle, and ImageNet's labels, into the folder of the page.

It needs the Python packages tosac, torch and timm. Then:

    python examples/web/export.py
    python -m http.server --bind 127.0.0.1 --directory examples/web
"""

import json
import subprocess
import tempfile
from pathlib import Path

import timm
import torch
from timm.data import ImageNetInfo

import tosac

HERE = Path(__file__).parent

model = timm.create_model("resnet18.a1_in1k", pretrained=True).eval()
with tempfile.NamedTemporaryFile() as file:
    tosac.export(model, torch.zeros(1, 3, 224, 224), file.name)
    subprocess.run(["tosac", file.name, "--target", "wgsl", "-o", HERE / "model"], check=True)
(HERE / "labels.json").write_text(json.dumps(ImageNetInfo().label_descriptions()))
