"""One process's connections to the others: framed messages, counted by phase."""

import json
import select
import socket
import ssl
import struct
from collections import defaultdict, deque
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from enum import IntEnum
from time import perf_counter
from typing import Any

import numpy as np

from mpc.errors import Abandoned, PeerError

DEALER = "dealer"
JSON_LIMIT = 1 << 24

# A frame is its payload's length, the sender's round, and the payload.
HEADER = struct.Struct("<QI")
# In place of a length, this ends a task. It has no payload, and its `Ending` in place of a round.
_END = int.from_bytes(b"task end", "little")
_READ_AHEAD = 1 << 24  # bytes of the dealer's stream that are taken in while a party waits for its peers
_OTHER = "other"  # the phase outside all others
_SEND_BUFFER = 4 << 20
_SMALL = 1 << 16  # a payload up to this size is copied behind its header, to save a system call
_NOT_READY = (BlockingIOError, ssl.SSLWantReadError, ssl.SSLWantWriteError)

Payload = bytes | bytearray | np.ndarray


def size_of(parts: Sequence[Payload]) -> int:
    size = 0
    for part in parts:
        size += part.nbytes if isinstance(part, np.ndarray) else len(part)
    return size


class Ending(IntEnum):
    """How a task ended at one process."""

    FAILED = 0
    DONE = 1
    FOLLOWED = 2  # it stopped because another had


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


@dataclass(slots=True)
class _Incoming:
    """One peer's frames: those that have arrived, as (stamp, payload or None for an end), and the next."""

    connection: socket.socket
    ready: deque[tuple[int, np.ndarray | None]] = field(default_factory=deque)
    header: memoryview = field(default_factory=lambda: memoryview(bytearray(HEADER.size)))
    length: int | None = None
    stamp: int = 0
    payload: np.ndarray | None = None
    filled: int = 0
    offset: int = 0  # of the next frame in the stream
    taken: int = 0  # the offset of the first frame that is ready
    closed: bool = False


