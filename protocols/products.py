"""Products of shares (Beaver, 1991), in two steps so that a value is masked once and used many times."""

from dataclasses import dataclass, field
from typing import Generic

import numpy as np

from mpc import correlations
from mpc.correlations import bilinear
from mpc.party import Party
from mpc.rings import BITS
from mpc.shares import AnyShare, Share


@dataclass(slots=True)
class Masked(Generic[AnyShare]):
    """A shared value x that all parties have seen under a mask: x = public + mask."""

    name: str
    share: AnyShare
    mask: np.ndarray = field(repr=False)
    public: np.ndarray = field(repr=False)

    def held(self, party: Party) -> str:
        """The mask's name, for asking the dealer about it."""
        if party.supply.held[self.name] is not self.mask:
            raise RuntimeError(f"the name {self.name!r} has passed to a newer mask")
        return self.name


def mask(party: Party, **values: Share) -> list[Masked]:
    """Mask shares of numbers or bits, each under its keyword as a name. Any value is valid.

    Opens each value minus a fresh uniform mask. One round; each element goes to each other party.
    """
    masks = [party.supply(correlations.mask, name, x.ring, x.data.shape) for name, x in values.items()]
    hidden = [x.like(x.ring.subtract(x.data, r)) for x, r in zip(values.values(), masks, strict=True)]
    return [Masked(*parts) for parts in zip(values, values.values(), masks, party.open(*hidden), strict=True)]


def product(party: Party, x: Masked, y: Masked[AnyShare], form: str = "elementwise") -> AnyShare:
    """A bilinear function of masked values, modulo the ring.

    Opens nothing. No round; the dealer sends one element for each of the result's.
    """
    ring = y.share.ring
    if x.share.ring is not ring:
        raise TypeError(f"shares in {x.share.ring} and {ring} do not mix: narrow or extend one")
    if ring is BITS and form == "elementwise" and x.share.shape[-1] != y.share.shape[-1]:
        raise ValueError(f"bits of shapes {x.share.shape} and {y.share.shape} differ in their last axis")
    # With x = d + a and y = e + b:  f(x, y) = f(d, y) + f(a, e) + f(a, b)
    known = bilinear(form, ring, x.public, y.share.data)
    total = party.supply(correlations.product, form, x.held(party), y.held(party), ring, known.shape)
    ring.add(total, known, total)
    return y.share.like(ring.add(total, bilinear(form, ring, x.mask, y.public), total))


def multiply(party: Party, x: AnyShare, y: AnyShare) -> AnyShare:
    """Shares of x * y, elementwise with broadcasting, modulo the ring. On bits it is AND, and the last axes agree.

    Opens x - a and y - b, both uniform. One round. The product of two fixed-point numbers has twice the
    fraction bits: see `multiply_fixed`.
    """
    if x is y:
        (masked,) = mask(party, x=x)
        return product(party, masked, masked)
    left, right = mask(party, x=x, y=y)
    return product(party, left, right)


def matmul(party: Party, x: AnyShare, y: AnyShare) -> AnyShare:
    """Shares of the matrix product x @ y, modulo the ring. Bits multiply over GF(2), and may be stacked.

    Opens x - a and y - b, both uniform. One round.
    """
    stacked = len(x.shape) == len(y.shape) == 3 and x.ring is BITS and len(x) == len(y)
    if not (stacked or len(x.shape) == len(y.shape) == 2) or x.shape[-1] != y.shape[-2]:
        raise ValueError(f"cannot multiply matrices of shapes {x.shape} and {y.shape}")
    left, right = mask(party, x=x, y=y)
    return product(party, left, right, "matmul")
