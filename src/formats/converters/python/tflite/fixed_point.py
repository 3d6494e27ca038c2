"""The 16-bit sigmoid and tanh of LiteRT's integer LSTM, bit for bit, as tables.

They are gemmlowp's: a series for the exponential, and Newton's method for the division. An argument
has `whole` bits before its point, and a result none.
"""

import math

_ONE = 32767
INPUTS = range(-32768, 32768)


def _saturated(x: int) -> int:
    return max(-_ONE - 1, min(x, _ONE))


def _times(x: int, y: int) -> int:
    return _saturated((x * y + (1 << 14)) >> 15)


def _shifted(x: int, by: int) -> int:
    """Ties go away from zero."""
    return (x + (1 << (by - 1)) - (x < 0)) >> by


def _fixed(real: float, whole: int = 0) -> int:
    return round(real * (1 << (15 - whole)))


def _exp(x: int, whole: int) -> int:
    """Of a negative number."""
    quarter = 1 << (13 - whole)
    rest = x % quarter - quarter
    y = (rest << whole) + _fixed(1 / 8)
    square = _times(y, y)
    high = _shifted(_times(square, square), 2) + _times(square, y)
    series = y + _shifted(_times(high, _fixed(1 / 3)) + square, 1)
    middle = _fixed(math.exp(-1 / 8))
    made = _saturated(middle + _times(middle, series))
    for bit in range(whole + 2):
        if (rest - x) & (quarter << bit):
            made = _times(made, _fixed(math.exp(-(2**bit) / 4)))
    return made


def _two_over_one_plus(x: int) -> int:
    """With two bits before the point."""
    half = (x + _ONE + 1) >> 1
    made = _fixed(48 / 17, 2) + _times(half, _fixed(-32 / 17, 2))
    for _ in range(3):
        made += _saturated(_times(made, _fixed(1, 2) - _times(half, made)) << 2)
    return made


def sigmoid(whole: int) -> list[int]:
    above = {x: _saturated(_two_over_one_plus(_exp(x, whole)) << 1) for x in INPUTS if x < 0}
    return [_ONE - above[x] if x < 0 else above.get(-x, _fixed(1 / 2)) for x in INPUTS]


def tanh(whole: int) -> list[int]:
    above = {
        x: _saturated((_two_over_one_plus(_exp(x, whole + 1)) - _fixed(1, 2)) << 2)
        for x in INPUTS
        if x < 0
    }
    return [-above[x] if x < 0 else above.get(-x, 0) for x in INPUTS]
