"""Products of shares with the two parties' private bits: by OT for few columns, and by ring-LWE for many."""

from collections.abc import Iterable
from functools import partial

import numpy as np

from mpc.ot.transfers import Transfers
from mpc.rings import BITS, Ring, Shape
from mpc.shares import Bits, Shared
from protocols.backends.interface import BitMatrix
from protocols.backends.ot import products
from protocols.backends.ot.addends import Shares
from protocols.backends.ot.boolean import both, cross_matrices
from protocols.lattice import encrypted_rows
from protocols.lattice.hinted import Hinted, Tiling, best_run

_MOST_QUERIES = 1 << 11  # polynomials at a time, unless one vector has more
_MOST_TERMS = 1 << 20  # of sums of products by OT, at a time
_MOST_OPTIONS = 1 << 9  # of the terms whose hints share a round
_MOST_VALUES = 1 << 21  # and of their results


def bit_matrix(transfers: Transfers, widths: Shape, own: np.ndarray, count: int, vectors: int) -> BitMatrix:
    """Whichever costs less."""
    price, run = best_run(widths, 1, count, vectors)
    if price < vectors * max(widths) * count // 8:
        return LatticeBits(transfers, widths, own, count, run)
    return DirectBits(transfers, widths, own, count)


def _parts(transfers: Transfers, widths: Shape, picks: Bits) -> list[np.ndarray]:
    """The picks' flags for this party's block, and for the other's."""
    return np.split(picks.flags(), widths[:1], 1)[:: 1 if transfers.first else -1]


class DirectBits:
    """One round. Sends a bit each way for each vector, row of the wider block and column."""

    def __init__(self, transfers: Transfers, widths: Shape, own: np.ndarray, count: int) -> None:
        self._transfers, self._widths, self._own, self._count = transfers, widths, own, count

    def combine(self, picks: Bits) -> Bits:
        (ours, theirs), inner = _parts(self._transfers, self._widths, picks), max(self._widths)
        own = np.pad(self._own, [(0, inner - len(self._own)), (0, 0)])
        theirs = np.pad(theirs, [(0, 0), (0, inner - theirs.shape[1])])
        if len(picks) <= self._count:  # the shorter side chooses, and the longer rides on its OTs
            crossed = np.bitwise_xor(*cross_matrices(self._transfers, theirs[None], own[None]))[0]
        else:
            columns, rows = BITS.flags(own, self._count).T, BITS.encode(theirs.T)
            turned = np.bitwise_xor(*cross_matrices(self._transfers, columns[None], rows[None]))[0]
            crossed = BITS.encode(BITS.flags(turned, len(picks)).T)
        return Bits(BITS.matmul(BITS.encode(ours), self._own) ^ crossed, self._count, picks.leads)


