"""`compile` and `load`."""

import json
import os
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import Literal, TypeAlias

from . import _checked, _child, _native, _source
from ._errors import Diagnostic, Error
from ._loaded import Loaded
from ._program import Program

Path: TypeAlias = str | os.PathLike[str]


def compile(
    path_or_text: object,
    target: str | None = None,
    device: str = "auto",
    *,
    arch: str | None = None,
    entry: str | Sequence[str] | None = None,
    precision: Literal["full", "tf32", "half"] = "full",
    dims: Mapping[tuple[int, int], int] | None = None,
    specialize: Iterable[tuple[int, int]] = (),
    tuning: Path | None = None,
    keep_f64: bool = False,
    narrow_f64: bool = False,
    large_tensors: bool = False,
    fusion: bool = True,
    cache: bool | Path = True,
) -> Program:
    """Compiles a program in a child process, and returns it ready to call. Raises `Error`.

    Args:
        path_or_text: The path, text or bytes of MLIR, ONNX, TFLite, TOSA or StableHLO; or a module.
        target: The language to generate: "ptx", unless `device` names one that runs none.
        device: "auto", "sim", "cuda", "hip", "metal" or "vulkan"; "cuda:1" is the second GPU.
        arch: Such as "sm_90". By default the best that the device runs.
        entry: The function to compile, or several. By default `main`, or else all public ones.
        precision: What the operands of f32 matmuls and convolutions are rounded to.
        dims: Fixes dynamic dimensions: `{(0, 1): 128}` sets axis 1 of argument 0.
        specialize: Dynamic dimensions to make specialization constants of SPIR-V.
        tuning: A file that `tosac tune` wrote.
        keep_f64: Narrows no f64 to f32, not even in the norms that torch-mlir writes.
        narrow_f64: Makes all f64 f32, in arguments and results too, as for a target without f64.
        large_tensors: Lets tensors of dynamic size have more than 2^31 elements.
        fusion: False gives each operation its own kernels, to find faults in fusion.
        cache: Whether to use the compile cache, or the folder to keep it in.
    """
    choice = _native.DeviceChoice(str(device))
    target = choice.target() if target is None else str(target)
    values = {
        "target": target,
        "arch": choice.arch(target) if arch is None else arch,
        "entry": ",".join(map(str, entry)) if isinstance(entry, list | tuple) else entry,
        "precision": precision,
        "tuning": None if tuning is None else _checked.path("tuning", tuning),
        "cache-dir": None if isinstance(cache, bool | None) else _checked.path("cache", cache),
    }
    switches = {
        "keep-f64": _checked.switch("keep_f64", keep_f64),
        "narrow-f64": _checked.switch("narrow_f64", narrow_f64),
        "large-tensors": _checked.switch("large_tensors", large_tensors),
        "no-fusion": not _checked.switch("fusion", fusion),
        "cache": cache is True,
    }
    flags = [f"--{name}={value}" for name, value in values.items() if value is not None]
    flags += [f"--{name}" for name, is_set in switches.items() if is_set]
    flags += _dimension_flags(dims or {}, specialize)
    bundle, notes, cached = _run_compiler(_source.identify(path_or_text), flags)
    return Program(bundle, str(device), Loaded(bundle, choice), notes, cached)


def load(folder: Path, device: str = "auto") -> Program:
    """Reads and checks a bundle that `Program.save` or `tosac -o` wrote. Raises `Error`."""
    bundle = _native.Bundle.load(_checked.path("folder", folder))
    return Program(bundle, str(device), Loaded(bundle, _native.DeviceChoice(str(device))))


def _dimension_flags(
    dims: Mapping[tuple[int, int], int], specialize: Iterable[tuple[int, int]]
) -> list[str]:
    try:
        fixed = [f"--dim={argument}:{axis}={size}" for (argument, axis), size in dims.items()]
        return fixed + [f"--specialize={argument}:{axis}" for argument, axis in specialize]
    except (AttributeError, TypeError, ValueError):
        forms = "`dims` is like {(argument, axis): size}, and `specialize` like [(argument, axis)]"
        raise Error(forms, "usage") from None


def _run_compiler(
    source: _source.Source, flags: list[str], locate: bool = True
) -> tuple[_native.Bundle, list[Diagnostic], bool]:
    """The bundle, the notes, and whether they came from the cache."""
    naming = [f"--name={source.name}"] if source.name else []
    locating = ["--locate"] if locate else []
    command = [_child.PROGRAM, "embedded", *naming, *locating, *flags, "--", source.file]
    # A converter finds the modules that this process would.
    python = {
        "TOSAC_PYTHON": sys.executable or "",
        "PYTHONPATH": os.pathsep.join(map(str, sys.path)),
    }
    environment = {**os.environ} if os.environ.get("TOSAC_PYTHON") else {**os.environ, **python}
    with _child.run(command, source.text, environment, source.is_long) as ended:
        try:
            answer = json.loads(ended.output.readline())
        except ValueError:
            raise _unanswered(ended) from None
        said = [Diagnostic(**each) for each in answer["diagnostics"]]
        if not answer["ok"]:
            errors = [each for each in said if each.kind != "note"]
            kind = errors[0].kind if errors else "internal"
            raise Error("\n".join(str(each).rstrip() for each in errors or said), kind, said)
        if ended.status:
            raise _unanswered(ended)
        if entry := answer.get("entry"):
            try:
                with open(entry["path"], "rb") as file:
                    return _native.Bundle.read(file.fileno(), entry["offset"]), said, True
            except (OSError, Error):
                # It is damaged, or another process has just removed it.
                return _run_compiler(source, flags, locate=False)
        bundle = _native.Bundle.read(ended.output.fileno(), ended.output.tell())
        return bundle, said, answer["cached"]


def _unanswered(ended: _child.Ended) -> Error:
    if ended.status == 2:
        # The flags were refused. What follows the first paragraph is about the command line.
        return Error(ended.errors.partition("\n\nUsage")[0].partition("\n\nFor more")[0], "usage")
    kind = "out_of_memory" if ended.status == 1 and "memory" in ended.errors else "internal"
    return Error(f"the compiler {ended.last_words()}", kind)
