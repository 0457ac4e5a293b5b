"""Products of shares: by Beaver triples with a dealer (Beaver, 1991), and else by OT (Gilboa, 1999).

`bits` says that x fits in so many signed bits. Without a dealer, that makes a product cheaper.
"""

from mpc.bilinear import ELEMENTWISE, INNER, MATMUL
from mpc.party import Party
from mpc.rings import BITS
from mpc.shares import Share, Shared
from protocols.backends.interface import Reusable, share_of
from protocols.backends.selection import backend_of


def reusable(party: Party, *shares: Share | Reusable) -> list[Reusable]:
    """The shares, ready for any number of products. With a dealer, that takes the round which each would take."""
    return backend_of(party).reusable(*shares)


def _product[S: Share](party: Party, x: S | Reusable[S], y: S | Reusable[S], form: str, bits: int | None) -> S:
    left, right = share_of(x), share_of(y)
    if left.ring is not right.ring:
        raise TypeError(f"shares in {left.ring} and {right.ring} do not mix: narrow or extend one")
    if left.ring is BITS and form != MATMUL and left.shape[-1] != right.shape[-1]:
        raise ValueError(f"bits of shapes {left.shape} and {right.shape} differ in their last axis")
    return backend_of(party).multiply(x, y, form, bits)


def multiply[S: Share](party: Party, x: S | Reusable[S], y: S | Reusable[S], bits: int | None = None) -> S:
    """Shares of x * y, elementwise with broadcasting, modulo the ring. On bits it is AND, and the last axes agree.

    Opens only masked values. One round. The product of two fixed-point numbers has twice the fraction bits: see
    `multiply_fixed`.
    """
    return _product(party, x, y, ELEMENTWISE, bits)


def matmul[S: Share](party: Party, x: S | Reusable[S], y: S | Reusable[S], bits: int | None = None) -> S:
    """Shares of the matrix product x @ y, modulo the ring. Bits multiply over GF(2), and may be stacked.

    Opens only masked values. One round.
    """
    left, right = share_of(x).shape, share_of(y).shape
    stacked = len(left) == len(right) == 3 and share_of(x).ring is BITS and left[0] == right[0]
    if not (stacked or len(left) == len(right) == 2) or left[-1] != right[-2]:
        raise ValueError(f"cannot multiply matrices of shapes {left} and {right}")
    return _product(party, x, y, MATMUL, bits)


def inner(party: Party, x: Shared | Reusable[Shared], y: Shared | Reusable[Shared]) -> Shared:
    """`matmul` of x and the transpose of y, for numbers. Long rows need not be moved."""
    return _product(party, x, y, INNER, None)
