"""`jit`, which compiles a JAX function with tosac."""

import functools
import inspect
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any

from ._compile import compile
from ._errors import Error, missing_extra
from ._program import Program

if find_spec("jax") is None:
    raise missing_extra("tosac.jax", "JAX", "jax")

import jax
import jax.extend
import jax.numpy as jnp
import numpy as np

__all__ = ["Function", "jit"]


def jit(
    function: Callable[..., Any],
    *,
    static_argnums: int | Iterable[int] = (),
    static_argnames: str | Iterable[str] = (),
    **options: Any,
) -> "Function":
    """As `jax.jit`, with the `options` of `tosac.compile`.

    It compiles once for each structure, shape and type of the arguments, and each value of the
    static ones. Under one of JAX's transformations, such as `grad`, JAX traces `function` itself.
    """
    return Function(function, static_argnums, static_argnames, options)


@dataclass(frozen=True)
class _Version:
    program: Program
    # The results' structure, with the shape and type of each.
    results: Any


class Function:
    """What `jit` returns."""

    def __init__(
        self,
        function: Callable[..., Any],
        numbers: int | Iterable[int],
        names: str | Iterable[str],
        options: dict[str, Any],
    ) -> None:
        functools.update_wrapper(self, function, updated=())
        self._function, self._options = function, options
        self._static = _static_places(function, numbers, names)
        self._versions: dict[tuple[Any, ...], _Version] = {}

    @property
    def programs(self) -> tuple[Program, ...]:
        """Those compiled so far. Their arguments and results are the pytrees' leaves."""
        return tuple(version.program for version in self._versions.values())

    def __get__(self, instance: object, owner: object = None) -> Any:
        return self if instance is None else functools.partial(self, instance)

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        given: dict[Any, Any] = {**dict(enumerate(arguments)), **keywords}
        places = [
            it + len(arguments) if isinstance(it, int) and it < 0 else it for it in self._static
        ]
        static = {place: given.pop(place) for place in places if place in given}
        leaves, structure = jax.tree.flatten([*given.values()])
        if not jax.core.trace_ctx.is_top_level():
            return self._function(*arguments, **keywords)
        types = tuple(map(jax.typeof, leaves))
        fixed = tuple((place, type(value), value) for place, value in static.items())
        key = (tuple(given), structure, types, fixed, _settings())
        if key not in self._versions:

            def flat(*leaves: Any) -> Any:
                trees = jax.tree.unflatten(structure, leaves)
                values: dict[Any, Any] = static | dict(zip(given, trees, strict=True))
                positional = [values.pop(number) for number in range(len(arguments))]
                return self._function(*positional, **values)

            self._versions[key] = self._compile(flat, types)
        version = self._versions[key]
        wanted, structure = jax.tree.flatten(version.results)
        made = version.program(*map(_lent, leaves, types)) if wanted else ()
        return jax.tree.unflatten(structure, map(_result, made, wanted))

    def _compile(self, flat: Callable[..., Any], types: tuple[Any, ...]) -> _Version:
        shapes = [jax.ShapeDtypeStruct(it.shape, it.dtype, weak_type=it.weak_type) for it in types]
        traced = jax.jit(flat, keep_unused=True).trace(*shapes)
        if traced.jaxpr.effects:
            raise Error(
                "the function has effects, such as printing, which tosac cannot run", "unsupported"
            )
        run = jax.extend.core.jaxpr_as_fun(traced.jaxpr)

        def carried(*bits: Any) -> list[Any]:
            return [*map(_as_bits, run(*map(_from_bits, bits, types)))]

        bits = [jax.eval_shape(_as_bits, shape) for shape in shapes]
        whole = jax.jit(carried, keep_unused=True).trace(*bits)
        try:
            # Where a function depends on the platform, it then does what it does on a GPU.
            lowered = whole.lower(lowering_platforms=("cuda",))
        except (NotImplementedError, ValueError) as error:
            raise Error(
                f"JAX cannot lower the function for tosac: {error}", "unsupported"
            ) from error
        return _Version(compile(lowered.as_text(debug_info=True), **self._options), traced.out_info)


def _static_places(
    function: Callable[..., Any], numbers: int | Iterable[int], names: str | Iterable[str]
) -> list[int | str]:
    """An argument is static whether it comes by its position or by its name."""
    places: list[int | str] = [*([numbers] if isinstance(numbers, int) else numbers)]
    places += [names] if isinstance(names, str) else names
    if places:
        for number, own in enumerate(inspect.signature(function).parameters.values()):
            if own.kind == own.POSITIONAL_OR_KEYWORD and {number, own.name} & {*places}:
                places += [number, own.name]
    return [*dict.fromkeys(places)]


def _settings() -> Hashable:
    """Those of JAX that change what a function traces to."""
    names = ("enable_x64", "default_prng_impl", "threefry_partitionable", "numpy_dtype_promotion")
    return tuple(getattr(jax.config, f"jax_{name}", None) for name in names)


def _is_key(dtype: Any) -> bool:
    return bool(jax.dtypes.issubdtype(dtype, jax.dtypes.prng_key))


def _as_bits(x: Any) -> Any:
    """tosac's arguments are never keys, nor of float0, nor unsigned beyond 16 bits."""
    if x.dtype == jax.dtypes.float0:
        return np.zeros(x.shape, bool)
    x = jax.random.key_data(x) if _is_key(x.dtype) else x
    return x.view(f"int{8 * x.dtype.itemsize}") if x.dtype in (np.uint32, np.uint64) else x


def _from_bits(bits: Any, like: Any) -> Any:
    if like.dtype == jax.dtypes.float0:
        return np.zeros(like.shape, like.dtype)
    if _is_key(like.dtype):
        return jax.random.wrap_key_data(bits.view(np.uint32), impl=like.dtype._impl)
    return bits if bits.dtype == like.dtype else bits.view(like.dtype)


def _lent(leaf: Any, like: Any) -> Any:
    """An array on a GPU stays there."""
    is_jax = isinstance(leaf, jax.Array)
    if is_jax and (_is_key(leaf.dtype) or any(it.platform != "cpu" for it in leaf.devices())):
        leaf = _as_bits(leaf)
        return np.asarray(leaf) if all(it.platform == "cpu" for it in leaf.devices()) else leaf
    return _as_bits(np.asarray(leaf, like.dtype))


def _result(made: Any, like: Any) -> Any:
    array = jnp.asarray(made) if isinstance(made, np.ndarray) else jnp.from_dlpack(made)
    if not jnp.issubdtype(array.dtype, jnp.floating):
        array = _from_bits(array, like)
    # tosac gives bf16 as f32, unless an argument is of ml_dtypes.
    if array.dtype != like.dtype or like.weak_type:
        cast = jax.extend.core.primitives.convert_element_type_p
        array = cast.bind(array, new_dtype=like.dtype, weak_type=like.weak_type, sharding=None)
    return array
