"""Between shared numbers and their shared bits. Bits lie along a new first axis, least significant first."""

from functools import cache

import numpy as np

from mpc import correlations
from mpc.kernels.jit import kernel, reads, u8, u64, writes
from mpc.party import Party
from mpc.rings import BITS, Z64, Ring
from mpc.shares import Bits, Shared
from protocols.carries import Adder
from protocols.circuits import Program, evaluate
from protocols.products import Masked, mask


@cache
def _decomposition(bits: int) -> Program:
    adder = Adder(bits)
    return adder.finish([adder.bit(position) for position in range(bits)])


def to_bits(party: Party, x: Shared, bits: int | None = None) -> Bits:
    """The lowest `bits` bits of x in two's complement, for any x.

    Opens x - r, which is uniform, and masked wires. ceil(log4(bits - 1)) rounds, and at least one.
    """
    bits = bits or x.ring.bits
    return evaluate(party, _decomposition(bits), *mask(party, compared=x.narrow(bits)))


@kernel(reads(u8, 2), reads(u64, 2), reads(u64), u64, writes(u64))
def _accumulate(flips: np.ndarray, masks: np.ndarray, weights: np.ndarray, one: int, total: np.ndarray) -> None:
    for plane in range(len(masks)):
        flip, r, weight = flips[plane], masks[plane], weights[plane]
        for i in range(len(total)):
            total[i] += weight * (one - r[i] if flip[i] else r[i])


def number(party: Party, bits: Masked[Bits], ring: Ring, signed: bool = False) -> Shared:
    """The numbers that masked bits spell, modulo the ring. If `signed`, the top bit weighs negatively.

    Opens nothing. No round; for each bit the dealer sends the bytes of the ring that lie above it.
    """
    planes, *shape = bits.share.shape
    weights = ring.encode([-(1 << j) if signed and j == planes - 1 else 1 << j for j in range(planes)])
    total = Shared(ring, ring.zeros(tuple(shape)), party.leads)
    for first, masks in party.supply(correlations.dabits, bits.held(party), shape[-1], ring):
        these = slice(first, first + len(masks))
        flips = BITS.flags(bits.public[these], shape[-1])  # bit = 1 - r where the opened bit is set, else r
        if ring.limbs == 1:
            flat = len(masks), total.size
            _accumulate(
                flips.reshape(flat), masks.reshape(flat), weights[these], party.leads, total.data.reshape(-1)
            )
        else:
            narrow = Shared(correlations.dabit_ring(ring, first), masks, party.leads)
            values = narrow * (1 - 2 * flips.astype(np.int64)) + flips
            for j in range(first, these.stop):
                term = values[j - first].lift(j, ring)
                total = total - term if signed and j == planes - 1 else total + term
    return total


def from_bits(party: Party, bits: Bits, ring: Ring = Z64, signed: bool = False) -> Shared:
    """`number`, of bits that are not masked yet. Opens them under uniform bits. One round."""
    return number(party, mask(party, spelt=bits)[0], ring, signed)
