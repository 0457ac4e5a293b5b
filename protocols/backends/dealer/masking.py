"""Opening values under the dealer's masks, and the products that then take no round."""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from mpc.bilinear import bilinear
from mpc.dealer import correlations
from mpc.dealer.streams import Mask
from mpc.dealer.supply import Supply
from mpc.kernels.jit import kernel, reads, u8, u32, u64, writes
from mpc.party import Party
from mpc.rings import BITS, U8, Z64, Ring
from mpc.shares import Bits, Share, Shared
from protocols.backends.interface import Reusable


@dataclass(slots=True)
class Masked[S: Share](Reusable[S]):
    """A shared value x that all parties have seen under a mask: x = public + mask."""

    mask: Mask
    public: np.ndarray = field(repr=False)
    numbers: dict[Ring, np.ndarray] = field(default_factory=dict, repr=False)  # the mask of bits, once it is dealt

    def reshape(self, *shape: int) -> Masked[S]:
        """For numbers."""
        share = self.share.reshape(*shape)
        return Masked(share, self.mask.reshaped(share.shape), self.public.reshape(shape))


def supply_of(party: Party) -> Supply:
    if not isinstance(party.supply, Supply):
        raise RuntimeError("this protocol needs a dealer, and the run has none")
    return party.supply


def masked(party: Party, *values: Any) -> list[Masked]:
    """Mask those of these shares that are not masked yet.

    Opens each minus a fresh uniform mask. One round, if there are any; each element goes to each other party.
    """
    fresh = {id(x): x for x in values if type(x) is not Masked}
    if not fresh:
        return list(values)
    mask = supply_of(party).mask
    opened = under(party, fresh.values(), [mask(x.ring, x.data.shape) for x in fresh.values()])
    if len(opened) == len(values):
        return opened
    done = dict(zip(fresh, opened, strict=True))
    return [done.get(id(x), x) for x in values]


def under(party: Party, shares: Collection[Any], masks: list[Mask]) -> list[Masked]:
    """Open these shares under these masks, which must not have served yet."""
    hidden = [x.like(x.ring.subtract(x.data, r.share)) for x, r in zip(shares, masks, strict=True)]
    return list(map(Masked, shares, masks, party.open(*hidden), strict=True))


def product[S: Share](party: Party, x: Masked, y: Masked[S], form: str) -> S:
    """By a Beaver triple (Beaver, 1991). The dealer sends one element for each of the result's."""
    # With x = d + a and y = e + b:  f(x, y) = f(d, y) + f(a, e) + f(a, b)
    ring = y.share.ring
    known = bilinear(form, ring, x.public, y.share.data)
    total = supply_of(party)(correlations.product, form, x.mask, y.mask, known.shape)
    ring.add(total, known, total)
    return y.share.like(ring.add(total, bilinear(form, ring, x.mask.share, y.public), total))


def wide_square(party: Party, x: Shared, into: Ring) -> Shared:
    """x² in a wider ring, for -2^(k-2) <= x < 2^(k-2) in k bits. One round; the dealer sends four wide elements.

    Opens c = x + 2^(k-2) - r. That sum has no top bit, so it is c + r without a wrap if c is read as signed, and r
    as unsigned where c is negative and as signed elsewhere.
    """
    ring, k = x.ring, x.ring.bits
    (opened,) = masked(party, x + (1 << (k - 2)))
    dealt = supply_of(party)(correlations.readings, opened.mask, into)
    flipped = ring.add(opened.public, ring.encode(1 << (k - 1)))
    c = into.subtract(ring.field(flipped, 0, k, into), into.encode(3 << (k - 2)))  # signed, less 2^(k-2)
    r, square = np.where(ring.field(opened.public, k - 1, k, Z64), dealt[:, 1], dealt[:, 0])
    cross = Shared(into, into.add(r, r), party.leads).plus_public(c)
    return cross.like(into.add(into.multiply(cross.data, c), square))


