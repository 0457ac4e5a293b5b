"""Links between machines: mutual TLS 1.3, any start order, and failures that name who failed."""

import importlib.metadata
import secrets
import select
import socket
import ssl
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, nullcontext, suppress
from dataclasses import dataclass, field
from math import inf
from pathlib import Path
from time import monotonic
from typing import Any

from mpc.errors import InputError, PeerError
from mpc.links import DEALER, Links
from mpc.names import check_party_names
from mpc.net.handshake import Hello
from mpc.net.heartbeat import BEAT_SECONDS, Heartbeat, Sign, sign_of
from mpc.net.identity import Identity
from mpc.net.interrupt import Interrupter
from mpc.net.meeting import Meeting, cut, log, split_address
from mpc.net.proxies import check_proxy

# One AES-GCM key is good for 389 GB (RFC 8446, 5.5), and Python's ssl cannot update it. So each direction moves on
# to a new connection after so many bytes. The shortest frames use 2.7 times their length of that allowance.
KEY_BYTES = 1 << 37

_NEWS_SECONDS = 2.0  # how long to wait for news of a failure to arrive, or to reach the others
_UNWIND_SECONDS = 1.0  # how long the caller has to notice a failure by itself, or between interruptions
_STOP_SECONDS = 2.0  # from finding a peer silent to having exited
_LEAST_PATIENCE = 3.0  # a loaded machine can miss beats for a second or two


@dataclass(frozen=True)
class Endpoint:
    """One process of a job. The others dial `address`, "host:port"; with none, it only dials out.

    It listens on `listen` if that is given, as it must be behind NAT, and otherwise on `address`. It dials through
    `proxy`, a URL. A `client` dials the other parties, whatever their names.
    """

    certificate: Path
    address: str | None = None
    listen: str | None = None
    proxy: str | None = field(default=None, repr=False)
    client: bool = False


@dataclass(frozen=True)
class Timeouts:
    """Seconds to wait for the others to start, and within which to stop when one freezes or is cut off."""

    start: float = 600.0
    silence: float = 60.0

    def __post_init__(self) -> None:
        if not 0 < self.start < inf:
            raise InputError(f"the time to wait for the others must be above 0 seconds, not {self.start}")
        if not 1 <= self.silence < inf:
            raise InputError(f"the limit on a peer's silence must be at least 1 second, not {self.silence}")


@contextmanager
def connect(
    me: str,
    endpoints: Mapping[str, Endpoint],
    key: Path,
    terms: Mapping[str, Any],
    timeouts: Timeouts | None = None,
    *,
    dealer_terms: Mapping[str, Any] | None = None,
    idle: bool = False,
) -> Iterator[TlsLinks]:
    """Links from `me` to every other process in `endpoints`, where the dealer is called `DEALER`.

    Each pair compares its versions, the parties' names and order, and `terms`, which is nested public JSON.
    A term that either side omits is not compared. The dealer is shown `dealer_terms` instead, if given.

    When another process fails, PeerError is raised in the block, even in the middle of a computation. When
    the block raises, the others learn that `me` failed, and not why. Leaving the block waits until all have
    left theirs, since only then have the last messages surely been read. Any thread may call this. A block
    that is `idle` at times is interrupted only within `links.interruptible()`.
    """
    identity, hellos = identify(me, endpoints, key), hellos_of(me, endpoints, terms, dealer_terms)
    with Session(me, endpoints, identity, hellos, timeouts or Timeouts()).attend(idle) as links:
        yield links


def withdraw(me: str, endpoints: Mapping[str, Endpoint], key: Path, seconds: float) -> None:
    """Tell those of the others that turn up within `seconds` that `me` has failed, and not why."""
    hellos = hellos_of(me, endpoints, {}, None)
    with closing(Session(me, endpoints, identify(me, endpoints, key), hellos, Timeouts())) as session:
        session.heartbeat.fail(Sign.FAILED, me)
        session.reach_out()
        session.heartbeat.wait(lambda: not session.missing(), seconds)


def identify(me: str, endpoints: Mapping[str, Endpoint], key: Path) -> Identity:
    check_endpoints(endpoints)
    if me not in endpoints:
        raise InputError(f"{me!r} is not in the job, which has {', '.join(endpoints)}")
    return Identity(me, key, {name: endpoint.certificate for name, endpoint in endpoints.items()})


def in_order(endpoints: Mapping[str, Endpoint]) -> list[str]:
    return sorted(endpoints, key=lambda name: name == DEALER)


def hellos_of(
    me: str, endpoints: Mapping[str, Endpoint], terms: Mapping[str, Any], dealer_terms: Mapping[str, Any] | None
) -> dict[str, Hello]:
    """What `me` shows each of the others."""
    everyone = in_order(endpoints)
    common = {"version": importlib.metadata.version("ssxgb"), "processes": everyone}
    common |= {"session": secrets.token_hex(16)} if me == everyone[0] else {}
    shown = {peer: dealer_terms if peer == DEALER and dealer_terms is not None else terms for peer in everyone}
    return {peer: {**common, "terms": shown[peer]} for peer in everyone if peer != me}


