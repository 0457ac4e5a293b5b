"""Products of one party's integers with the other's, modulo many small primes, in two rounds.

Gilboa's product sends about k·w bits for factors of k and w bits. Modulo a prime of l bits it sends l² bits, and
primes of k + w bits in all determine the product by the Chinese remainder theorem. That is about
8·(k + w) bits, and 1.1·(k + w) OTs.

The first round is that of `arithmetic`, modulo each prime: d = b ^ β and u = y + m₀ − m₁, which is uniform modulo
the prime. The second joins the remainders. With M the primes' product, each party scales its share modulo p by the
inverse of M/p, to c. The product is Σ c·M/p − M·round(Σ c/p), with sums over both parties, and that rounding takes
one OT because the product is below M/4.
"""

import math
from functools import cache

import gmpy2
import numpy as np

from mpc.kernels.allocator import aligned
from mpc.kernels.jit import i32, i64, kernel, reads, u8, u16, u64, writes
from mpc.kernels.packing import append, take
from mpc.kernels.simd import LANES, load, splat, store
from mpc.ot.transfers import Transfers
from mpc.rings import Z64, Ring
from mpc.rings import ring as ring_of
from mpc.shares import Shared
from protocols.backends.ot.addends import Shares
from protocols.backends.ot.prices import TRANSFER

_MOST_PADS = 1 << 22  # in one round
_STRETCH = 1 << 14  # pads that are reduced at a time, while they are in cache
_PLACES = 32  # of each c/p
_PRIMES = [p for p in range(1 << 11) if gmpy2.is_prime(p)]
_ZERO, _HALF, _LOW = np.uint64(0), np.uint64(32), np.uint64(0xFFFFFFFF)


@kernel(reads(u64, 2), reads(u64, 2), writes(u64, 2))
def _add_product(x: np.ndarray, y: np.ndarray, out: np.ndarray) -> None:
    """out += x @ y, for a few entries below 2^32 by long rows of such."""
    for j in range(len(x)):
        for k in range(len(y)):
            factor, row, total = x[j, k] & _LOW, y[k], out[j]
            for i in range(len(total)):
                total[i] += (row[i] & _LOW) * factor


