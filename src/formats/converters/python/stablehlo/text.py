"""The program's text, and the few operations that the rules come down to."""

import math
import re
import struct
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from ..refusal import OVER_LIMIT, RefusalError

# The compiler's own limit.
_MOST_OPERATIONS = 250_000

Shape = Sequence[int]


@dataclass(frozen=True)
class Value:
    name: str
    shape: tuple[int, ...]
    # MLIR's, with no sign.
    element: str
    is_unsigned: bool = False

    @property
    def type(self) -> str:
        return f"tensor<{''.join(f'{size}x' for size in self.shape)}{self.element}>"

    @property
    def is_float(self) -> bool:
        return not self.element.startswith("i")

    @property
    def bits(self) -> int:
        return int(re.findall(r"\d+", self.element)[0])

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def is_empty(self) -> bool:
        return 0 in self.shape

    def named(self, name: str) -> "Value":
        return replace(self, name=name)

    def shaped(self, shape: Shape) -> "Value":
        return replace(self, shape=tuple(shape))

    def of(self, element: str, is_unsigned: bool = False) -> "Value":
        return replace(self, element=element, is_unsigned=is_unsigned)

    def by_kind(self, real: str, signed: str, unsigned: str = "") -> str:
        """A boolean counts as unsigned."""
        if self.is_float:
            return real
        return unsigned or signed if self.is_unsigned or self.bits == 1 else signed


def loops(numbers: Sequence[int]) -> list[str]:
    return [f"d{number}" for number in numbers]


def array(numbers: Shape) -> str:
    return f"array<i64{': ' * bool(numbers)}{', '.join(map(str, numbers))}>"


def window(starts: Shape, shape: Shape, steps: Shape, tensors: int, indices: int) -> str:
    """The attributes of a slice, whose operands are so many tensors and then indices."""
    lists = f"static_offsets = {array(starts)}, static_sizes = {array(shape)}"
    counts = ", ".join(map(str, [*[1] * tensors, indices, 0, 0]))
    return f"{lists}, static_strides = {array(steps)}, operandSegmentSizes = array<i32: {counts}>"


def quoted(text: str) -> str:
    is_plain = set(range(32, 127)) - set(b'"\\')
    return '"' + "".join(chr(it) if it in is_plain else f"\\{it:02X}" for it in text.encode()) + '"'