def dials(caller: str, callee: str, endpoints: Mapping[str, Endpoint]) -> bool:
    """Who opens a pair's connections: one without an address, a party to the dealer, a client, else by name."""

    def rank(name: str) -> tuple[bool, bool, bool, str]:
        return endpoints[name].address is not None, name == DEALER, not endpoints[name].client, name

    return rank(caller) < rank(callee)


def listens_at(me: str, endpoints: Mapping[str, Endpoint]) -> str | None:
    """A client that nobody dials takes no port, so it can be in several sessions at once."""
    own, dialled = endpoints[me], any(dials(peer, me, endpoints) for peer in endpoints)
    return (own.listen or own.address) if dialled or not own.client else None


def check_endpoints(endpoints: Mapping[str, Endpoint]) -> None:
    check_party_names([name for name in endpoints if name != DEALER])
    hidden = [name for name, endpoint in endpoints.items() if endpoint.address is None]
    if len(hidden) > 1:
        raise InputError(f"{' and '.join(hidden)} have no address: only one process can do without")
    for name, endpoint in endpoints.items():
        if endpoint.listen is not None and endpoint.address is None:
            raise InputError(f"{name} has a listen address, but no address for the others to dial")
        for address in (endpoint.address, endpoint.listen):
            if address is not None:
                split_address(address)
        if endpoint.proxy is not None:
            check_proxy(name, endpoint.proxy)


class TlsLinks(Links):
    """`standing` has the peers that serve many sessions."""

    def __init__(self, session: Session, sockets: Mapping[str, socket.socket]) -> None:
        super().__init__(sockets)
        self._session, self.standing, self.interruptible = session, session.standing, session.interrupter.allowed
        self.peers = tuple(sockets)

    @property
    def failure(self) -> PeerError | None:
        return self._session.heartbeat.failure

    def _connection(self, peer: str, offset: int) -> socket.socket:
        return self._session.connection(peer, offset)


