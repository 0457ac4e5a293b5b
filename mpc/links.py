"""One process's connections to the others: framed messages, counted by phase."""

import json
import select
import socket
import ssl
import struct
from collections import defaultdict, deque
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from time import perf_counter
from typing import Any

import numpy as np

from mpc.errors import PeerError

DEALER = "dealer"
JSON_LIMIT = 1 << 24

# A frame is its payload's length, the sender's round, and the payload.
HEADER = struct.Struct("<QI")
_OTHER = "other"  # the phase outside all others
_SEND_BUFFER = 4 << 20
_SMALL = 1 << 14  # a payload up to this size is copied behind its header, to save a system call
_NOT_READY = (BlockingIOError, ssl.SSLWantReadError, ssl.SSLWantWriteError)

Payload = bytes | bytearray | np.ndarray


@dataclass
class Cost:
    """What one process spent in one phase.

    `bytes` is what it sent to anyone plus what it received from the dealer, so the parties' figures add up
    to the traffic on all links. `rounds` is the longest chain of messages between parties, each sent after
    the one before it arrived.
    """

    bytes: int = 0
    rounds: int = 0
    seconds: float = 0.0


def widen(connection: socket.socket) -> socket.socket:
    """Give a Unix socket a large buffer, which unlike TCP it does not grow by itself."""
    with suppress(OSError):  # past its limit, Linux rounds down and macOS refuses
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, _SEND_BUFFER)
    return connection


class Links:
    """Framed messages over connected sockets, plain or TLS, for use by one thread.

    `send` never blocks, and every wait also writes what is queued, so two sides may both send a message
    of any size before either receives.
    """

    def __init__(self, sockets: Mapping[str, socket.socket]) -> None:
        self.sockets = dict(sockets)
        self.costs: defaultdict[str, Cost] = defaultdict(Cost)
        self._queues: dict[str, deque[memoryview]] = {peer: deque() for peer in sockets}
        self._queued = 0
        self._round = 0
        self._cost = self.costs[_OTHER]
        self._since = perf_counter()
        for connection in self.sockets.values():
            connection.setblocking(False)

    @contextmanager
    def phase(self, name: str) -> Iterator[None]:
        """Count what happens in this block under `name`, and not under the phase around it."""
        outer = self._charge(self.costs[name])
        try:
            yield
        finally:
            self._charge(outer)

    def _charge(self, cost: Cost) -> Cost:
        previous, now = self._cost, perf_counter()
        previous.seconds += now - self._since
        self._cost, self._since = cost, now
        return previous

    def take_costs(self) -> dict[str, Cost]:
        """The costs so far, after which counting starts again. Call it outside any phase."""
        costs, self.costs = dict(self.costs), defaultdict(Cost)
        self._charge(self.costs[_OTHER])
        return costs

    def add_costs(self, lanes: Sequence[Mapping[str, Cost]]) -> None:
        """Count what other links spent side by side. What they spent outside a phase goes to the current one."""
        for name in dict.fromkeys(name for lane in lanes for name in lane):
            cost = self._cost if name == _OTHER else self.costs[name]
            cost.bytes += sum(lane[name].bytes for lane in lanes if name in lane)
            cost.rounds += max(lane[name].rounds for lane in lanes if name in lane)

    def send(self, peer: str, payload: Payload) -> None:
        """Queue a message. The payload must be contiguous, and must not change afterwards."""
        data = payload.reshape(-1).view(np.uint8).data if isinstance(payload, np.ndarray) else memoryview(payload)
        header = HEADER.pack(len(data), self._round + 1)
        parts = [memoryview(header + data)] if len(data) <= _SMALL else [memoryview(header), data]
        self._queues[peer].extend(parts)
        self._queued += HEADER.size + len(data)
        self._cost.bytes += HEADER.size + len(data)
        self._write(peer)

    def receive(self, peer: str, size: int, *, exact: bool = True) -> np.ndarray:
        """The next message, as uint8. It must have `size` bytes, or at most that many if not `exact`."""
        header = bytearray(HEADER.size)
        self._read(peer, memoryview(header))
        length, stamp = HEADER.unpack(header)
        if length > size or (exact and length != size):
            due = f"{size}" if exact else f"at most {size}"
            raise PeerError(peer, f"sent a message of {length} bytes where {due} were due")
        payload = np.empty(length, np.uint8)
        self._read(peer, payload.data)
        if peer == DEALER:
            self._cost.bytes += HEADER.size + length
        elif stamp > self._round:
            self._cost.rounds += stamp - self._round
            self._round = stamp
        return payload

    def send_json(self, peer: str, value: Any) -> None:
        self.send(peer, json.dumps(value, separators=(",", ":")).encode())

    def receive_json(self, peer: str, limit: int = JSON_LIMIT) -> Any:
        try:
            return json.loads(self.receive(peer, limit, exact=False).tobytes())
        except (ValueError, RecursionError):
            raise PeerError(peer, "sent a message that is not JSON") from None

    def flush(self, keep: int = 0) -> None:
        """Wait until at most `keep` bytes are queued."""
        while self._queued > keep:
            self._wait()

    def close(self) -> None:
        for connection in self.sockets.values():
            connection.close()

    def _write(self, peer: str) -> None:
        queue = self._queues[peer]
        while queue:
            try:
                sent = self.sockets[peer].send(queue[0])
            except _NOT_READY:
                return
            except OSError:
                raise PeerError(peer, "closed the connection") from None
            self._queued -= sent
            if sent == len(queue[0]):
                queue.popleft()
            else:
                queue[0] = queue[0][sent:]

    def _read(self, peer: str, into: memoryview) -> None:
        connection, filled = self.sockets[peer], 0
        while filled < len(into):
            try:
                count = connection.recv_into(into[filled:])
            except _NOT_READY:
                self._wait(peer)
                continue
            except OSError:
                count = 0
            if not count:
                raise PeerError(peer, "closed the connection")
            filled += count

    def _wait(self, sender: str | None = None) -> None:
        """Sleep until `sender` has sent more, or a queue can move; then write what can be written."""
        waiting = [peer for peer, queue in self._queues.items() if queue]
        poll = select.poll()
        for peer in waiting:
            poll.register(self.sockets[peer], select.POLLOUT)
        if sender is not None:
            poll.register(self.sockets[sender], select.POLLIN | (select.POLLOUT if sender in waiting else 0))
        poll.poll()
        for peer in waiting:
            self._write(peer)