class Writer:
    def __init__(self) -> None:
        self.lines: list[str] = []
        # The combiners.
        self.functions: list[str] = []
        self.origin = ""
        self.has_resources = False
        # By name: the one element of a constant that has no other, and the axis of an iota.
        self.splats: dict[str, str] = {}
        self.iotas: dict[str, int] = {}
        self._count = 0

    def fresh(self) -> str:
        self._count += 1
        if self._count > _MOST_OPERATIONS:
            raise RefusalError(OVER_LIMIT, f"the program has over {_MOST_OPERATIONS} operations")
        return f"%v{self._count}"

    def line(self, text: str) -> str:
        """An operation with one result, which it names."""
        name = self.fresh()
        self.lines.append(f"{name} = {text}")
        return name

    def several(
        self,
        name: str,
        operands: Sequence[Value | tuple[str, str]],
        results: Sequence[Value],
        attributes: str = "",
        regions: Sequence[str] = (),
    ) -> list[Value]:
        """An operand that is no tensor is its name and type. `results` give only their types."""
        pairs = [(each.name, each.type) if isinstance(each, Value) else each for each in operands]
        names, types = (", ".join(pair[side] for pair in pairs) for side in (0, 1))
        inner = f" ({', '.join(regions)})" if regions else ""
        listed = ", ".join(filter(None, [attributes, f"tosac.origin = {quoted(self.origin)}"]))
        made, own = ", ".join(each.type for each in results), self.fresh()
        head = f"{own}:{len(results)} = " * bool(results)
        self.lines.append(f'{head}"{name}"({names}){inner} {{{listed}}} : ({types}) -> ({made})')
        return [each.named(f"{own}#{number}") for number, each in enumerate(results)]

    def one(
        self,
        name: str,
        operands: Sequence[Value | tuple[str, str]],
        like: Value,
        attributes: str = "",
        regions: Sequence[str] = (),
    ) -> Value:
        if like.is_empty:
            return self.empty(like)
        return self.several(name, operands, [like], attributes, regions)[0]

    def region(self, arguments: Sequence[str], fill: Callable[[list[str]], str]) -> str:
        """`fill` gets names for arguments of these types, and returns the terminator."""
        names, outer, self.lines = [self.fresh() for _ in arguments], self.lines, []
        end = fill(names)
        head = ", ".join(f"{name}: {own}" for name, own in zip(names, arguments, strict=True))
        inner, self.lines = self.lines, outer
        return "\n".join(["{", f"^bb0({head}):", *inner, end, "}"])

    def empty(self, like: Value) -> Value:
        return like.named(self.line(f"tensor.empty() : {like.type}"))

    def full(self, like: Value, number: float) -> Value:
        if like.is_float and like.element != "f64":
            return self.resized(self.full(like.of("f64"), number), like.element)
        bits = struct.pack(">d", number).hex().upper()
        return self.splat(like, f"0x{bits}" if like.is_float else str(int(number)))

    def splat(self, like: Value, literal: str) -> Value:
        made = self.one("arith.constant", [], like, f"value = dense<{literal}> : {like.type}")
        self.splats[made.name] = literal
        return made

    def resized(self, x: Value, element: str) -> Value:
        """From one float type to another."""
        if x.element == element:
            return x
        if x.bits == x.of(element).bits:
            return self.resized(self.resized(x, "f32"), element)
        return self.one(
            "arith.extf" if x.bits < x.of(element).bits else "arith.truncf", [x], x.of(element)
        )

    def apply(
        self, name: str, *operands: Value | float, like: Value | None = None, attributes: str = ""
    ) -> Value:
        """Elementwise. What has rank 0 broadcasts. The last tensor gives the type."""
        tensors = [each for each in operands if isinstance(each, Value)]
        whole = tensors[-1].shaped(max((each.shape for each in tensors), key=len))
        spread = [
            self.spread(each, whole.shape) if isinstance(each, Value) else self.full(whole, each)
            for each in operands
        ]
        return self.one(name, spread, (like or whole).shaped(whole.shape), attributes)

    def spread(self, x: Value, shape: Shape) -> Value:
        return x if x.shape == tuple(shape) else self.viewed(x, shape, [])

    def compare(self, relation: str, x: Value, y: Value | float) -> Value:
        """`relation` is eq, ne, lt, le, gt or ge."""
        number = ["eq", "ne", "lt", "le", "gt", "ge"].index(relation)
        if x.is_float:
            predicate = [1, 13, 4, 5, 2, 3][number]
        else:
            predicate = number + 4 * (number > 1 and (x.is_unsigned or x.bits == 1))
        name, attribute = x.by_kind("arith.cmpf", "arith.cmpi"), f"predicate = {predicate} : i64"
        return self.apply(name, x, y, like=x.of("i1"), attributes=attribute)

    def select(self, test: Value, then: Value | float, otherwise: Value | float) -> Value:
        return self.apply("arith.select", test, then, otherwise)

    def generic(
        self,
        placed: Sequence[tuple[Value, Sequence[str]]],
        start: Value,
        reduced: int,
        body: Callable[[list[str]], str],
    ) -> Value:
        """Its loops are those of `start`, and `reduced` more. `body` gets an element of each."""
        placed = [*placed, (start, loops(range(start.rank)))]
        if any(each.is_empty for each, _ in placed):
            return start
        every = ", ".join(loops(range(start.rank + reduced)))
        maps = ", ".join(f"affine_map<({every}) -> ({', '.join(at)})>" for _, at in placed)
        kinds = ["parallel"] * start.rank + ["reduction"] * reduced
        attributes = (
            f"indexing_maps = [{maps}], operandSegmentSizes = array<i32: {len(placed) - 1}, 1>, "
            f"iterator_types = [{', '.join(f'#linalg.iterator_type<{kind}>' for kind in kinds)}]"
        )
        region = self.region(
            [each.element for each, _ in placed],
            lambda names: f"linalg.yield {body(names)} : {start.element}",
        )
        return self.one("linalg.generic", [each for each, _ in placed], start, attributes, [region])

    def viewed(self, x: Value, shape: Shape, source: Sequence[str]) -> Value:
        """`source` is an affine expression of the result's loops for each axis of `x`."""
        if x.name in self.splats:
            return self.splat(x.shaped(shape), self.splats[x.name])
        return self.generic([(x, source)], self.empty(x.shaped(shape)), 0, lambda names: names[0])

    def transposed(self, x: Value, order: Shape) -> Value:
        if [*order] == [*range(x.rank)]:
            return x
        source = loops([[*order].index(axis) for axis in range(x.rank)])
        return self.viewed(x, [x.shape[axis] for axis in order], source)

    def reshaped(self, x: Value, shape: Shape) -> Value:
        if x.shape == tuple(shape):
            return x
        if x.name in self.splats:
            return self.splat(x.shaped(shape), self.splats[x.name])
        own = f"!tosa.shape<{len(shape)}>"
        values = f"dense<{[*shape] or ''}> : tensor<{len(shape)}xindex>"
        sizes = self.line(f"tosa.const_shape {{values = {values}}} : () -> {own}")
        return self.one("tosa.reshape", [x, (sizes, own)], x.shaped(shape))

    def merged(self, x: Value, *groups: Shape) -> Value:
        """With one axis for each group of its own."""
        turned = self.transposed(x, [axis for group in groups for axis in group])
        return self.reshaped(turned, [math.prod(x.shape[axis] for axis in it) for it in groups])

    def sliced(self, x: Value, starts: Shape, shape: Shape, steps: Shape) -> Value:
        if x.shape == tuple(shape):
            return x
        return self.one(
            "tensor.extract_slice", [x], x.shaped(shape), window(starts, shape, steps, 1, 0)
        )

    def iota(self, like: Value, axis: int) -> Value:
        """As i64, in the shape of `like`."""

        def position(_: list[str]) -> str:
            place = self.line(f"linalg.index {axis} : index")
            return self.line(f"arith.index_cast {place} : index to i64")

        return self.generic([], self.empty(like.of("i64")), 0, position)

    def scalar(self, x: Value) -> str:
        return self.line(f"tensor.extract {x.name}[] : {x.type}")

    def custom(
        self,
        name: str,
        options: str,
        operands: Sequence[Value],
        results: Sequence[Value],
        more: str = "",
    ) -> list[Value]:
        """A scan, a sort or an update."""
        if any(each.is_empty for each in results):
            return [self.empty(each) for each in results]
        attributes = (
            f'domain_name = "tosac", operator_name = "{name}", implementation_attrs = "{options}"'
        )
        return self.several("tosa.custom", operands, results, attributes + more)
