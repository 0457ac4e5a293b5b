"""Raise a peer's failure in a thread that is busy with something else."""

import ctypes
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from mpc.errors import PeerError

_WAKE = signal.SIGURG  # ignored by default, so one that comes late does no harm


class Interrupter:
    """Lets any thread raise an error in the one that is inside `allowed()`."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._target: int | None = None

    @contextmanager
    def allowed(self) -> Iterator[None]:
        on_main = threading.current_thread() is threading.main_thread()
        # The handler's running is enough to end a sleep or a wait for a lock with the pending error.
        previous = signal.signal(_WAKE, lambda *_: None) if on_main else None
        self._target = threading.get_ident()
        try:
            yield
        finally:
            try:
                with self._lock:
                    self._target = None
            finally:
                self._target = None
                if previous is not None:
                    signal.signal(_WAKE, previous)

    def interrupt(self, error: PeerError) -> None:
        """The error arrives when the thread next runs Python code: a kernel finishes first."""

        class Interruption(PeerError):  # CPython takes a class here, and calls it with no arguments
            def __init__(self) -> None:
                super().__init__(error.peer, error.problem)

        with self._lock:
            if (target := self._target) is not None:
                ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(target), ctypes.py_object(Interruption))
                if target == threading.main_thread().ident:
                    signal.pthread_kill(target, _WAKE)
