"""The `options` of `torch.compile`."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from .. import _checked
from .._errors import Error

# Each gets what tosac always does: graphs for repeated calls, and the cost model's schedules.
_MODES = ("default", "reduce-overhead", "max-autotune", "max-autotune-no-cudagraphs")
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
        if mode is not None and mode not in _MODES:
            raise Error(f"tosac has no mode {mode!r}; its modes are {', '.join(_MODES)}", "usage")
        for name in given:
            if name not in _OURS + _FOR_COMPILER:
                raise Error(f"tosac has no option {name!r}; its options are {known}", "usage")
        return Options(
            strict=_checked.switch("strict", given.get("strict", False)),
            freeze=_checked.switch("freeze", given.get("freeze", False)),
            device=given.get("device"),
            compiler={name: given[name] for name in _FOR_COMPILER if name in given},
        )
