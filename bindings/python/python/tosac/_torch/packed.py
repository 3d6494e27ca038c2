"""A program with its weights in one file: safetensors, with the text in the metadata."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import IO, Any

import torch
from torch import Tensor
from torch.utils._python_dispatch import _disable_current_modes

_DTYPES = {
    **{torch.bool: "BOOL", torch.uint8: "U8", torch.int8: "I8", torch.int16: "I16"},
    **{torch.int32: "I32", torch.int64: "I64", torch.float16: "F16", torch.bfloat16: "BF16"},
    **{torch.float32: "F32", torch.float64: "F64", torch.float4_e2m1fn_x2: "U8"},
    **{torch.float8_e4m3fn: "F8_E4M3", torch.float8_e5m2: "F8_E5M2"},
    **{torch.float8_e8m0fnu: "F8_E8M0"},
}


@dataclass(frozen=True)
class Weight:
    dtype: str
    shape: list[int]
    # NumPy's bytes.
    data: Any

    @staticmethod
    def of(tensor: Tensor) -> "Weight":
        with _disable_current_modes():
            dense = tensor.detach().resolve_conj().resolve_neg().cpu().contiguous()
            dense = torch.view_as_real(dense) if dense.is_complex() else dense
            # With one element, a stride may be anything.
            data = dense.as_strided([dense.numel()], [1]).view(torch.uint8).numpy()
        return Weight(_DTYPES[dense.dtype], [*dense.shape], data)

    def digest(self) -> str:
        return hashlib.sha256(self.data).hexdigest()[:24]


def write(file: IO[bytes], text: str, weights: Mapping[str, Weight]) -> None:
    header: dict[str, Any] = {"__metadata__": {"tosac.program": text}}
    end = 0
    for name, weight in weights.items():
        start, end = end, end + len(weight.data)
        header[name] = {"dtype": weight.dtype, "shape": weight.shape, "data_offsets": [start, end]}
    encoded = json.dumps(header, separators=(",", ":")).encode()
    encoded += b" " * (-len(encoded) % 8)
    file.write(len(encoded).to_bytes(8, "little") + encoded)
    for weight in weights.values():
        file.write(weight.data)
