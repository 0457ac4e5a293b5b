"""Opening values under the dealer's masks, and the products that then take no round."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from mpc.bilinear import bilinear
from mpc.dealer import correlations
from mpc.dealer.streams import Mask
from mpc.dealer.supply import Supply
from mpc.kernels.jit import kernel, reads, u8, u64, writes
from mpc.party import Party
from mpc.rings import BITS, Ring
from mpc.shares import Bits, Share, Shared
from protocols.backends.interface import Reusable


@dataclass(slots=True)
class Masked[S: Share](Reusable[S]):
    """A shared value x that all parties have seen under a mask: x = public + mask."""

    mask: Mask
    public: np.ndarray = field(repr=False)


def supply_of(party: Party) -> Supply:
    if not isinstance(party.supply, Supply):
        raise RuntimeError("this protocol needs a dealer, and the run has none")
    return party.supply


def masked(party: Party, *values: Any) -> list[Masked]:
    """Mask those of these shares that are not masked yet.

    Opens each minus a fresh uniform mask. One round, if there are any; each element goes to each other party.
    """
    supply, fresh = supply_of(party), {id(x): x for x in values if not isinstance(x, Masked)}
    if not fresh:
        return list(values)
    masks = [supply.mask(x.ring, x.data.shape) for x in fresh.values()]
    hidden = [x.like(x.ring.subtract(x.data, r.share)) for x, r in zip(fresh.values(), masks, strict=True)]
    done = dict(zip(fresh, map(Masked, fresh.values(), masks, party.open(*hidden), strict=True), strict=True))
    return [done.get(id(x), x) for x in values]


def product[S: Share](party: Party, x: Masked, y: Masked[S], form: str) -> S:
    """By a Beaver triple (Beaver, 1991). The dealer sends one element for each of the result's."""
    # With x = d + a and y = e + b:  f(x, y) = f(d, y) + f(a, e) + f(a, b)
    ring = y.share.ring
    known = bilinear(form, ring, x.public, y.share.data)
    total = supply_of(party)(correlations.product, form, x.mask, y.mask, known.shape)
    ring.add(total, known, total)
    return y.share.like(ring.add(total, bilinear(form, ring, x.mask.share, y.public), total))


@kernel(reads(u8, 2), reads(u64, 2), reads(u64, 2), reads(u64, 2), writes(u64, 3))
def _outer(flips: np.ndarray, r: np.ndarray, share: np.ndarray, public: np.ndarray, ra: np.ndarray) -> None:
    """The formula of `inject` in one pass and in place, for every row of bits with every row of values."""
    for a in range(len(r)):
        for b in range(len(share)):
            flip, bit, x, d, target = flips[a], r[a], share[b], public[b], ra[a, b]
            for i in range(len(target)):
                rx = bit[i] * d[i] + target[i]
                target[i] = rx + (x[i] - rx - rx) * np.uint64(flip[i])


def inject(party: Party, bits: Masked[Bits], x: Masked[Shared]) -> Shared:
    """bits * x. The dealer sends one element for each bit, and one for each of the result's."""
    ring, count = x.share.ring, bits.share.count
    r, ra = supply_of(party)(correlations.bit_product, bits.mask, count, x.mask)
    flips = BITS.flags(bits.public, count)
    # With x = d + a, r x = r d + r a. The bit is 1 - r where its opened value is set, and r elsewhere.
    if ring.limbs == 1 and r.size and r.shape[1:] == (1, *x.share.shape[1:]):
        rows = r[0].size
        pairs = [np.ascontiguousarray(part).reshape(-1, rows) for part in (flips, r, x.share.data, x.public)]
        _outer(*pairs, ra.reshape(len(r), -1, rows))
        return x.share.like(ra)
    rx = ring.add(ring.multiply(r, x.public), ra)
    return x.share.like(np.where(flips, ring.subtract(x.share.data, rx), rx))


@kernel(reads(u8, 2), reads(u64, 2), u64, u64, writes(u64))
def _accumulate(flips: np.ndarray, masks: np.ndarray, first: int, one: int, total: np.ndarray) -> None:
    for plane in range(len(masks)):
        flip, r, shift = flips[plane], masks[plane], first + np.uint64(plane)
        for i in range(len(total)):
            total[i] += (one - r[i] if flip[i] else r[i]) << shift


def from_bits(party: Party, bits: Masked[Bits], ring: Ring) -> Shared:
    """B2A by daBits. For each bit the dealer sends the bits of the ring that lie above it."""
    _, *shape = bits.share.shape
    total = Shared(ring, ring.zeros(tuple(shape)), party.leads)
    for some, narrow, masks in supply_of(party)(correlations.dabits, bits.mask, shape[-1], ring):
        flips = BITS.flags(bits.public[some], shape[-1])  # bit = 1 - r where the opened bit is set, else r
        if ring.limbs == 1:
            flat = len(masks), total.size
            _accumulate(flips.reshape(flat), masks.reshape(flat), some.start, party.leads, total.data.reshape(-1))
        else:
            values = Shared(narrow, masks, party.leads) * (1 - 2 * flips.astype(np.int64)) + flips
            weights = (1 << np.arange(len(masks))).reshape(-1, *[1] * len(shape))
            total += (values * weights).sum(0).lift(some.start, ring)
    return total