class Links:
    """Framed messages over connected sockets, plain or TLS, for use by one thread.

    `send` never blocks, and every wait also writes what is queued, so two sides may both send a message
    of any size before either receives. `cost` is that of the current phase.
    """

    def __init__(self, sockets: Mapping[str, socket.socket]) -> None:
        self.sockets = dict(sockets)
        self.costs: defaultdict[str, Cost] = defaultdict(Cost)
        self.cost = self.costs[_OTHER]
        self._queues: dict[str, deque[tuple[socket.socket, bytes | memoryview]]] = {
            peer: deque() for peer in sockets
        }
        self._incoming = {peer: _Incoming(connection) for peer, connection in sockets.items()}
        self._offsets = dict.fromkeys(sockets, 0)
        self._queued = 0
        self._round = 0
        self._since = perf_counter()
        for connection in self.sockets.values():
            connection.setblocking(False)

    def _connection(self, peer: str, offset: int) -> socket.socket:
        """What carries the frame that starts this far into either direction's stream."""
        return self.sockets[peer]

    @contextmanager
    def phase(self, name: str) -> Iterator[None]:
        """Count what happens in this block under `name`, and not under the phase around it."""
        outer = self.charge(self.costs[name])
        try:
            yield
        finally:
            self.charge(outer)

    def charge(self, cost: Cost) -> Cost:
        """Count what follows under `cost`. Returns the one before."""
        previous, now = self.cost, perf_counter()
        previous.seconds += now - self._since
        self.cost, self._since = cost, now
        return previous

    def take_costs(self) -> dict[str, Cost]:
        """The costs so far, after which counting starts again. Call it outside any phase."""
        costs, self.costs = dict(self.costs), defaultdict(Cost)
        self.charge(self.costs[_OTHER])
        return costs

    def add_costs(self, lanes: Sequence[Mapping[str, Cost]]) -> None:
        """Count what other links spent side by side. What they spent outside a phase goes to the current one."""
        for name in dict.fromkeys(name for lane in lanes for name in lane):
            cost = self.cost if name == _OTHER else self.costs[name]
            cost.bytes += sum(lane[name].bytes for lane in lanes if name in lane)
            cost.rounds += max(lane[name].rounds for lane in lanes if name in lane)

    def send(self, peer: str, *parts: Payload) -> None:
        """Queue a message. Its parts must be contiguous, and must not change afterwards."""
        length = size_of(parts)
        header = HEADER.pack(length, (self._round + 1) & 0xFFFFFFFF)
        if length <= _SMALL:
            self._queue(peer, [b"".join((header, *parts))], HEADER.size + length)
        else:
            self._queue(peer, [header, *filter(len, map(_octets, parts))], HEADER.size + length)

    def _queue(self, peer: str, pieces: Sequence[bytes | memoryview], size: int) -> None:
        connection, queue = self._connection(peer, self._offsets[peer]), self._queues[peer]
        for piece in pieces:
            queue.append((connection, piece))
        self._offsets[peer] += size
        self._queued += size
        self.cost.bytes += size
        self._write(peer)

    def receive(self, peer: str, size: int, *, exact: bool = True) -> np.ndarray:
        """The next message, as uint8. It must have `size` bytes, or at most that many if not `exact`."""
        incoming = self._incoming[peer]
        while not (incoming.ready or self._read(peer, size)):
            if incoming.length is not None:
                _check_length(peer, incoming.length, size, exact)
            self._wait([peer])
        stamp, payload = incoming.ready[0]
        if payload is None:
            raise PeerError(peer, "ended the task too soon") if stamp == Ending.DONE else Abandoned(peer)
        if (length := len(payload)) != size:
            _check_length(peer, length, size, exact)
        incoming.ready.popleft()
        incoming.taken += HEADER.size + length
        if peer == DEALER:
            self.cost.bytes += HEADER.size + length
        elif stamp > self._round:
            self.cost.rounds += stamp - self._round
            self._round = stamp
        return payload

    def end_task(self, ending: int, tell: Collection[str], hear: Collection[str]) -> dict[str, int]:
        """Mark a task's end, and drop what others sent before their marks. Returns how it ended for each."""
        for peer in tell:
            self._queue(peer, [HEADER.pack(_END, ending)], HEADER.size)
        verdicts: dict[str, int] = {}
        while True:
            for peer in set(hear) - verdicts.keys():  # all at once, since one may be waiting to write to us
                incoming = self._incoming[peer]
                while peer not in verdicts and (incoming.ready or self._read(peer, _END)):
                    stamp, payload = incoming.ready.popleft()
                    incoming.taken += HEADER.size + (0 if payload is None else len(payload))
                    if payload is None:
                        verdicts[peer] = stamp
            if len(verdicts) == len(hear):
                return {peer: verdicts[peer] for peer in hear}
            self._wait(set(hear) - verdicts.keys())

    def restart_rounds(self) -> None:
        """Count rounds from here, as all parties do at a point where no message is on its way."""
        self._round = 0

    def next_ending(self, peer: str) -> int | None:
        """Wait for the peer's next frame. If it is the end of a task, say how that ended."""
        incoming = self._incoming[peer]
        while not (incoming.ready or self._read(peer, 0) or incoming.length is not None):
            self._wait([peer])
        return incoming.ready[0][0] if incoming.ready and incoming.ready[0][1] is None else None

    def send_json(self, peer: str, value: Any) -> None:
        self.send(peer, json.dumps(value, separators=(",", ":")).encode())

    def receive_json(self, peer: str, limit: int = JSON_LIMIT) -> Any:
        try:
            return json.loads(self.receive(peer, limit, exact=False).tobytes())
        except ValueError, RecursionError:
            raise PeerError(peer, "sent a message that is not JSON") from None

    def flush(self, keep: int = 0) -> None:
        """Wait until at most `keep` bytes are queued."""
        while self._queued > keep:
            self._wait([])

    def flush_to(self, peers: Collection[str]) -> None:
        """Wait until nothing is queued for these."""
        while self._queued and any(self._queues[peer] for peer in peers):
            self._wait([])

    def close(self) -> None:
        for connection in self.sockets.values():
            connection.close()

    def _write(self, peer: str) -> None:
        queue = self._queues[peer]
        while queue:
            connection, data = queue[0]
            try:
                sent = connection.send(data)
            except _NOT_READY:
                return
            except OSError:
                raise PeerError(peer, "closed the connection") from None
            self._queued -= sent
            if sent == len(data):
                queue.popleft()
            else:
                queue[0] = connection, memoryview(data)[sent:]

    def _read(self, peer: str, most: int) -> bool:
        """Take in what has come of the next frame, if it has at most `most` bytes. Says whether it is whole."""
        incoming = self._incoming[peer]
        if incoming.length is None:
            incoming.connection = self._connection(peer, incoming.offset)
            if not _fill(peer, incoming, incoming.header):
                return False
            incoming.length, incoming.stamp = HEADER.unpack(incoming.header)
        if incoming.length != _END:
            if incoming.length > most:
                return False
            if incoming.payload is None:
                incoming.payload = np.empty(incoming.length, np.uint8)
            if not _fill(peer, incoming, incoming.payload):
                return False
            incoming.offset += incoming.length
        incoming.offset += HEADER.size
        incoming.ready.append((incoming.stamp, incoming.payload))
        incoming.length = incoming.payload = None
        return True

    def _wait(self, senders: Collection[str]) -> None:
        """Sleep until one of `senders` has sent more, or a queue can move; then write what can be written."""
        events = {self._incoming[peer].connection.fileno(): select.POLLIN for peer in senders}
        waiting = [peer for peer, queue in self._queues.items() if queue]
        for peer in waiting:
            descriptor = self._queues[peer][0][0].fileno()
            events[descriptor] = events.get(descriptor, 0) | select.POLLOUT
        dealt = None if DEALER in senders else self._incoming.get(DEALER)
        if dealt and not dealt.closed and dealt.offset - dealt.taken + (dealt.length or 0) < _READ_AHEAD:
            events[dealt.connection.fileno()] = events.get(dealt.connection.fileno(), 0) | select.POLLIN
        else:
            dealt = None
        poll = select.poll()
        for descriptor, event in events.items():
            poll.register(descriptor, event)
        woken = dict(poll.poll())
        for peer in waiting:
            self._write(peer)
        if dealt and len(woken) == 1 and dealt.connection.fileno() in woken:
            with suppress(PeerError):  # it shows when the stream is next needed
                self._read(DEALER, _READ_AHEAD)


def _octets(part: Payload) -> memoryview:
    return part.reshape(-1).view(np.uint8).data if isinstance(part, np.ndarray) else memoryview(part)


def _check_length(peer: str, length: int, size: int, exact: bool) -> None:
    if length > size or (exact and length != size):
        due = f"{size}" if exact else f"at most {size}"
        raise PeerError(peer, f"sent a message of {length} bytes where {due} were due")


def _fill(peer: str, incoming: _Incoming, into: memoryview | np.ndarray) -> bool:
    filled, size = incoming.filled, len(into)
    while filled < size:
        try:
            count = incoming.connection.recv_into(into[filled:] if filled else into)
        except _NOT_READY:
            incoming.filled = filled
            return False
        except OSError:
            count = 0
        if not count:
            incoming.closed = True
            raise PeerError(peer, "closed the connection")
        filled += count
    incoming.filled = 0
    return True
