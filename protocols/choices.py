"""Products of shared bits and shared numbers, and the choices that are built from them."""

from typing import Any

import numpy as np

from mpc import correlations
from mpc.kernels.jit import kernel, reads, u8, u64, writes
from mpc.party import Party
from mpc.rings import BITS
from mpc.shares import Bits, Shared, stack
from protocols.compare import is_negative
from protocols.products import Masked, mask


@kernel(reads(u8, 2), reads(u64, 2), reads(u64, 2), reads(u64, 2), reads(u64, 3), writes(u64, 3))
def _outer(
    flips: np.ndarray, r: np.ndarray, share: np.ndarray, public: np.ndarray, ra: np.ndarray, out: np.ndarray
) -> None:
    """The formula of `keep` in one pass, for every row of bits with every row of values."""
    for a in range(len(r)):
        for b in range(len(share)):
            flip, bit, x, d, dealt, target = flips[a], r[a], share[b], public[b], ra[a, b], out[a, b]
            for i in range(len(target)):
                rx = bit[i] * d[i] + dealt[i]
                target[i] = x[i] - rx if flip[i] else rx


def keep(party: Party, bits: Masked[Bits], x: Masked[Shared]) -> Shared:
    """bits * x, elementwise with broadcasting, for any x.

    Opens nothing. No round; the dealer sends one element for each bit and one for each of the result's.
    """
    ring, count = x.share.ring, bits.share.count
    r, ra = party.supply(correlations.bit_product, bits.held(party), count, x.held(party), ring)
    flips = BITS.flags(bits.public, count)
    # With x = d + a, r x = r d + r a. The bit is 1 - r where its opened value is set, and r elsewhere.
    if ring.limbs == 1 and r.size and r.shape[1:] == (1, *x.share.shape[1:]):
        out, rows = np.empty_like(ra), r[0].size
        pairs = [np.ascontiguousarray(part).reshape(-1, rows) for part in (flips, r, x.share.data, x.public)]
        _outer(*pairs, ra.reshape(len(r), -1, rows), out.reshape(len(r), -1, rows))
        return x.share.like(out)
    rx = ring.add(ring.multiply(r, x.public), ra)
    return x.share.like(np.where(flips, ring.subtract(x.share.data, rx), rx))


def select(party: Party, bits: Bits, yes: Any, no: Any = 0) -> Shared:
    """`yes` where the bit is set and `no` elsewhere, with broadcasting. One of the two may be public.

    Opens the bits and yes - no, under uniform masks. One round.
    """
    return keep(party, *mask(party, chosen=bits, options=yes - no)) + no


def absolute(party: Party, x: Shared, bits: int | None = None) -> Shared:
    """|x|, for |x| < 2^(bits-1). Costs one `is_negative` and one `select`."""
    return select(party, is_negative(party, x, bits), -x, x).reshape(*x.shape)


def clamp(party: Party, x: Shared, low: Any, high: Any, bits: int | None = None) -> Shared:
    """x moved into [low, high], where low <= high are public or shared, and broadcast to the shape of x.

    x - low and high - x must fit in `bits` signed bits. Costs `is_negative` and `select` on both at once.
    """
    room = stack([x - low, high - x])
    excess = select(party, is_negative(party, room, bits), room)
    return x - excess[0] + excess[1]
