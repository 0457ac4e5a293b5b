"""The cap on a fuzzing test's time."""

import signal
from contextlib import contextmanager

import pytest


@contextmanager
def time_cap(seconds=60):
    """Fail, rather than hang, on an input that makes a reader loop or wait."""
    previous = signal.signal(signal.SIGALRM, lambda *_: pytest.fail(f"still reading after {seconds} s"))
    signal.alarm(seconds)
    try:
        yield
    finally:
        signal.alarm(0)
        signal.signal(signal.SIGALRM, previous)
