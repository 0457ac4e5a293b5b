"""Listening in on a run: what each process receives and opens, and whether that looks uniform.

A message between parties looks uniform even when a mask is missing, because shares are random. So test
`Recording.opened`, the sums of those messages, as well as `Recording.heard`, which has what an owner sends of
its own data.
"""

import json
import math
import threading
from dataclasses import dataclass
from unittest import mock

import numpy as np

from mpc.kernels.simd import LANES
from mpc.links import DEALER, Links
from mpc.prg import Prg
from mpc.simulation import simulate_in_threads
from protocols.backends.ot import remainders

_SIGMAS = 7.5  # by Hoeffding, one count of uniform bits fails with probability below 2e-12


class Tap(Links):
    """Links that keep each message received as (peer, uint8 array), and leave JSON out of `binary`."""

    def __init__(self, sockets):
        super().__init__(sockets)
        self.received, self.binary, self.opened, self.by_phase = [], [], [], []

    def receive(self, peer, size, *, exact=True):
        message = super().receive(peer, size, exact=exact)
        self.received.append((peer, message.copy()))
        if exact:
            self.binary.append(self.received[-1])
            self.by_phase.append((self.cost, peer, len(message)))
        return message


@dataclass
class Recording:
    results: dict
    taps: dict

    def sizes(self):
        """For each process, the dealer too, the sender and size of every message in order."""
        return {name: [(peer, len(data)) for peer, data in tap.received] for name, tap in self.taps.items()}

    def heard(self, name):
        """The messages that a party received from other parties, but for JSON. Remainders come as bits."""
        return [data for peer, data in self.taps[name].binary if peer != DEALER and data.size]

    def opened(self, name):
        """What `Party.open` returned to a party, each array as uint8 (elements, bytes). `reveal` is left out."""
        return self.taps[name].opened

    def orders(self):
        """Everything that the dealer received, parsed."""
        return [json.loads(data.tobytes()) for _, data in self.taps[DEALER].received]


def offers_by_plane(message, planes, count):
    """A message of `remainders` as each plane's prime and `count` offers, and the flips that follow."""
    widths = planes[:, 1].astype(int)
    offers, flips = np.split(message, [-(-widths.sum() * count // (64 * LANES)) * 8 * LANES])
    lanes = np.unpackbits(offers.reshape(-1, LANES, 8).swapaxes(0, 1).reshape(LANES, -1), 1, bitorder="little")
    *parts, spare = np.split(lanes, np.cumsum(widths) * count // LANES, 1)
    assert not spare.any()
    numbers = [bits.reshape(-1, w) @ (1 << np.arange(w)) for w, bits in zip(widths, parts, strict=True)]
    return list(zip(planes[:, 0].tolist(), numbers, strict=True)), flips


def _as_bits(by_plane, flips):
    """Offers are uniform modulo their primes. So those below a prime's top bit are uniform bits."""
    kept = [
        (u[u < 1 << p.bit_length() - 1, None] >> np.arange(p.bit_length() - 1) & 1).ravel() for p, u in by_plane
    ]
    bits = np.concatenate(kept)
    return np.concatenate([np.packbits(bits[: len(bits) // 64 * 64]), flips])


def record(function, inputs, *, dealer=True):
    """`simulate_in_threads`, with a tap on every process."""
    taps = {}

    def tap(sockets):
        return taps.setdefault(threading.current_thread().name, Tap(sockets))

    def play(party, value):
        del party.links.binary[:]  # the seeds for shares of zero
        opened, plain_open, plain_reveal = party.links.opened, party.open, party.reveal

        def open_(*shares):
            totals = plain_open(*shares)
            for x, total in zip(shares, totals, strict=True):
                opened.append(octets := x.ring.to_bytes(total))
                if spare := x.ring.width % 8:  # what lies above the ring is never sent
                    octets[:, -1] ^= Prg().words(len(octets)).astype(np.uint8) << spare
            return totals

        def reveal(*arguments, **options):
            before = len(opened)
            result = plain_reveal(*arguments, **options)
            del opened[before:]
            return result

        party.open, party.reveal = open_, reveal
        return function(party, value)

    def add_up(planes, values, pads, heard, *rest, plain=remainders._add_up):
        binary = taps[threading.current_thread().name].binary
        k = next(k for k in reversed(range(len(binary))) if np.array_equal(binary[k][1], heard))
        binary[k] = binary[k][0], _as_bits(*offers_by_plane(heard, planes, values[0].size))
        plain(planes, values, pads, heard, *rest)

    with mock.patch.object(remainders, "_add_up", add_up):
        return Recording(simulate_in_threads(play, inputs, dealer=dealer, links=tap), taps)


def _balanced(ones, tosses):
    return np.all(np.abs(2.0 * ones - tosses) <= _SIGMAS * math.sqrt(tosses))


def flaw(messages):
    """Why these uint8 arrays are not independent and uniform, or None.

    Each array is tested alone, as a whole and by bit position, so that one short message cannot hide among
    the others. A word that occurs twice shows a mask that was used twice on equal secrets.
    """
    counts, words = np.zeros(256, np.int64), [np.zeros(0, np.uint64)]
    for number, message in enumerate(messages):
        flat = message.reshape(-1)
        whole = flat[: len(flat) // 8 * 8]
        rows = message if message.ndim == 2 else whole.reshape(-1, 8)
        ones = np.unpackbits(rows, axis=1).sum(0, dtype=np.int64)
        if not (_balanced(ones, len(rows)) and _balanced(ones.sum(), 8 * rows.size)):
            return f"message {number}, of {flat.size} bytes, has biased bits"
        counts += np.bincount(flat, minlength=256)
        words.append(whole.view(np.uint64))
    expected = counts.sum() / 256
    if expected >= 20 and ((counts - expected) ** 2).sum() / expected > 470:  # chi-squared, 255 degrees: 1e-14
        return "some bytes are more frequent than others"
    ordered = np.sort(np.concatenate(words))
    return "a word occurs twice" if np.any(ordered[1:] == ordered[:-1]) else None


def assert_uniform(messages):
    assert any(message.size for message in messages), "there is nothing to test"
    problem = flaw(messages)
    assert problem is None, problem


def assert_alike(real, empty, clear_bytes=0):
    """Two recordings have the same sizes and orders, and all in them is uniform but messages of `clear_bytes`."""
    assert real.sizes() == empty.sizes()
    if DEALER in real.taps:
        assert real.orders() == empty.orders()
    for recording in real, empty:
        assert flaw(recording.opened("alice")) is None
        for name in recording.results:
            assert_uniform([each for each in recording.heard(name) if each.size > clear_bytes])


def keeping(sent):
    """A class of links that append all that they send to the list `sent`, as bytes."""

    class Keeping(Links):
        def send(self, peer, *parts):
            sent.append(b"".join(part.tobytes() if isinstance(part, np.ndarray) else part for part in parts))
            super().send(peer, *parts)

    return Keeping


class Zeros:
    """In place of a generator, it takes a mask away."""

    def words(self, *shape):
        return np.zeros(shape, np.uint64)
