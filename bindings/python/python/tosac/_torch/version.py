"""A graph's plan, compiled and ready to call: once for each set of frozen weights."""

import functools
import tempfile
import threading
import warnings
import weakref
from collections import OrderedDict
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import Any

import torch
from torch import Tensor
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.fx import GraphModule
from torch.fx.passes.fake_tensor_prop import FakeTensorProp

from .. import _native, _pytorch
from .._compile import compile
from .._errors import Error
from .._program import Program
from . import packed, wrapper
from .options import Options
from .plan import Piece, Plan, plan
from .progress import shown
from .unsupported import UnsupportedError

# Of frozen weights. Each set holds device memory.
MOST_SETS = 32
# Errors of these kinds are the graph's fault, or ours.
_REFUSALS = ("invalid", "unsupported", "over_limit", "internal")
_EXCHANGE = _native.Exchange(Tensor)
_changes_of = attrgetter("_version")
# A CUDA graph replays their code on their memory, and nothing tells us when it is gone.
_captured: set[Program] = set()


@dataclass(frozen=True)
class _Ready:
    call: Callable[..., Any]
    # PyTorch's counts of the changes to each frozen weight.
    changes: list[int]
    # Each drops this when its weight dies, since another may then come to have that address.
    storages: list["weakref.ref[Any]"]


class Version:
    def __init__(
        self,
        graph: GraphModule | Plan,
        arguments: Sequence[Any],
        frozen: Collection[int],
        options: Options,
    ) -> None:
        """`graph` is of pure ATen operations, or is a plan from the cache."""
        if isinstance(graph, GraphModule) and not any("val" in it.meta for it in graph.graph.nodes):
            FakeTensorProp(graph, FakeTensorMode(allow_non_fake_inputs=True)).propagate(*arguments)
        self.plan = graph if isinstance(graph, Plan) else plan(graph, frozen)
        self._options = options
        self._frozen = sorted({it for piece in self.plan.pieces for it in piece.frozen.values()})
        self._ready: OrderedDict[tuple[int, ...], _Ready] = OrderedDict()
        self._lock = threading.Lock()

    def function_for(self, arguments: Sequence[Any]) -> Callable[..., Any]:
        """Takes the arguments. Every piece is compiled before any runs."""
        weights = [arguments[position] for position in self._frozen]
        key, changes = (*map(Tensor.data_ptr, weights),), [*map(_changes_of, weights)]
        ready = self._ready.get(key)
        if ready is None or ready.changes != changes:
            with self._lock:
                ready = self._ready.get(key)
                if ready is None or ready.changes != changes:
                    ready = self._prepare(key, arguments, changes)
        return ready.call

    def _prepare(
        self, key: tuple[int, ...], arguments: Sequence[Any], changes: list[int]
    ) -> _Ready:
        self._ready.pop(key, None)
        call: Callable[..., Any]
        try:
            pieces = [it.text and _Loaded(it, arguments, self._options) for it in self.plan.pieces]
            call = wrapper.load(self.plan.source, pieces, self.plan.held)
        except UnsupportedError as error:
            call = functools.partial(_raise, str(error), error.diagnostics)
        all_ready = weakref.ref(self._ready)

        def forget(_: Any) -> None:
            (all_ready() or OrderedDict()).pop(key, None)

        storages = [weakref.ref(arguments[it].untyped_storage(), forget) for it in self._frozen]
        ready = self._ready[key] = _Ready(call, changes, storages)
        if len(self._ready) > MOST_SETS:
            self._ready.popitem(last=False)
        return ready


def _raise(words: str, diagnostics: Any, *_: Any) -> None:
    raise UnsupportedError(words, diagnostics)


class _Loaded:
    """A piece, which takes its inputs and its outputs."""

    def __init__(self, piece: Piece, arguments: Sequence[Any], options: Options) -> None:
        self._piece, self._options = piece, options
        self._gpu = piece.device.index if piece.device.type == "cuda" else None
        self._weights = {name: weakref.ref(arguments[it]) for name, it in piece.frozen.items()}
        self._load(is_large=False)
        if self._gpu is None and self._program.device == "sim" and options.device is None:
            _warn_of_sim()

    def _load(self, is_large: bool) -> None:
        weights = {name: each() for name, each in self._weights.items()}
        self._program = _compiled(self._piece, weights, self._options, is_large)
        self._call = self._program._repeated(_EXCHANGE)

    def __call__(self, inputs: tuple[Tensor, ...], outputs: tuple[Tensor, ...]) -> None:
        stream = 0 if self._gpu is None else torch._C._cuda_getCurrentRawStream(self._gpu)
        # The default stream is never captured.
        if stream and _pytorch.is_capturing(self._piece.device):
            _captured.add(self._program)
        try:
            self._call(stream, inputs, outputs)
        except Error as error:
            # Indices of 64 bits are slower, so they wait until a dynamic size needs them.
            if "--large-tensors" not in str(error) or any(
                it() is None for it in self._weights.values()
            ):
                raise
            try:
                self._load(is_large=True)
            except UnsupportedError:
                # PyTorch would start the graph again, and change the arguments a second time.
                if self._piece.is_after_write:
                    raise error from None
                raise
            self(inputs, outputs)


@functools.cache
def _warn_of_sim() -> None:
    words = (
        "tosac found no GPU, and runs this model on its simulator, which is far slower than PyTorch"
    )
    warnings.warn(f'{words}; pass options={{"device": "sim"}} if you mean that', stacklevel=2)


def _compiled(piece: Piece, weights: dict[str, Any], options: Options, is_large: bool) -> Program:
    # PyTorch for ROCm calls its GPUs cuda too.
    gpu = f"{'hip' if torch.version.hip else 'cuda'}:{piece.device.index}"
    name = options.device or ("auto" if piece.device.type == "cpu" else gpu)
    frozen = {name: packed.Weight.of(each) for name, each in weights.items()}
    try:
        with tempfile.NamedTemporaryFile(prefix="tosac-graph-") as file, shown("compiling a graph"):
            packed.write(file, piece.text, piece.constants | frozen)
            file.flush()
            return compile(
                file.name, device=name, keep_f64=True, large_tensors=is_large, **options.compiler
            )
    except Error as error:
        if error.kind not in _REFUSALS:
            raise
        first = next(each for each in error.diagnostics if each.kind != "note")
        raise UnsupportedError(
            f"it cannot be compiled: {first.message}", error.diagnostics
        ) from None
