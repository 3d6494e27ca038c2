"""A pure ATen graph, and its compiled versions for the sizes and weights that it has met."""

import threading
import weakref
from collections import OrderedDict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.fx import GraphModule, Node

from .._errors import Error
from .options import Options
from .unsupported import UnsupportedError, summary
from .version import Version

# Each holds device memory.
MOST_VERSIONS = 32


@dataclass(frozen=True)
class _Entry:
    # Or why there is none.
    version: Version | UnsupportedError
    # While these live, no other weight can come to have their addresses.
    storages: list["weakref.ref[Any]"]
    # PyTorch's counts of the changes to each weight.
    changes: list[int]

    def has_outlived_weights(self) -> bool:
        return any(storage() is None for storage in self.storages)


class Graph:
    # Tells AOTAutograd to pass the arguments as one list.
    _boxed_call = True

    def __init__(self, module: GraphModule, weights: Sequence[int], options: Options) -> None:
        """`weights` are the positions of the arguments to compile in as constants."""
        self._module, self._weights, self._options = module, weights, options
        # Dynamo's guards vouch for the others.
        examples = (node.meta.get("val") for node in module.graph.find_nodes(op="placeholder"))
        self._varying = [index for index, each in enumerate(examples) if not _is_static(each)]
        # No guard sees where a tensor starts in its storage. Few graphs care.
        self._reads_offsets = any(map(_reads_offset, module.graph.nodes))
        self._entries: OrderedDict[Hashable, _Entry] = OrderedDict()
        self._lock = threading.Lock()

    def __call__(self, arguments: list[Any]) -> list[Any]:
        version = self._version_for(arguments)
        if isinstance(version, UnsupportedError):
            raise UnsupportedError(str(version), version.diagnostics)
        return version(arguments)

    def _version_for(self, arguments: list[Any]) -> Version | UnsupportedError:
        # A tensor that was made in inference mode has no count of its changes.
        frozen = {i: arguments[i] for i in self._weights if _counts_changes(arguments[i])}
        placed = arguments if self._reads_offsets else ()
        key = (
            *(_sizes(arguments[index]) for index in self._varying),
            *(each.storage_offset() for each in placed if isinstance(each, Tensor)),
            *((index, weight.data_ptr()) for index, weight in frozen.items()),
        )
        changes = [weight._version for weight in frozen.values()]
        with self._lock:
            entry = self._entries.get(key)
            if entry is None or entry.changes != changes or entry.has_outlived_weights():
                self._forget_old_weights()
                storages = [weakref.ref(weight.untyped_storage()) for weight in frozen.values()]
                entry = _Entry(self._compile(arguments, set(frozen)), storages, changes)
                self._entries[key] = entry
            self._entries.move_to_end(key)
            if len(self._entries) > MOST_VERSIONS:
                self._entries.popitem(last=False)
        return entry.version

    def _forget_old_weights(self) -> None:
        for key, entry in list(self._entries.items()):
            if entry.has_outlived_weights():
                del self._entries[key]

    def _compile(self, arguments: list[Any], frozen: set[int]) -> Version | UnsupportedError:
        try:
            return Version(self._module, arguments, frozen, self._options)
        except UnsupportedError as error:
            return UnsupportedError(summary(error), error.diagnostics)
        except (Error, TimeoutError):
            # Not the graph's fault: a wrong option, a missing device, or the user's alarm.
            raise
        except Exception as error:
            return UnsupportedError(summary(error))


def _is_static(example: object) -> bool:
    if not isinstance(example, Tensor):
        return False
    return not any(isinstance(size, torch.SymInt) for size in (*example.shape, *example.stride()))


def _reads_offset(node: Node) -> bool:
    return any(name in str(node.target) for name in ("as_strided", "storage_offset"))


def _counts_changes(argument: object) -> bool:
    return isinstance(argument, Tensor) and not argument.is_inference()


def _sizes(argument: Any) -> Hashable:
    return (argument.shape, argument.stride()) if isinstance(argument, Tensor) else repr(argument)
