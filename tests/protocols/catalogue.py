"""One call of every protocol, named as in the cost table, for the tests that hold for all of them."""

import numpy as np

import protocols as p
from mpc import stack
from mpc.rings import BITS
from mpc.rings import ring as ring_of
from mpc.shares import Bits
from protocols.backends.ot.matrices import LatticeBits
from protocols.choices import multiplex
from protocols.matrices.bucket_sums import DenseSums, LatticeSums
from protocols.matrices.private_matrix import FixedBits
from protocols.matrices.selectors import Selectors

ELEMENTS = 64


def operands(party, ring, values):
    """Two numbers and two bits. Party 0 holds each outright, so only a protocol's own masks can hide them."""
    x, y = (party.public(row, ring) for row in values)
    a, b = (Bits(BITS.encode((row > 0) & party.leads), len(row), party.leads) for row in values)
    return x, y, a, b


def tiled(x, times):
    return stack([x] * times)


CALLS = {
    "`input`": lambda party, x, y, a, b: party.input("alice", np.zeros(x.shape, int), x.shape, x.ring),
    "`reveal`, to all": lambda party, x, y, a, b: party.reveal(x),
    "`multiply`": lambda party, x, y, a, b: p.multiply(party, x, y),
    "`multiply`, of bits": lambda party, x, y, a, b: p.multiply(party, a, b),
    "`matmul`, of square matrices": lambda party, x, y, a, b: p.matmul(
        party, x.reshape(-1, 8), y[:64].reshape(8, -1)
    ),
    "`multiply_fixed`": lambda party, x, y, a, b: p.multiply_fixed(party, x, y),
    "`truncate`, by 20 bits": lambda party, x, y, a, b: p.truncate(party, x, 20),
    "`rescale`": lambda party, x, y, a, b: p.rescale(party, x),
    "`extend`, to twice the width": lambda party, x, y, a, b: p.extend(party, x, ring_of(2 * x.ring.bits)),
    "`is_negative`": lambda party, x, y, a, b: p.is_negative(party, x),
    "`is_negative`, with `bits=16`": lambda party, x, y, a, b: p.is_negative(party, x, 16),
    "`less_than`": lambda party, x, y, a, b: p.less_than(party, x, y),
    "`equal`": lambda party, x, y, a, b: p.equal(party, x, y),
    "`every`, of 8 bits": lambda party, x, y, a, b: p.every(party, tiled(a, 8)),
    "`to_bits`": lambda party, x, y, a, b: p.to_bits(party, x),
    "`from_bits`, of 32 bits": lambda party, x, y, a, b: p.from_bits(party, tiled(a, 32), x.ring),
    "`select`": lambda party, x, y, a, b: p.select(party, a, x, y),
    "`absolute`": lambda party, x, y, a, b: p.absolute(party, x),
    "`clamp`": lambda party, x, y, a, b: p.clamp(party, x, -1, 1),
    "`argmax`, of 16": lambda party, x, y, a, b: p.argmax(party, tiled(x, 16)),
    "`argmax_fraction`, of 16": lambda party, x, y, a, b: p.argmax_fraction(party, tiled(tiled(x, 16), 2)),
    "`divide`": lambda party, x, y, a, b: p.divide(party, x, y),
    "`reciprocal`, with `bits=32`": lambda party, x, y, a, b: p.reciprocal(party, x, 32),
    "`sigmoid`": lambda party, x, y, a, b: p.sigmoid(party, x),
    "`sigmoid`, with `bits=32`": lambda party, x, y, a, b: p.sigmoid(party, x, bits=32),
    "`exp`": lambda party, x, y, a, b: p.exp(party, x),
    "`softplus`": lambda party, x, y, a, b: p.softplus(party, x),
    "`log`, with `limit=10`": lambda party, x, y, a, b: p.log(party, x, 10),
    "`softmax`, of 4": lambda party, x, y, a, b: p.softmax(party, tiled(x, 4)),
}

NOISE_BITS = 16


def selectors(buckets, width=64):
    """One question `bucket == k` for each k below 40, on one feature."""
    start = np.arange(40)
    return Selectors(buckets.astype(np.uint16)[None], np.zeros(40, np.int64), start, start + 1, width)


def fixed_matrix(kind, party, block, x):
    """Set up a fixed matrix, and return a function that multiplies it with x (vectors, rows)."""
    widths = (block.width,) * len(party.names)
    if kind == "multiplex":  # with so many columns that it goes by the lattice
        marks = np.resize(block.buckets % 16, 20_000) == np.arange(16)[:, None]
        one_hot = Bits(BITS.encode([[marks & party.leads]] * 2), 20_000, party.leads)
        values = Bits(BITS.zeros((2, 1, 8, 1)), 16, party.leads)
        return lambda: multiplex(party, one_hot, values, ring_of(min(x.ring.bits, 40)))
    if kind.endswith("Bits"):
        own = widths, block.planes, block.rows
        matrix = (
            FixedBits(party, *own)
            if kind == "FixedBits"
            else LatticeBits(party.transfers(*party.others), *own, 16)
        )
        return lambda: matrix.combine(Bits(BITS.zeros((len(x), sum(widths) // 64)), sum(widths), party.leads))
    if kind == "DenseSums":
        sums = DenseSums(party, widths, [block], x.ring)
    else:
        sums = LatticeSums(party, widths, [block], x.ring, NOISE_BITS, bits=48)
    return lambda: sums(len(x), [lambda: x])