def _times(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    out = np.zeros((len(x), y.shape[1]), np.uint64)
    _add_product(x, np.ascontiguousarray(y, np.uint64), out)
    return out


def _price(prime: int) -> int:
    width = (prime - 1).bit_length()
    return width * (width + TRANSFER)


class Primes:
    """The cheapest primes for integers within ±2^`bits`. If there are too few, the `price` is infinite.

    Their product is 4.01 times that or more. The excess covers the fractions c/p, which lose less than p
    units each: under 2^20 units, or 2^-12, over both parties and all primes below 2^11.

    Each bit of a remainder is a plane. `planes` has each one's prime, that prime's width and index, and its place.
    """

    def __init__(self, bits: int) -> None:
        primes, self.product = [], 1
        for prime in sorted(_PRIMES, key=lambda p: _price(p) / round(1000 * math.log2(p))):
            if 1000 * self.product < 4010 << bits:
                primes.append(prime)
                self.product *= prime
        self._list, self._column = primes, np.array(primes)[:, None]
        self.price = sum(map(_price, primes)) if 1000 * self.product >= 4010 << bits else math.inf
        widths = [(p - 1).bit_length() for p in primes]
        self.planes = np.array(
            [(p, widths[k], k, j) for k, p in enumerate(primes) for j in range(widths[k])], "u2"
        )
        self._inverses = np.array([pow(self.product // p, -1, p) for p in primes])[:, None]

    def __len__(self) -> int:
        return len(self._list)

    @cache  # noqa: B019  (`primes_for` keeps each instance anyway)
    def _powers(self, bits: int) -> tuple[np.ndarray, np.ndarray]:
        """Modulo each prime: the weights of a number's 32-bit digits, and −2^(bits-1)."""
        weights = [[pow(2, place, p) for place in range(0, 64 * ring_of(bits).limbs, 32)] for p in self._list]
        return np.array(weights, np.uint64), np.array([[-(1 << (bits - 1)) % p] for p in self._list])

    @cache  # noqa: B019
    def _weights(self, ring: Ring) -> np.ndarray:
        """For each prime, the 32-bit digits of M/p in the ring, and last 1/p."""
        digits = ring.encode([self.product // p for p in self._list]).view(np.uint32).reshape(len(self), -1)
        return np.ascontiguousarray(np.vstack([digits.T, (1 << _PLACES) // self._column.T]), np.uint64)

    def remainders(self, x: Shared, bits: int) -> np.ndarray:
        """Of this party's own share, as a signed number of so many bits: uint16 (primes, *shape)."""
        weights, offsets = self._powers(bits)
        lifted = x.ring.field(x.ring.add(x.data, x.ring.encode(1 << (bits - 1))), 0, bits, ring_of(bits))
        sums = _times(weights, lifted.ravel().view(np.uint32).reshape(x.size, -1).T).view(np.int64) + offsets
        return (sums % self._column).astype(np.uint16).reshape(len(self), *x.shape)

    def joined(self, transfers: Transfers, shares: np.ndarray, ring: Ring) -> Shared:
        """The integers, as a vector in the ring, from shares (primes, ...) of their remainders. One OT each."""
        scaled = shares.reshape(len(self), -1) * self._inverses % self._column
        sums = _times(self._weights(ring), scaled).T
        even, odd, fractions = (
            Shared(own, np.ascontiguousarray(sums[:, part]).view(own.dtype)[:, 0], transfers.first)
            for own, part in ((ring, slice(0, -1, 2)), (ring, slice(1, -1, 2)), (Z64, slice(-1, None)))
        )
        addends = Shares(transfers, fractions + (1 << (_PLACES - 2)))
        wraps = addends.field(_PLACES, 64, ring) + addends.carry(_PLACES, ring)
        return even + (odd << 32) - wraps * self.product


primes_for = cache(Primes)


@kernel(reads(u64, 2), reads(u16, 2), i64, writes(u16, 3))
def _reduce(pads: np.ndarray, planes: np.ndarray, first: int, out: np.ndarray) -> None:
    """The planes from `first` on get floor(p·x / 2^96), for 96 bits x of each pad: within 2^-85 of uniform."""
    _, vectors, length = out.shape
    for plane in range(pads.shape[1] // length):
        p = np.uint64(planes[first + plane, 0])
        for v in range(vectors):
            low, high, into = (
                pads[2 * v, plane * length :],
                pads[2 * v + 1, plane * length :],
                out[first + plane, v],
            )
            for i in range(length):
                carry = ((low[i] >> _HALF) * p + ((low[i] & _LOW) * p >> _HALF)) >> _HALF
                into[i] = ((high[i] & _LOW) * p + carry) >> _HALF


@kernel(reads(u16, 2), reads(u16, 3), reads(u16, 4), writes(u8))
def _offer(planes: np.ndarray, values: np.ndarray, pads: np.ndarray, out: np.ndarray) -> None:
    _, vectors, length = values.shape
    stream, row = (splat(_ZERO), 0, 0), np.empty(length, np.uint64)
    for plane in range(len(planes)):
        p, width, prime = planes[plane, 0], np.int64(planes[plane, 1]), planes[plane, 2]
        for v in range(vectors):
            y, zero, one = values[prime, v], pads[0, plane, v], pads[1, plane, v]
            for i in range(length):
                u = np.uint16(y[i] + zero[i] + p - one[i])
                u = min(u, np.uint16(u - p))
                row[i] = min(u, np.uint16(u - p))
            for i in range(0, length, LANES):
                stream = append(stream, out, load(row, i), width)
    if stream[1]:
        store(out, stream[2], stream[0])


@kernel(reads(u16, 2), reads(u16, 3), reads(u16, 4), reads(u8), reads(u8, 3), writes(i32, 4))
def _add_up(
    planes: np.ndarray,
    values: np.ndarray,
    pads: np.ndarray,
    heard: np.ndarray,
    bits: np.ndarray,
    totals: np.ndarray,
) -> None:
    """The sender's shares and the chooser's, not reduced. `bits` are the peer's d, this party's d, and its β."""
    _, vectors, length = values.shape
    stream, row = (splat(_ZERO), 64, 0), np.empty(length, np.uint64)
    for plane in range(len(planes)):
        width, prime, place = np.int64(planes[plane, 1]), planes[plane, 2], np.int64(planes[plane, 3] & 15)
        theirs, ours, beta, mask = bits[0, plane], bits[1, plane], bits[2, plane], (1 << width) - 1
        for v in range(vectors):
            y, zero, sent = values[prime, v], pads[0, plane, v], totals[0, prime, v]
            for i in range(length):
                d, m = np.int64(theirs[i]), np.int64(zero[i])
                sent[i] += (((np.int64(y[i]) + m + m) & -d) - m) << place
            for i in range(0, length, LANES):
                u, stream = take(stream, heard, width)
                store(row, i, u)
            pad, chosen = pads[2, plane, v], totals[1, prime, v]
            for i in range(length):
                q = np.int64(pad[i]) + (np.int64(row[i]) & mask & -np.int64(beta[i]))
                chosen[i] += (q - ((q + q) & -np.int64(ours[i]))) << place


def cross(transfers: Transfers, primes: Primes, own: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Shares of the remainders of x·y both ways: with this party's y and the peer's x, and the reverse.

    `own` is x, as remainders (primes, elements), and `values` is y, as (primes, vectors, elements). The result is
    int32 (2, primes, vectors, elements). One round, or one for every few million OTs.
    """
    _, vectors, count = values.shape
    step = max(_MOST_PADS // (len(primes.planes) * vectors * LANES), 1) * LANES
    own, values = (
        np.concatenate([x, np.zeros_like(x, shape=(*x.shape[:-1], -count % LANES))], -1) for x in (own, values)
    )
    parts = [
        _round(transfers, primes.planes, own[:, k : k + step], np.ascontiguousarray(values[..., k : k + step]))
        for k in range(0, count, step)
    ]
    return np.concatenate(parts, -1)[..., :count]


def _round(transfers: Transfers, planes: np.ndarray, own: np.ndarray, values: np.ndarray) -> np.ndarray:
    _, vectors, length = values.shape
    pads, choices = aligned(3, len(planes), vectors, length, dtype=np.uint16), []
    step = max(_STRETCH // (vectors * length), 1)
    for first in range(0, len(planes), step):
        fresh = transfers.pads(min(step, len(planes) - first) * length, 128 * vectors)
        for words, out in zip((fresh.zero, fresh.one, fresh.chosen), pads, strict=True):
            _reduce(words, planes, first, out)
        choices.append(fresh.choices)
    beta = np.concatenate(choices)
    flips = np.packbits((own[planes[:, 2]] >> planes[:, 3:]).astype(np.uint8) & 1, bitorder="little") ^ beta
    offers = aligned(-(-int(planes[:, 1].sum()) * vectors * length // (64 * LANES)) * 8 * LANES, dtype=np.uint8)
    _offer(planes, values, pads, offers)
    (heard,) = transfers.rounds.exchange(offers, flips)
    bits = np.unpackbits(np.stack([heard[len(offers) :], flips, beta]), bitorder="little")
    totals = np.zeros((2, *values.shape), np.int32)
    _add_up(planes, values, pads, heard, bits.reshape(3, len(planes), length), totals)
    return totals