def _outer(flips: np.ndarray, r: np.ndarray, share: np.ndarray, public: np.ndarray, ra: np.ndarray) -> None:
    """The formula of `inject` in one pass and in place, for every row of bits with every row of values."""
    for a in range(len(r)):
        for b in range(len(share)):
            flip, bit, x, d, target = flips[a], r[a], share[b], public[b], ra[a, b]
            for i in range(len(target)):
                rx = bit[i] * d[i] + target[i]
                target[i] = x[i] - rx if flip[i] else rx


_OUTER = {
    np.dtype(word.name): kernel(reads(u8, 2), *[reads(word, 2)] * 3, writes(word, 3))(_outer)
    for word in (u32, u64)
}


def inject(party: Party, bits: Masked[Bits], x: Masked[Shared]) -> Shared:
    """bits * x. The dealer sends one element for each of the result's, and once for a ring, one for each bit."""
    ring, count = x.share.ring, bits.share.count
    dealt, ra = supply_of(party)(correlations.bit_product, bits.mask, count, x.mask, ring not in bits.numbers)
    r, flips = bits.numbers.setdefault(ring, dealt), BITS.flags(bits.public, count)
    # With x = d + a, r x = r d + r a. The bit is 1 - r where its opened value is set, and r elsewhere.
    outer = r.shape[1:] == (1, *x.share.shape[1:]) or r.shape == (1, *x.share.shape[1:])
    if ring.limbs == 1 and r.size and outer:
        rows = r[0].size
        pairs = [np.ascontiguousarray(part).reshape(-1, rows) for part in (flips, r, x.share.data, x.public)]
        _OUTER[ring.dtype](*pairs, ra.reshape(len(r), -1, rows))
        return x.share.like(ra)
    rx = ring.add(ring.multiply(r, x.public), ra)
    return x.share.like(np.where(flips, ring.subtract(x.share.data, rx), rx))


@kernel(reads(u8, 2), reads(u64, 2), u64, u64, u64, writes(u64))
def _accumulate(
    flips: np.ndarray, masks: np.ndarray, first: int, stride: int, one: int, total: np.ndarray
) -> None:
    for plane in range(len(masks)):
        flip, r, shift = flips[plane], masks[plane], (first + np.uint64(plane)) * stride
        for i in range(len(total)):
            total[i] += (one - r[i] if flip[i] else r[i]) << shift


def _unmasked(flips: np.ndarray, r: Shared) -> Shared:
    """Bits as numbers, from their masks': 1 - r where the opened bit is set, and r elsewhere."""
    return r.like(np.where(flips, r.ring.subtract(r.ring.encode(int(r.leads)), r.data), r.data))


def from_bits(party: Party, bits: Masked[Bits], ring: Ring, stride: int = 1) -> Shared:
    """B2A by daBits. Bit j weighs 2^(j * stride), and the dealer sends the ring's bits from there on."""
    planes, *shape = bits.share.shape
    total = Shared(ring, ring.zeros(tuple(shape)), party.leads)
    for some, narrow, masks in supply_of(party)(correlations.dabits, bits.mask, shape[-1], ring, stride):
        flips = BITS.flags(bits.public[some], shape[-1])
        if ring.limbs == 1:
            flat = len(masks), total.size
            _accumulate(
                flips.reshape(flat), masks.reshape(flat), some.start, stride, party.leads, total.data.reshape(-1)
            )
            continue
        values = _unmasked(flips, Shared(narrow, masks, party.leads))
        if planes == 1:
            return values[0]
        weights = (1 << np.arange(len(masks)) * stride).reshape(-1, *[1] * len(shape))
        total += (values * weights).sum(0).lift(some.start * stride, ring)
    return total


def bytes_from_bits(party: Party, bits: Masked[Bits]) -> Shared:
    """B2A into `U8`. The dealer sends a byte for each bit."""
    count = bits.share.count
    r, flips = supply_of(party)(correlations.numbers, bits.mask, count, U8), BITS.flags(bits.public, count)
    total = np.zeros_like(r[0])
    for value in ((r ^ -flips) + flips * np.uint8(1 + party.leads))[::-1]:  # ~r + 1 is -r
        total += total + value
    return Shared(U8, total, party.leads)
