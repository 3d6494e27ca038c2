"""Loops, branches and checks."""

from collections.abc import Callable, Sequence

from torch import Tensor

from . import emit
from .function import current, quoted
from .value import Size, Value, is_empty

Body = Callable[..., Sequence[Tensor]]


def _scalar(flag: Tensor) -> str:
    return current().add(f"tensor.extract {emit.reshaped(flag, []).ssa}[] : tensor<i1>")


def check(holds: Tensor, otherwise: str) -> None:
    """All of `holds` must be true. A flag tells, so that a call on a GPU need not wait."""
    if is_empty(holds.shape):
        return
    flag = emit.reduced(holds, range(holds.dim()), "arith.andi", True) if holds.dim() else holds
    add_flag(flag, otherwise)


def add_flag(flag: Tensor, otherwise: str) -> None:
    function = current()
    if function.is_in_region:
        assert_flag(flag, otherwise)
    elif otherwise in function.checks:
        function.checks[otherwise] = emit.elementwise(
            "arith.andi", function.checks[otherwise], flag
        )
    else:
        function.checks[otherwise] = flag


def assert_flag(flag: Tensor, otherwise: str) -> None:
    current().add_several(f"cf.assert {_scalar(flag)}, {quoted(otherwise)}", 0)


def _listed(values: Sequence[Tensor]) -> tuple[str, str]:
    return ", ".join(each.ssa for each in values), ", ".join(each.mlir_type for each in values)


def _like(names: Sequence[str], values: Sequence[Tensor]) -> list[Value]:
    return [Value(name, it.shape, it.dtype) for name, it in zip(names, values, strict=True)]


def _yielding(body: Callable[[], Sequence[Tensor]], like: Sequence[Tensor]) -> str:
    def fill() -> str:
        results = [emit.conformed(it, own.shape) for it, own in zip(body(), like, strict=True)]
        return "scf.yield {} : {}".format(*_listed(results))

    return current().region(fill)


def _carried(start: Sequence[Tensor]) -> tuple[list[Value], str]:
    inner = _like([current().fresh() for _ in start], start)
    return inner, ", ".join(f"{own.ssa} = {it.ssa}" for own, it in zip(inner, start, strict=True))


def counted(count: Size, start: Sequence[Tensor], body: Body) -> list[Value]:
    """`body` gets the name of the counter, and then what the loop carries."""
    function = current()
    counter, (inner, carried) = function.fresh(), _carried(start)
    first, end, step = map(function.index, (0, count, 1))
    head = f"scf.for {counter} = {first} to {end} step {step} iter_args({carried})"
    text = (
        f"{head} -> ({_listed(start)[1]}) {{\n{_yielding(lambda: body(counter, *inner), start)}}}"
    )
    return _like(function.add_several(text, len(start)), start)


def repeated(start: Sequence[Tensor], test: Callable[..., Tensor], body: Body) -> list[Value]:
    function, types = current(), _listed(start)[1]
    (tested, carried), (inner, _) = _carried(start), _carried(start)
    before = function.region(
        lambda: f"scf.condition({_scalar(test(*tested))}) {_listed(tested)[0]} : {types}"
    )
    head = ", ".join(f"{each.ssa}: {each.mlir_type}" for each in inner)
    after = _yielding(lambda: body(*inner), start)
    text = f"scf.while ({carried}) : ({types}) -> ({types}) {{\n{before}}}"
    text += f" do {{\n^bb0({head}):\n{after}}}"
    return _like(function.add_several(text, len(start)), start)


def chosen(test: Tensor, then: Body, otherwise: Body, like: Sequence[Tensor]) -> list[Value]:
    """The results have the types of `like`."""
    head = f"scf.if {_scalar(test)} -> ({_listed(like)[1]})"
    text = f"{head} {{\n{_yielding(then, like)}}} else {{\n{_yielding(otherwise, like)}}}"
    return _like(current().add_several(text, len(like)), like)
