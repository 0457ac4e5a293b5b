"""w @ X, for shared vectors w and two parties' private blocks X of bits with many columns, by ring-LWE.

X is cut into polynomials m[block, group] of `run` rows and 4096 / run columns, row after row. A bar is the
conjugate, and a[group] and a′ are public. Once, the owner sends a hint that its fresh u and E hide:

    K[block] = Σ m·ā[group] + u[block]·ā′ + E

For each vector the other party takes a fresh s, and lays its share of each group's part of w out as a polynomial
p, at multiples of 4096 / run. It sends these, to which the owner adds its own share:

    c[group] = a[group]·s + e + Δ·p          c′ = a′·s + e′

Then the owner's Σ m·c̄ + u·c̄′ and the other's −K·s̄ begin with shares of Δ·(w @ X) + noise.
"""

from collections.abc import Iterator

import numpy as np

from mpc.kernels.allocator import aligned
from mpc.ot.transfers import Transfers
from mpc.prg import derived_seed
from mpc.rings import ring
from protocols.lattice import fourier, polynomials
from protocols.lattice.fourier import DEGREE

_RUNS = (1, 2, 4, 8, 16, 32, 64)
_BLOCK_PRICE = 90  # the bytes that one block's share of the work on one vector is worth, at 100 Mbit/s
_BLOCKS = 32  # at a time


def _shift(widths: tuple[int, ...], run: int) -> int:
    """The bits of Δ, for 2^60 roundings of a noise whose variance is σ²·4096·(groups + 2) for each owner."""
    return polynomials.noise_bits(DEGREE * (sum(widths) // run + 4), 1 << 60)


def best_run(widths: tuple[int, ...], bits: int, count: int, vectors: int) -> tuple[float, int]:
    """What each party would send for so many vectors in a ring of `bits`, at the least, and the run that takes."""

    def price(run: int) -> float:
        blocks, modulus = -(-count * run // DEGREE), bits + _shift(widths, run)
        if modulus > 64 or any(width % run for width in widths):
            return np.inf
        return (
            blocks + vectors * (max(widths) // run + 1)
        ) * DEGREE * modulus / 8 + vectors * blocks * _BLOCK_PRICE

    return min((price(run), run) for run in _RUNS)


class Tiling:
    """What is public, for blocks of this party's width and the other's. Any number of `Hinted` may share it."""

    def __init__(self, transfers: Transfers, widths: tuple[int, int], bits: int, run: int) -> None:
        self.rounds, self.run, self.span, self.shift = transfers.rounds, run, DEGREE // run, _shift(widths, run)
        self.modulus, seed = ring(bits + self.shift), transfers.public_seed()
        self.ours, self.theirs = (
            polynomials.Public(derived_seed(seed, "hints", first), width // run + 1, self.modulus.bits)
            for first, width in zip((transfers.first, not transfers.first), widths, strict=True)
        )

    def spread(self, values: np.ndarray) -> np.ndarray:
        """The polynomials p, end to end, and a last one of zeros."""
        vectors, width = values.shape
        out = np.zeros((vectors, (width + self.run) * self.span), np.uint64)
        out[:, : width * self.span : self.span] = values
        return out


class Hinted:
    """`own` is packed bits (width, words). Setting up takes one round, and `run` elements a column."""

    def __init__(self, tiling: Tiling, own: np.ndarray) -> None:
        self._tiling, modulus, words = tiling, tiling.modulus, tiling.span // 64
        blocks = -(-own.shape[1] // words)
        padded = np.pad(own, [(0, 0), (0, blocks * words - own.shape[1])]).reshape(len(own), blocks, words)
        self._bits = np.ascontiguousarray(padded.swapaxes(0, 1)).reshape(blocks, len(own) * words)
        padding, hint = fourier.transform(polynomials.ternary(blocks)), polynomials.noise(blocks, DEGREE)
        tiling.ours.add_products(self._bits, padding[:, None], hint)
        (heard,) = tiling.rounds.exchange(modulus.pack(hint))
        theirs = polynomials.in_halves(-modulus.unpack(heard, hint.shape), modulus.bits)
        self._dense = np.stack([padding, *theirs], 1)

    def products(self, ours: np.ndarray, theirs: np.ndarray) -> Iterator[np.ndarray]:
        """Shares (vectors, columns) of Δ·(w @ X) + noise, a stretch of columns at a time, with some to spare.

        The arguments are this party's shares of the parts of w that meet its own block and the other's. A modulus
        past 32 bits takes one vector. Only exact rounding may touch the result. One round.
        """
        tiling, modulus, vectors = self._tiling, self._tiling.modulus, len(ours)
        secrets = fourier.transform(polynomials.ternary(vectors))
        queries = [
            modulus.pack(tiling.theirs.samples(s[None], tiling.spread(w[None]), tiling.shift))
            for s, w in zip(secrets, theirs, strict=True)
        ]
        halves, terms = self._dense.shape[1] - 1, ours.shape[1] // tiling.run + 1
        (heard,) = tiling.rounds.exchange(*queries, sizes=[vectors * modulus.packed_size(terms * DEGREE)])
        spectra = aligned(halves * vectors, terms + halves, DEGREE)
        for v, query in enumerate(heard.reshape(vectors, -1)):
            c = (tiling.spread(ours[v, None]) << np.uint64(tiling.shift)).reshape(terms, DEGREE)
            spectra[v::vectors, :terms] = polynomials.in_halves(c + modulus.unpack(query, c.shape), modulus.bits)
            spectra[v::vectors, terms:] = np.eye(halves)[..., None] * secrets[v]  # each half of K in its own place
        for first in range(0, len(self._bits), _BLOCKS):
            bits, dense = self._bits[first : first + _BLOCKS], self._dense[first : first + _BLOCKS]
            sums = np.zeros((vectors, len(bits), tiling.span), np.uint64)
            polynomials.add_products(bits, dense, spectra, sums)
            yield sums.reshape(vectors, -1)