class Session:
    """The connections and threads behind one call of `connect`."""

    def __init__(
        self,
        me: str,
        endpoints: Mapping[str, Endpoint],
        identity: Identity,
        hellos: dict[str, Hello],
        timeouts: Timeouts,
    ) -> None:
        self._me, self._peers, self._endpoints, self._hellos = me, list(hellos), endpoints, hellos
        everyone, silence = in_order(endpoints), timeouts.silence
        self.standing: set[str] = set()
        self._data: dict[str, list[ssl.SSLSocket]] = {}  # each peer's connections, in the order of their use
        self._dialled: dict[str, str] = {}
        self._silence, self._start, self._first = silence, timeouts.start, everyone[0]
        self._refusals: dict[str, PeerError] = {}
        self.interruptions = 0
        self.interrupter = Interrupter()
        self._meeting = Meeting(identity, hellos, self._on_met, self._on_refused, endpoints[me].proxy)
        self.admit = self._meeting.admit
        # The last tenth of the limit is left for stopping, or the time that takes if the limit can spare it.
        patience = min(0.9 * silence, max(silence - _STOP_SECONDS, _LEAST_PATIENCE))
        self.heartbeat = Heartbeat(me, everyone, patience, self._on_failure)

    @contextmanager
    def attend(self, idle: bool = False) -> Iterator[TlsLinks]:
        """Meet the others, and in the end part from them."""
        with closing(self):
            try:
                links = self._gather()
                with nullcontext() if idle else self.interrupter.allowed():
                    yield links
                links.flush()
                self._leave()
            except PeerError as error:
                cause = self._find_cause(error)
                if cause is error:
                    raise
                raise cause from None
            except BaseException as error:
                # A library may wrap the interruption in an error of its own, as an import does.
                if isinstance(error, Exception) and self.interruptions and self.heartbeat.failure:
                    raise self.heartbeat.failure from None
                self.heartbeat.fail(Sign.FAILED, self._me)
                raise

    def _on_met(self, peer: str, hello: Hello, data: ssl.SSLSocket, pulse: ssl.SSLSocket) -> None:
        if hello.get("standing"):
            self.standing.add(peer)
        if peer == self._first:
            for other in self._peers:
                self._hellos[other] = {**self._hellos[other], "session": hello.get("session")}
        if peer in self._data:
            for spare in data, pulse:
                spare.setblocking(False)
            self._data[peer] += data, pulse
        else:
            log.info("connected to %s", peer)
            self._data[peer] = [data]
            self.heartbeat.watch(peer, pulse)

    def _connections(self) -> list[ssl.SSLSocket]:
        return [connection for own in list(self._data.values()) for connection in own]

    def connection(self, peer: str, offset: int) -> ssl.SSLSocket:
        """What carries a direction's stream from this offset. The next ones are made when half of it is used."""
        own, (number, used) = self._data[peer], divmod(offset, KEY_BYTES)
        wanted = number + 1 + (2 * used >= KEY_BYTES)
        if len(own) < wanted:
            self._meeting.meet_again(peer, self._dialled.get(peer), lambda: len(own) < wanted)
            self.heartbeat.wait(lambda: len(own) > number or self.heartbeat.failure, self._silence)
            if len(own) <= number:
                raise self.heartbeat.failure or PeerError(peer, "could not be reached again, to change keys")
        return own[number]

    def _on_refused(self, error: PeerError) -> None:
        self._refusals[error.peer] = error
        self.heartbeat.fail(Sign.REFUSED, error.peer, error)

    def _on_failure(self, error: PeerError, seconds: float) -> None:
        for connection in self._connections():
            cut(connection)
        # Again and again, because the caller's code may swallow an error.
        if seconds > _UNWIND_SECONDS * (self.interruptions + 1):
            self.interruptions += 1
            self.interrupter.interrupt(error)

    def missing(self) -> list[str]:
        return [peer for peer in self._peers if peer not in self._data and peer not in self._refusals]

    def reach_out(self) -> None:
        if address := listens_at(self._me, self._endpoints):
            self._meeting.listen(address)
        self._dial(self._peers)

    def _dial(self, peers: list[str]) -> None:
        for peer in peers:
            if dials(self._me, peer, self._endpoints) and (address := self._endpoints[peer].address):
                self._dialled[peer] = address
                self._meeting.dial(peer, address)

    def _gather(self) -> TlsLinks:
        endpoints, seconds = self._endpoints, self._start
        self.reach_out()
        if self.heartbeat.wait(lambda: self.heartbeat.failure or not self.missing(), seconds):
            # After a failure, those who are about to connect should hear of it rather than wait in vain.
            self.heartbeat.wait(lambda: not self.missing(), _NEWS_SECONDS)
        self._meeting.give_up()
        if missing := self.missing():
            self.heartbeat.fail(Sign.ABSENT, missing[0], self._absence(missing, endpoints, seconds))
        if self.heartbeat.failure:
            raise self.heartbeat.failure
        return TlsLinks(self, {peer: self._data[peer][0] for peer in self._peers})

    def _absence(self, missing: list[str], endpoints: Mapping[str, Endpoint], seconds: float) -> PeerError:
        def problem(peer: str) -> str:
            if dials(self._me, peer, endpoints):
                obstacle = self._meeting.obstacles.get(peer, "no answer")
                return f"could not be reached at {endpoints[peer].address} within {seconds:g} s: {obstacle}"
            seen = self._meeting.turned_away
            hint = f"; last turned away was {seen}" if seen else ""
            return f"did not connect to {endpoints[self._me].address} within {seconds:g} s{hint}"

        rest = "".join(f"; {peer} {problem(peer)}" for peer in missing[1:])
        return PeerError(missing[0], problem(missing[0]) + rest)

    def _leave(self) -> None:
        """Wait for all to finish, discarding what they still send, so that none is kept from finishing."""
        self.heartbeat.finish()
        reading = [connection for connection in self._connections() if connection.fileno() >= 0]
        unended = reading
        while not self.heartbeat.wait(lambda: self.heartbeat.failure or self.heartbeat.is_over(), 0.01):
            unended = [connection for connection in unended if not _end_stream(connection)]
            reading = _discard(reading)
        if self.heartbeat.failure:
            raise self.heartbeat.failure

    def _find_cause(self, error: PeerError) -> PeerError:
        """The first failure. A peer that hung up may be a bystander, and its pulse then says who failed."""
        if error.peer not in self._peers:
            self.heartbeat.fail(Sign.FAILED, self._me, error)
        elif error.problem == "closed the connection":
            self.heartbeat.wait(lambda: self.heartbeat.failure, _NEWS_SECONDS)
        self.heartbeat.fail(sign_of(error), error.peer, error)
        return next(iter(self._refusals.values()), self.heartbeat.failure or error)

    def close(self) -> None:
        try:
            self._meeting.close()
            self.heartbeat.wait(self.heartbeat.is_over, _NEWS_SECONDS)
        finally:
            self.heartbeat.close()
            for connection in self._connections():
                connection.close()


def _end_stream(connection: ssl.SSLSocket) -> bool:
    """Send TLS's end mark if there is room, so that a peer who expects more fails instead of waiting.

    TCP's own half-close would make many forwarders drop both directions.
    """
    try:
        connection.unwrap()
    except ssl.SSLWantWriteError:
        return False
    except OSError:
        pass  # it went on to wait for the peer's mark, which we do not need
    return True


def _discard(connections: list[ssl.SSLSocket]) -> list[ssl.SSLSocket]:
    """Read what is arriving, for up to one beat and without decrypting it. Returns those still open."""
    still_open = {connection.fileno(): connection for connection in connections}
    poll, deadline = select.poll(), monotonic() + BEAT_SECONDS
    for descriptor in still_open:
        poll.register(descriptor, select.POLLIN)
    while monotonic() < deadline and (ready := poll.poll(0)):
        for descriptor, _ in ready:
            with suppress(OSError):
                if socket.socket.recv(still_open[descriptor], 1 << 20):
                    continue
            poll.unregister(descriptor)
            del still_open[descriptor]
    return list(still_open.values())