class LatticeBits:
    """With Δ half the modulus, XOR shares serve as they are. Two rounds, and one OT for each bit of the result."""

    def __init__(self, transfers: Transfers, widths: Shape, own: np.ndarray, count: int, run: int) -> None:
        self._transfers, self._widths, self._count, self._words = transfers, widths, count, own.shape[1]
        self._tiling = Tiling(transfers, (len(own), sum(widths) - len(own)), 1, run)
        self._matrix = Hinted(self._tiling, own)

    def combine(self, picks: Bits) -> Bits:
        step = min(max(_MOST_QUERIES * self._tiling.run // max(self._widths), 1), 64)
        parts = [self._rounded(picks[first : first + step]) for first in range(0, len(picks), step)]
        return Bits(np.concatenate([BITS.zeros((0, self._words)), *parts]), self._count, picks.leads)

    def _rounded(self, picks: Bits) -> np.ndarray:
        stretches = self._matrix.products(*_parts(self._transfers, self._widths, picks))
        return _top_bits(self._transfers, stretches, self._tiling.modulus, self._words)


class LatticeRows:
    """Two rounds, and one OT for each bit of the result."""

    def __init__(self, transfers: Transfers, widths: Shape, matrix: Bits) -> None:
        self._transfers, self._count, self._words = transfers, matrix.count, matrix.data.shape[1]
        blocks = np.split(matrix.data, widths[:1])[:: 1 if transfers.first else -1]
        self._matrix = encrypted_rows.EncryptedRows(transfers, *blocks)

    def times(self, own: np.ndarray) -> Bits:
        bits = _top_bits(self._transfers, [self._matrix.products(own)], encrypted_rows.MODULUS, self._words)
        return Bits(bits, self._count, self._transfers.first)


def _top_bits(transfers: Transfers, stretches: Iterable[np.ndarray], modulus: Ring, words: int) -> np.ndarray:
    """Shares (vectors, words) of bits b, from stretches of columns of Δ·b + noise, where Δ is half the modulus.

    With Δ/4 added, the remainders modulo Δ carry exactly if either has its top bit.
    """
    k = modulus.bits
    planes = [
        modulus.planes(sums + np.uint64(transfers.first << (k - 3)), k, k - 2).reshape(2, len(sums), -1)
        for sums in stretches
    ]
    below, top = np.concatenate(planes, 2)[..., :words]
    return top ^ below ^ both(transfers, below)


def marked_sums(transfers: Transfers, one_hot: Bits, values: Shared) -> Shared:
    """The marked values (sums, columns), added up over the terms, for marks (terms, sums, options, columns)."""
    terms, sums, options, count = one_hot.shape
    price, run = best_run((options, options), values.ring.bits, count, 1)
    if price < (options - 3) * values.ring.packed_size(count):
        pick = partial(_by_lattice, transfers, Tiling(transfers, (options, options), values.ring.bits, run))
        step = min(_MOST_OPTIONS // options, _MOST_VALUES // count)
    else:
        pick, step = partial(_by_injection, transfers), _MOST_TERMS // max(options * count, 1)
    marks, step = one_hot.like(one_hot.data.reshape(terms * sums, *one_hot.data.shape[2:])), max(step, 1)
    values, total = values.reshape(terms * sums, options), values.like(values.ring.zeros((sums, count)))
    for first in range(0, len(marks), step):
        for k, marked in enumerate(pick(marks[first : first + step], values[first : first + step]), first):
            total.data[k % sums] = (total[k % sums] + marked).data
    return total


def _by_injection(transfers: Transfers, one_hot: Bits, values: Shared) -> Shared:
    """The first option, plus each other's difference from it where that one is marked."""
    steps = (values[:, 1:] - values[:, :1])[..., None]
    return products.inject(transfers, one_hot[:, 1:], steps).sum(1) + values[:, :1]


def _by_lattice(transfers: Transfers, tiling: Tiling, one_hot: Bits, values: Shared) -> Shared:
    """The signed sum of `tables.signed_sums`, with each party's share of the marks as its private matrix."""
    ring, shift, own = values.ring, tiling.shift, (values if values.leads else -values).data

    def noisy(term: int) -> np.ndarray:
        matrix = Hinted(tiling, one_hot.data[term])
        return np.hstack(list(matrix.products(own[term, None], -own[term, None])))[0, : one_hot.count]

    sums = np.concatenate(transfers.rounds.together([partial(noisy, term) for term in range(len(own))]))
    addends = Shares(transfers, Shared(tiling.modulus, sums, values.leads) + (1 << (shift - 2)))
    signed = (addends.field(shift, shift + ring.bits, ring) + addends.carry(shift, ring)).reshape(len(own), -1)
    odd = np.bitwise_xor.accumulate(one_hot.data, 1)
    twos = np.bitwise_xor.reduce(odd[:, :-1] & one_hot.data[:, 1:], 1)  # bit 1 of the count of ones
    negated = one_hot.like(twos if values.leads else twos ^ odd[:, -1])
    return signed - products.inject(transfers, negated, signed) * 2
