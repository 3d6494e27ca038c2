"""The `options` of `torch.compile`."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from importlib.util import find_spec
from typing import Any

from .. import _checked
from .._errors import Error, missing_extra

_OURS = ("strict", "freeze", "device")
_FOR_COMPILER = ("target", "arch", "precision", "tuning", "cache")


@dataclass(frozen=True)
class Options:
    strict: bool = False
    freeze: bool = False
    # None follows the tensors.
    device: str | None = None
    # Keywords of `tosac.compile`.
    compiler: Mapping[str, Any] = field(default_factory=dict)

    @staticmethod
    def parse(given: Mapping[str, Any], mode: str | None) -> "Options":
        known = ", ".join(_OURS + _FOR_COMPILER)
        if mode is not None:
            raise Error(f"tosac has no mode {mode!r}; its options are {known}", "usage")
        for name in given:
            if name not in _OURS + _FOR_COMPILER:
                raise Error(f"tosac has no option {name!r}; its options are {known}", "usage")
        if find_spec("torch_mlir") is None:
            raise missing_extra("torch.compile with tosac", "torch-mlir", "torch")
        return Options(
            strict=_checked.switch("strict", given.get("strict", False)),
            freeze=_checked.switch("freeze", given.get("freeze", False)),
            device=given.get("device"),
            compiler={name: given[name] for name in _FOR_COMPILER if name in given},
        )
