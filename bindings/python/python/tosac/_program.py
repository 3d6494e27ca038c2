"""A compiled program, and calls of it."""

import os
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from . import _checked, _child, _native
from ._errors import Diagnostic, Error
from ._gpu_array import GpuArray
from ._loaded import Loaded
from ._types import DTYPES, Lent, TensorType, from_native

if TYPE_CHECKING:
    from ._watcher import Watcher


class Program:
    """What `compile` and `load` return. Call it with the arguments in order.

    It is loaded on its device by the first call. Any thread may call it, and calls take turns.
    The constructor is private. A pickle is for the same version of tosac; `save` is for any later.
    """

    def __init__(
        self,
        bundle: _native.Bundle,
        device_name: str,
        loaded: Loaded,
        notes: Sequence[Diagnostic] = (),
        cached: bool = False,
    ) -> None:
        self._bundle, self._device_name, self._loaded = bundle, device_name, loaded
        self._notes, self._cached, self._entry = tuple(notes), cached, bundle.entry
        self._inputs, self._outputs = from_native(bundle.inputs), from_native(bundle.outputs)
        self._others: dict[str, Program] = {}

    @property
    def entries(self) -> tuple[str, ...]:
        """The names of the entry functions. A call runs the first."""
        return tuple(self._bundle.entries)

    def entry(self, name: str) -> "Program":
        """The program whose calls run that entry function, on these weights and variables."""
        if not isinstance(name, str):
            raise Error(f"expected an entry's name, not {type(name).__name__}", "usage")
        if name == self._entry:
            return self
        if name not in self._others:
            bundle = self._bundle.with_entry(name)
            other = Program(bundle, self._device_name, self._loaded, self._notes, self._cached)
            self._others[name] = other
        return self._others[name]

    @property
    def inputs(self) -> tuple[TensorType, ...]:
        """The types of the arguments, in order."""
        return self._inputs

    @property
    def outputs(self) -> tuple[TensorType, ...]:
        """The types of the results, in order."""
        return self._outputs

    @property
    def input_names(self) -> tuple[str, ...]:
        """One for each argument, or none if the model has no names."""
        return tuple(self._bundle.input_names)

    @property
    def output_names(self) -> tuple[str, ...]:
        """One for each result, or none if the model has no names."""
        return tuple(self._bundle.output_names)

    @property
    def target(self) -> str:
        """The language of the code, such as "ptx"."""
        return self._bundle.target

    @property
    def arch(self) -> str:
        """The architecture that it was compiled for, such as "sm_80"."""
        return self._bundle.arch

    @property
    def device(self) -> str | None:
        """The GPU's product name, "sim", or None if nothing here runs the code."""
        return self._loaded.device.name if self._loaded.device else None

    @property
    def notes(self) -> tuple[Diagnostic, ...]:
        """What the compiler remarked on, and why "auto" chose sim if it did."""
        why_sim = self._loaded.why_sim
        if not why_sim:
            return self._notes
        return (*self._notes, Diagnostic("note", f"running on sim, since {why_sim}"))

    @property
    def cached(self) -> bool:
        """Whether it came from the compile cache."""
        return self._cached

    @property
    def launch_count(self) -> int:
        """The launch and copy sites. One in a loop counts once."""
        return self._bundle.launch_count

    @property
    def graph_launches(self) -> int:
        """How many CUDA or HIP graphs its calls have launched so far."""
        with self._loaded.lock:
            return self._loaded.program.graph_launches() if self._loaded.program else 0

    @property
    def files(self) -> dict[str, bytes]:
        """The generated code, by its file names in a bundle."""
        return self._bundle.code()

    @property
    def source(self) -> str:
        """The kernels' code. SPIR-V is disassembled."""
        return "".join(
            f"// {name}\n{_disassemble(code)}" if name.endswith(".spv") else code.decode()
            for name, code in self.files.items()
            if not name.startswith("model.")
        )

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Writes a bundle, whole or not at all. Replaces an earlier one, but no other folder."""
        self._bundle.save(_checked.path("folder", folder))

    def __call__(
        self, *arguments: Any, stream: int | None = None, out: Sequence[Any] | None = None
    ) -> tuple[Any, ...]:
        """Returns the results, as the kind of tensor that the arguments are.

        Arguments that have names may come as one mapping from those.
        `stream` is a CUDA or HIP stream's handle, for GPU arrays of other libraries than PyTorch.
        `out` has, for each result, None or a tensor of NumPy or PyTorch to fill. That may be one of
        the arguments, which on a GPU is then updated where it is if the program allows that.
        """
        return self._call(arguments, stream, out, None)

    def run_streaming(
        self,
        *arguments: Any,
        watch: Iterable[int],
        on_round: Callable[..., Any],
        out: Sequence[Any] | None = None,
    ) -> tuple[Any, ...]:
        """As a call, and shows `on_round` some results after each round of the last loop.

        `watch` has their numbers. Each must be a value that the loop carries, or one that a single
        kernel makes of such values. `on_round` gets the number of rounds that are done, and then a
        NumPy array for each. Assertions are checked only at the end.

        If it returns True or raises, the loop ends and the rest of the program runs. A GPU may have
        one more round queued by then, which counts in the results and is not shown.
        """
        from ._watcher import watcher

        return self._call(arguments, None, out, watcher(watch, on_round, len(self._outputs)))

    def _call(
        self,
        arguments: tuple[Any, ...],
        stream: int | None,
        out: Sequence[Any] | None,
        watcher: "Watcher | None",
    ) -> tuple[Any, ...]:
        # NumPy is slow to import, and the `tosac` command passes through this package.
        from . import _tensors

        is_named = self.input_names or self.output_names
        if len(arguments) == 1 and isinstance(arguments[0], Mapping) and is_named:
            arguments = self._in_order(arguments[0])
        if len(arguments) != len(self._inputs):
            raise self._wrong_count(len(arguments))
        home = _tensors.home_of(arguments, stream)
        lent = _tensors.lend(arguments, self._inputs, home.stream)
        given = _tensors.lend_results(out, self._outputs, home)
        if isinstance(home, _tensors.OtherGpu):
            if watcher:
                raise Error("streaming takes tensors on the host, or PyTorch's", "usage")
            with self._loaded.lock:
                made = self._load().call_allocating(lent, home.stream, _in_main_thread())
            results = tuple(map(GpuArray, made))
        else:
            types = self._bundle.result_types(lent)
            empty = [
                given.get(number) or home.allocate(DTYPES[element], shape)
                for number, (element, shape) in enumerate(types)
            ]
            self._call_into(lent, [place for _, place in empty], home.stream, watcher)
            results = tuple(
                result if number in given else home.finish(result, place)
                for number, (result, place) in enumerate(empty)
            )
        if stream is None and _tensors.must_wait(arguments):
            with self._loaded.lock:
                self._load().wait()
        return results

    def _call_into(
        self,
        inputs: Sequence[Lent],
        outputs: Sequence[Lent],
        stream: int,
        watcher: "Watcher | None",
    ) -> None:
        with self._loaded.lock:
            if watcher is None:
                return self._load().call(inputs, outputs, stream, _in_main_thread())
            try:
                self._loaded.streaming = threading.get_ident()
                self._load().call_streaming(inputs, outputs, stream, _in_main_thread(), watcher)
            finally:
                self._loaded.streaming = None

    def _repeated(self, exchange: _native.Exchange) -> Callable[..., None]:
        """A function of a stream, the inputs and the outputs, for a framework's many calls."""

        def call(stream: int, inputs: tuple[Any, ...], outputs: tuple[Any, ...]) -> None:
            with self._loaded.lock:
                self._load(True).call_repeated(exchange, inputs, outputs, stream, _in_main_thread())

        return call

    def _load(self, is_repeated: bool = False) -> _native.Program:
        return self._loaded.selecting(self._entry, is_repeated)

    def _in_order(self, named: Mapping[str, Any]) -> tuple[Any, ...]:
        if {*named} != {*self.input_names}:
            raise Error(f"@{self._entry} takes {[*self.input_names]}, not {[*named]}", "argument")
        return tuple(named[name] for name in self.input_names)

    def _wrong_count(self, given: int) -> Error:
        wanted = len(self._inputs)
        which = (
            f"input {given}, {self._inputs[given]}, is missing"
            if given < wanted
            else f"there is no input {wanted}"
        )
        plural = "" if wanted == 1 else "s"
        count = f"@{self._bundle.entry} takes {wanted} argument{plural}, not {given}"
        return Error(f"{count}: {which}", "argument")

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickle, (self._bundle.pack(), self._device_name)

    def __repr__(self) -> str:
        inputs, outputs = (", ".join(map(str, types)) for types in (self._inputs, self._outputs))
        where = f"{self.target} for {self.arch}, on {self.device or 'no device'}"
        return f"<tosac.Program @{self._bundle.entry}({inputs}) -> ({outputs}); {where}>"


def _in_main_thread() -> bool:
    """Only there does Python handle signals."""
    return threading.current_thread() is threading.main_thread()


def _unpickle(packed: bytes, device: str) -> Program:
    bundle = _native.Bundle.unpack(packed)
    return Program(bundle, device, Loaded(bundle, _native.DeviceChoice(device)))


def _disassemble(module: bytes) -> str:
    with _child.run([_child.PROGRAM, "disasm", "-"], module) as ended:
        if ended.status:
            raise Error(f"`tosac disasm` {ended.last_words()}")
        return ended.output.read().decode()
