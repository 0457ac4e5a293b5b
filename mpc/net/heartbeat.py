"""Tell a busy peer from a dead one, agree on who failed first, and agree that a run is over.

One thread serves a pulse connection to each peer. A message is two bytes, a `Sign` and the index of the
process that it is about, so no error text crosses the wire. Each side beats until it has both sent and
received DONE, and then sends BYE: whoever closes after a BYE leaves nothing unread, and so causes no reset.
"""

import select
import socket
import ssl
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from enum import IntEnum
from time import monotonic

from mpc.errors import Abandoned, PeerError

BEAT_SECONDS = 0.25
_RECORD = 1 << 14  # a read of this size leaves nothing behind in TLS's buffer, where poll cannot see it


class Sign(IntEnum):
    BEAT = 0
    DONE = 1
    BYE = 2
    FAILED = 3
    DIED = 4
    SILENT = 5
    ABSENT = 6
    REFUSED = 7
    MISBEHAVED = 8
    UNLINKED = 9


PROBLEMS = {
    Sign.FAILED: Abandoned.PROBLEM,
    Sign.DIED: "died, or its connection broke",
    Sign.SILENT: "stopped responding: it is frozen, or the link is cut",
    Sign.ABSENT: "did not connect in time",
    Sign.REFUSED: "has another job, version or certificate",
    Sign.MISBEHAVED: "broke off or departed from the protocol",
    Sign.UNLINKED: "could not link its workers with the others': a firewall may block the workers' ports",
}


def sign_of(error: PeerError) -> Sign:
    """What to tell the others of an error, which may come from the heartbeat of a worker's links."""
    return next((sign for sign, words in PROBLEMS.items() if error.problem.startswith(words)), Sign.MISBEHAVED)


@dataclass
class _Pulse:
    connection: ssl.SSLSocket
    heard_at: float = field(default_factory=monotonic)
    beat_at: float = 0.0
    sent: set[Sign] = field(default_factory=set)
    heard: set[Sign] = field(default_factory=set)
    unread: bytes = b""
    over: bool = False  # nothing more is to come from this peer


class Heartbeat:
    """Watches the peers. `failure` is the first that this process saw, was told of, or caused.

    From then on `on_failure(failure, seconds since)` is called in the watching thread, at every beat.
    """

    def __init__(
        self, me: str, everyone: Sequence[str], silence: float, on_failure: Callable[[PeerError, float], None]
    ) -> None:
        self.failure: PeerError | None = None
        self._me, self._everyone, self._silence, self._on_failure = me, everyone, silence, on_failure
        self._verdict, self._failed_at = (Sign.FAILED, me), 0.0
        self._pulses: dict[str, _Pulse] = {}
        self._done = self._closed = False
        self._changed = threading.Condition()
        self._bell, self._ear = socket.socketpair()
        self._thread = threading.Thread(target=self._run, name=f"heartbeat of {me}", daemon=True)
        self._thread.start()

    def watch(self, peer: str, connection: ssl.SSLSocket) -> None:
        connection.setblocking(False)
        with self._changed:
            self._pulses[peer] = _Pulse(connection)
        self._ring()

    def fail(self, sign: Sign, culprit: str, error: PeerError | None = None) -> None:
        """Record a failure and tell the peers, unless there has been one already."""
        with self._changed:
            if self.failure is None:
                self._verdict, self._failed_at = (sign, culprit), monotonic()
                self.failure = error or PeerError(culprit, PROBLEMS[sign])
                self._ring()

    def finish(self) -> None:
        """Tell the peers that this process needs nothing more from them."""
        self._done = True
        self._ring()

    def wait(self, condition: Callable[[], object], seconds: float) -> bool:
        """Wait for a condition, which is checked after each piece of news and each beat."""
        with self._changed:
            return bool(self._changed.wait_for(condition, seconds))

    def is_over(self) -> bool:
        """Whether every peer has finished, is gone, or knows of the failure."""
        return all(pulse.over for pulse in self._pulses.values())

    def close(self) -> None:
        self._closed = True
        self._ring()
        self._thread.join()
        for connection in (self._bell, self._ear, *(pulse.connection for pulse in self._pulses.values())):
            connection.close()

    def _ring(self) -> None:
        self._bell.send(b"\0")

    def _run(self) -> None:
        while not self._closed:
            poll = select.poll()
            poll.register(self._ear, select.POLLIN)
            with self._changed:
                for pulse in self._pulses.values():
                    if not pulse.over:
                        poll.register(pulse.connection, select.POLLIN)
            if self._ear.fileno() in dict(poll.poll(1000 * BEAT_SECONDS)):
                self._ear.recv(_RECORD)
            with self._changed:
                for peer, pulse in self._pulses.items():
                    if not pulse.over:
                        self._listen(peer, pulse)
                for pulse in self._pulses.values():
                    self._speak(pulse)
                self._changed.notify_all()
            if self.failure:
                self._on_failure(self.failure, monotonic() - self._failed_at)

    def _listen(self, peer: str, pulse: _Pulse) -> None:
        try:
            data = pulse.connection.recv(_RECORD)
        except ssl.SSLWantReadError, ssl.SSLWantWriteError:
            if monotonic() - pulse.heard_at > self._silence:
                pulse.over = True
                if not (self._done and Sign.DONE in pulse.heard):
                    self.fail(Sign.SILENT, peer)
            return
        except OSError:
            data = b""
        if not data:
            pulse.over = True
            if Sign.DONE not in pulse.heard:
                self.fail(Sign.DIED, peer)
            return
        pulse.heard_at, data = monotonic(), pulse.unread + data
        pulse.unread = data[len(data) & ~1 :]
        for sign, index in zip(data[::2], data[1::2], strict=False):
            self._understand(peer, pulse, sign, index)

    def _understand(self, peer: str, pulse: _Pulse, code: int, index: int) -> None:
        if code > max(Sign) or index >= len(self._everyone) or (code == Sign.BYE and not self._done):
            code, index = Sign.MISBEHAVED, self._everyone.index(peer)
        sign, culprit = Sign(code), self._everyone[index]
        pulse.heard.add(sign)
        pulse.over |= sign >= Sign.BYE
        if sign not in PROBLEMS:
            return
        if culprit == self._me:
            self.fail(sign, culprit, PeerError(peer, f"gave up, finding that {culprit} {PROBLEMS[sign]}"))
        elif culprit == peer or sign == Sign.FAILED:
            self.fail(sign, culprit)
        else:
            self.fail(sign, culprit, PeerError(culprit, f"{PROBLEMS[sign]} (reported by {peer})"))

    def _speak(self, pulse: _Pulse) -> None:
        if max(pulse.sent, default=Sign.BEAT) >= Sign.BYE:
            return
        if self.failure:
            self._say(pulse, *self._verdict)
        elif self._done and Sign.DONE not in pulse.sent:
            self._say(pulse, Sign.DONE, self._me)
            self._speak(pulse)
        elif self._done and Sign.DONE in pulse.heard:
            self._say(pulse, Sign.BYE, self._me)
        elif monotonic() - pulse.beat_at >= BEAT_SECONDS:
            pulse.beat_at = monotonic()
            self._say(pulse, Sign.BEAT, self._me)

    def _say(self, pulse: _Pulse, sign: Sign, about: str) -> None:
        pulse.sent.add(sign)
        with suppress(OSError):  # a broken connection shows when it is next read
            pulse.connection.send(bytes([sign, self._everyone.index(about)]))
