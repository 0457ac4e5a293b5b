"""Exact truncation, extension to a wider ring, and the fixed-point product."""

from functools import cache

from mpc import correlations
from mpc.fixed import FRACTION_BITS
from mpc.party import Party
from mpc.rings import Ring
from mpc.rings import ring as ring_of
from mpc.shares import Shared
from protocols.blocks import in_blocks
from protocols.carries import Adder
from protocols.circuits import Program, evaluate
from protocols.convert import from_bits
from protocols.products import Masked, mask, multiply


@cache
def _carry(position: int) -> Program:
    adder = Adder(position)
    return adder.finish([adder.carry(position)])


def field_sum(party: Party, x: Masked[Shared], low: int, high: int, into: Ring) -> Shared:
    """For x = c + r: bits [low, high) of c plus the same bits of r, in any ring. Opens nothing; no round."""
    source = x.share.ring
    of_mask = party.supply(correlations.field, x.held(party), source, low, high, into)
    return Shared(into, of_mask, party.leads).plus_public(source.field(x.public, low, high, into))


def truncate(party: Party, x: Shared, shift: int, ring: Ring | None = None) -> Shared:
    """floor(x / 2^shift), exactly, in `ring` (by default that of x). For -2^(k-2) <= x < 2^(k-2) in k bits.

    Opens x - r, which is uniform, and masked wires. One round if shift is 0, else 1 + ceil(log4(shift)), and
    at least 2.
    """
    ring, k = ring or x.ring, x.ring.bits
    if not 0 <= shift <= k - 2:
        raise ValueError(f"cannot drop {shift} bits of {k}")
    (masked,) = mask(party, truncated=x + (1 << k - 2))
    result = field_sum(party, masked, shift, k, ring) - (1 << k - 2 - shift)
    if ring.bits > k - shift:
        # The shifted x has no top bit, so c + r wrapped exactly if c or r has one.
        above = ring_of(max(ring.bits - (k - shift), 2))
        top_of_r = party.supply(correlations.field, masked.name, x.ring, k - 1, k, above)
        top_of_c = x.ring.field(masked.public, k - 1, k, above)
        neither = above.subtract(above.encode(1), top_of_c)
        wrapped = Shared(above, above.multiply(top_of_r, neither), party.leads).plus_public(top_of_c)
        result = result - wrapped.lift(k - shift, ring)
    if shift:
        result = result + from_bits(party, evaluate(party, _carry(shift), masked), ring).reshape(*x.shape)
    return result


def rescale(party: Party, x: Shared, shift: int = FRACTION_BITS, ring: Ring | None = None) -> Shared:
    """x / 2^shift rounded to nearest, halves upwards. It is `truncate` of x + 2^(shift-1)."""
    return truncate(party, x + (1 << shift >> 1), shift, ring)


def extend(party: Party, x: Shared, ring: Ring) -> Shared:
    """The same values in another ring, for -2^(k-2) <= x < 2^(k-2) in k bits.

    Opens x - r, which is uniform, in one round. A ring that is no wider costs nothing.
    """
    return x.narrow(ring.bits) if ring.bits <= x.ring.bits else truncate(party, x, 0, ring)


def multiply_fixed(party: Party, x: Shared, y: Shared) -> Shared:
    """The fixed-point product, rounded to nearest. In k bits it must stay below 2^(k-42) as a real number.

    Costs one `multiply` and one `rescale`, 5 rounds, for each 131,072 elements.
    """
    return in_blocks(party, "multiply", lambda a, b: rescale(party, multiply(party, a, b)), x, y)
