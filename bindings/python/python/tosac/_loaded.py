"""A bundle on its device, which all its entry functions share."""

import os
import threading
import weakref

from . import _native
from ._errors import Error

_SPAWN = 'start processes with multiprocessing.get_context("spawn")'


class Loaded:
    """It is loaded by the first call. Calls hold `lock`, and so take turns."""

    def __init__(self, bundle: _native.Bundle, choice: _native.DeviceChoice) -> None:
        self._bundle, self._has_several = bundle, len(bundle.entries) > 1
        self.program: _native.Program | None = None
        self._lock = threading.Lock()
        # The thread whose call is running a function of the user's.
        self.streaming: int | None = None
        # With no device to run on, the code can still be read and saved.
        self.device: _native.Device | None = None
        self.why_sim: str | None = None
        self._why_unusable: str | None = None
        try:
            self.device, self.why_sim = choice.device_for(bundle)
        except Error as error:
            self._why_unusable = str(error)
        _all.add(self)

    @property
    def lock(self) -> "threading.Lock":
        if self.streaming is not None and self.streaming == threading.get_ident():
            raise Error("a program cannot be called from its own `on_round`", "usage")
        return self._lock

    def selecting(self, entry: str, is_repeated: bool = False) -> _native.Program:
        """The program, ready for calls of that entry while the caller holds the lock."""
        if self._why_unusable or self.device is None:
            raise Error(str(self._why_unusable), "unavailable")
        if self.program is None:
            load = self.device.load_repeated if is_repeated else self.device.load
            self.program = load(self._bundle)
        if self._has_several:
            self.program.select(entry)
        return self.program

    def after_fork(self) -> None:
        was_busy, self._lock, self.streaming = self._lock.locked(), threading.Lock(), None
        if self.device and self.device.name != "sim":
            self._why_unusable = f"{self.device.name} cannot be used after a fork; {_SPAWN}"
        # Source code on sim runs in a process that only the parent may talk to.
        elif self.program and (was_busy or self._bundle.target != "ptx"):
            self.program = None
            if self._bundle.has_variables:
                self._why_unusable = f"the program's variables were lost in a fork; {_SPAWN}"


def _after_fork() -> None:
    for each in _all:
        each.after_fork()


_all: "weakref.WeakSet[Loaded]" = weakref.WeakSet()
os.register_at_fork(after_in_child=_after_fork)
