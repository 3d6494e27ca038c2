"""Plans on disk, by Dynamo's graph. A hit needs neither AOTAutograd nor a translation.

The entries lie in the compile cache and have its suffix, so they count towards its limit.
"""

import contextlib
import functools
import hashlib
import os
import pickle
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import torch
from torch import SymInt, Tensor
from torch._guards import detect_fake_mode
from torch.fx import GraphModule

from .options import Options
from .plan import Plan
from .translate import place_of

# For one graph, each under guards of its own.
_MOST_PLANS = 8
# Any other function may change while its name stays.
_STABLE_MODULES = ("torch", "operator", "_operator", "math", "builtins")


@functools.cache
def _translator() -> str:
    files = sorted(Path(__file__).parent.rglob("*.py"))
    return hashlib.sha256(b"".join(map(Path.read_bytes, files))).hexdigest()


def _folder(options: Options) -> Path | None:
    given = options.compiler.get("cache", True)
    if given is not True:
        return Path(given) if isinstance(given, str | os.PathLike) else None
    caches = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return Path(os.environ.get("TOSAC_CACHE_DIR") or Path(caches, "tosac/compiled"))


def _is_stable(module: GraphModule, node: Any) -> bool:
    if node.op == "get_attr":
        return isinstance(getattr(module, node.target, None), GraphModule)
    if node.op != "call_function":
        return bool(node.op != "call_module")
    if isinstance(node.target, torch._ops.OpOverload | torch._ops.OpOverloadPacket):
        return str(node.target).startswith(("aten.", "prims.", "tosac."))
    return (getattr(node.target, "__module__", None) or "").partition(".")[0] in _STABLE_MODULES


def _facts(module: GraphModule, inputs: Sequence[Any], options: Options) -> Iterator[Any]:
    """All that a plan depends on."""
    yield _translator(), torch.__version__, torch.version.git_version, options.freeze
    yield torch.is_grad_enabled(), torch.is_inference_mode_enabled(), torch.get_default_dtype()
    yield torch.get_default_device(), torch.are_deterministic_algorithms_enabled()
    yield [(torch.is_autocast_enabled(it), torch.get_autocast_dtype(it)) for it in ("cpu", "cuda")]
    # These choose kernels, and so the strides of results.
    cuda = torch.backends.cuda
    yield torch.backends.mkldnn.enabled, torch.backends.cudnn.enabled
    # This chooses how int4 weights are packed.
    yield torch.backends.cpu.get_cpu_capability()
    yield cuda.flash_sdp_enabled(), cuda.mem_efficient_sdp_enabled(), cuda.cudnn_sdp_enabled()
    for graph in module.modules():
        yield graph.code
        yield [*map(place_of, graph.graph.nodes)]
    storages: dict[int, int] = {}
    for node, given in zip(module.graph.find_nodes(op="placeholder"), inputs, strict=True):
        like = node.meta.get("example_value", given)
        if not isinstance(like, Tensor):
            yield like
            continue
        yield (
            like.dtype,
            like.device,
            like.shape,
            like.stride(),
            like.storage_offset(),
            like.requires_grad,
        )
        yield given.is_inference(), given.is_conj(), given.is_neg(), type(given)
        yield node.meta.get("tensor_dict", {}).get("_dynamo_static_input_type")
        yield storages.setdefault(given.untyped_storage()._cdata, len(storages))


class Entry:
    """The plans of one of Dynamo's graphs. With no file, it finds and keeps none."""

    def __init__(self, module: GraphModule, inputs: Sequence[Any], options: Options) -> None:
        self._file, folder = None, _folder(options)
        self._numbers = [each for each in inputs if isinstance(each, SymInt)]
        graphs = [*module.modules()]
        is_stable = all(
            isinstance(graph, GraphModule)
            and all(_is_stable(graph, it) for it in graph.graph.nodes)
            for graph in graphs
        )
        is_plain = all(
            type(it) in (Tensor, torch.nn.Parameter)
            and it.layout == torch.strided
            and not it.is_nested
            for it in inputs
            if not isinstance(it, SymInt | int)
        )
        self._sizes: Any = getattr(detect_fake_mode(inputs), "shape_env", None)
        if folder and is_stable and is_plain and self._sizes:
            key = hashlib.sha256(repr([*_facts(module, inputs, options)]).encode())
            self._file = folder / f"graph-{key.hexdigest()}.tosac-entry"

    def _read(self) -> list[tuple[str | None, Plan]]:
        """One that is damaged is made again."""
        try:
            data = self._file.read_bytes() if self._file and self._file.is_file() else b""
        except OSError:
            return []
        return pickle.loads(data[32:]) if hashlib.sha256(data[32:]).digest() == data[:32] else []

    def find(self) -> Plan | None:
        hints = [each.node.hint for each in self._numbers]
        for guards, plan in self._read():
            if guards and not self._sizes.evaluate_guards_expression(guards, hints):
                continue
            # On the symbols themselves, this makes them Dynamo's guards too.
            if not guards or self._sizes.evaluate_guards_expression(guards, self._numbers):
                with contextlib.suppress(OSError):
                    os.utime(self._file or "")
                return plan
        return None

    def keep(self, plan: Plan) -> None:
        # What is asserted of sizes that come from values is no guard.
        if (
            not self._file
            or plan.held
            or any(map(self._sizes.is_unbacked_symint, self._sizes.var_to_range))
        ):
            return
        own = self._sizes.get_pruned_guards(self._numbers)
        if len(own) != len(self._sizes.guards):
            return
        guards = self._sizes.produce_guards_expression(self._numbers, guards=own)
        data = pickle.dumps([(guards, plan), *self._read()][:_MOST_PLANS])
        # The compiler says so if the cache cannot be written.
        with contextlib.suppress(OSError):
            self._file.parent.mkdir(0o700, parents=True, exist_ok=True)
            with tempfile.NamedTemporaryFile(
                dir=self._file.parent, suffix=".tosac-entry", delete=False
            ) as file:
                file.write(hashlib.sha256(data).digest() + data)
            os.replace(file.name, self._file)
