"""Writes ResNet-18 as a wgsl bundle, and ImageNet's labels, into the folder of the page.

It needs tosac on PATH, and the Python packages torch, torch-mlir and timm. Then:

    python examples/web/export.py
    python -m http.server --bind 127.0.0.1 --directory examples/web
"""

import json
import subprocess
from pathlib import Path

import timm
import torch
from timm.data import ImageNetInfo
from torch_mlir import fx

HERE = Path(__file__).parent

model = timm.create_model("resnet18.a1_in1k", pretrained=True).eval()
module = fx.export_and_import(model, torch.zeros(1, 3, 224, 224), output_type="tosa")
command = ["tosac", "-", "--target", "wgsl", "-o", str(HERE / "model")]
subprocess.run(command, input=str(module), text=True, check=True)
(HERE / "labels.json").write_text(json.dumps(ImageNetInfo().label_descriptions()))
