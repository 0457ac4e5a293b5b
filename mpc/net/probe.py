"""Measuring the links of a run, one direction at a time."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import permutations
from math import inf
from time import perf_counter

from mpc.errors import PeerError
from mpc.links import Links

_PINGS = 5
_FIRST_BYTES, _MOST_BYTES = 1 << 14, 1 << 24
_ENOUGH_SECONDS = 0.5


@dataclass(frozen=True)
class Route:
    """One direction of a link."""

    sender: str
    receiver: str
    round_trip: float  # seconds
    rate: float  # bytes a second


def measure(links: Links, me: str, everyone: Sequence[str]) -> list[Route]:
    """Every process calls this, and all get every route. They take turns, since routes may share a wire."""
    routes = []
    for sender, receiver in permutations(everyone, 2):
        if me == sender:
            figures = _time(links, receiver)
            for peer in links.sockets:
                links.send_json(peer, figures)
            links.flush()
        else:
            while me == receiver and len(links.receive(sender, _MOST_BYTES, exact=False)):
                links.send(sender, b"")
            figures = links.receive_json(sender, 1 << 10)
        match figures:
            case [float(round_trip), float(rate)] if 0 < round_trip < inf and 1 < rate < inf:
                routes.append(Route(sender, receiver, round_trip, rate))
            case _:
                raise PeerError(sender, "sent something other than a measurement")
    return routes


def _time(links: Links, peer: str) -> list[float]:
    def echo(size: int) -> float:
        payload = os.urandom(size)
        began = perf_counter()
        links.send(peer, payload)
        links.receive(peer, 0)
        return perf_counter() - began

    round_trip, size = min(echo(1) for _ in range(_PINGS)), _FIRST_BYTES
    while (seconds := echo(size)) < _ENOUGH_SECONDS + 4 * round_trip and size < _MOST_BYTES:
        size *= 2
    links.send(peer, b"")
    return [round_trip, size / max(seconds - round_trip, seconds / 2)]
