"""How the workers of different processes link up. A lane is one set of links among all of a run's processes.

Each worker makes an offer for its lane. The offers travel over the run's main links, which vouch for them.
"""

import socket
import struct
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass, field
from ipaddress import ip_address
from pathlib import Path
from typing import Protocol

from mpc.errors import PeerError
from mpc.links import Links, widen
from mpc.net import identity
from mpc.net.heartbeat import PROBLEMS, Sign
from mpc.net.meeting import open_port
from mpc.net.network import Endpoint, Timeouts, connect

Offer = dict[str, str]
_INDEX = struct.Struct("B")


class Transport(Protocol):
    def default_workers(self, cores: int) -> int:
        """How many workers to start unasked, with this many cores to themselves."""

    def ports_of(self, me: str) -> range | None:
        """The ports that this process has set aside for lanes, or None if it needs none."""

    def meet(self, me: str, lane: int, folder: Path, node: str | None) -> AbstractContextManager[Rendezvous]:
        """Get ready for a lane. `folder` is private and temporary; `node` is our address in a cluster."""


class Rendezvous(Protocol):
    offer: Offer

    def join(self, offers: Mapping[str, Offer]) -> AbstractContextManager[Links]:
        """Link up with the makers of these offers, which are in the run's order and include our own."""


class LocalTransport:
    """For a simulation: Unix sockets in folders that only this user can enter."""

    def default_workers(self, cores: int) -> int:
        return cores

    def ports_of(self, me: str) -> None:
        return None

    @contextmanager
    def meet(self, me: str, lane: int, folder: Path, node: str | None) -> Iterator[Rendezvous]:
        with socket.socket(socket.AF_UNIX) as server:
            server.bind(str(folder / "lane"))
            server.listen()
            yield _LocalRendezvous(me, server, {"path": server.getsockname()})


@dataclass
class _LocalRendezvous:
    me: str
    server: socket.socket
    offer: Offer

    @contextmanager
    def join(self, offers: Mapping[str, Offer]) -> Iterator[Links]:
        names = list(offers)
        position, sockets = names.index(self.me), {}
        with ExitStack() as stack:
            for peer in names[:position]:
                sockets[peer] = stack.enter_context(socket.socket(socket.AF_UNIX))
                sockets[peer].connect(offers[peer]["path"])
                sockets[peer].sendall(_INDEX.pack(position))
            for _ in names[position + 1 :]:
                caller = stack.enter_context(self.server.accept()[0])
                sockets[names[_INDEX.unpack(caller.recv(_INDEX.size))[0]]] = caller
            yield Links({peer: widen(connection) for peer, connection in sockets.items()})


@dataclass(frozen=True)
class TlsTransport:
    """Between machines: mutual TLS with a key that each worker makes for its lane, and that lasts one run.

    `hosts` says where this machine reaches each process that listens; the workers of any other only dial out. A
    cluster's worker is at its node's address instead. Lane k listens on `ports[k]`, or with no ports on any that
    is free, at `listen_host` if that is given.
    """

    hosts: Mapping[str, str]
    listen_host: str | None = None
    ports: range | None = None
    timeouts: Timeouts = field(default_factory=Timeouts)
    unasked: int = 1  # the most workers to start by default: as many as every listening process has ports for
    proxy: str | None = field(default=None, repr=False)  # through which this process dials
    client: str | None = None  # the party that dials the others

    def default_workers(self, cores: int) -> int:
        return min(cores, self.unasked)

    def ports_of(self, me: str) -> range | None:
        return (self.ports or range(0)) if me in self.hosts else None

    @contextmanager
    def meet(self, me: str, lane: int, folder: Path, node: str | None) -> Iterator[Rendezvous]:
        key, certificate = identity.generate(me, folder)
        offer, listen = {"certificate": certificate.read_text()}, None
        if me in self.hosts:
            if node is not None and not ip_address(node).is_loopback:  # a cluster on loopback is this machine
                offer["node"] = node
            host = offer.get("node") or self.listen_host or self.hosts[me]
            offer["port"] = str(self._port(lane, host))
            listen = _address(host, offer["port"])
        yield _TlsRendezvous(me, lane, key, listen, self, offer)

    def _port(self, lane: int, host: str) -> int:
        if self.ports is None:
            with open_port(host, 0) as probe:
                return probe.getsockname()[1]
        return self.ports[lane]


def _address(host: str, port: str) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


@dataclass
class _TlsRendezvous:
    me: str
    lane: int
    key: Path
    listen: str | None
    transport: TlsTransport
    offer: Offer

    @contextmanager
    def join(self, offers: Mapping[str, Offer]) -> Iterator[Links]:
        endpoints = {}
        for name, offer in offers.items():
            if not offer.get("certificate", "").isascii():
                raise PeerError(name, "offered a worker with no usable certificate")
            path = self.key.with_name(f"{name}.crt")
            path.write_text(offer.get("certificate", ""))
            host = self.transport.hosts.get(name)
            address = host and _address(offer.get("node", host), offer.get("port", ""))
            listen, proxy = (self.listen, self.transport.proxy) if name == self.me else (None, None)
            endpoints[name] = Endpoint(path, address, listen, proxy, name == self.transport.client)
        linking = connect(self.me, endpoints, self.key, {"lane": self.lane}, self.transport.timeouts)
        with ExitStack() as stack:
            try:
                links = stack.enter_context(linking)
            except PeerError as error:
                raise PeerError(error.peer, f"{PROBLEMS[Sign.UNLINKED]} ({error})") from None
            yield links
