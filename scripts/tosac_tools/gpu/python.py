"""Makes a piece of each check of the Python package."""

from collections.abc import Iterator
from functools import partial

from .pieces import Piece
from .report import Outcome
from .visit import Visit


def python(visit: Visit) -> list[Piece]:
    # The package can be imported only once it is laid out.
    from .streams import Bench, checks

    def work(name: str) -> Iterator[Outcome]:
        why = checks()[name](Bench(visit.options.device))
        yield Outcome(name, "skipped" if why else "passed", why)

    wanted = filter(visit.wants, checks())
    return [Piece("python", name, partial(work, name), seconds=90) for name in wanted]
