"""Exact truncation, extension to a wider ring, and the fixed-point product (Rathee et al., 2021)."""

from collections.abc import Callable

from mpc.fixed import FRACTION_BITS
from mpc.party import Party
from mpc.rings import Ring
from mpc.shares import Shared
from protocols.backends.interface import Addends
from protocols.backends.selection import backend_of
from protocols.blocks import in_blocks
from protocols.compare import addends_of
from protocols.convert import from_bits
from protocols.products import multiply


def _shifted(party: Party, x: Shared, shift: int, ring: Ring, carry: Callable[[Addends], Shared] | None) -> Shared:
    """For x = a + b: a and b from bit `shift` on, plus the `carry` into that bit, less the one out."""
    k = x.ring.bits
    if not 0 <= shift <= k - 2:
        raise ValueError(f"cannot drop {shift} bits of {k}")
    addends = addends_of(party, x + (1 << (k - 2)))  # which has no top bit
    terms = [lambda: addends.upper(shift, k - 1, ring) - (1 << (k - 2 - shift))]
    if shift and carry:
        terms.append(lambda: carry(addends))
    first, *rest = party.together(*terms)
    return sum(rest, first).reshape(*x.shape)


def truncate(party: Party, x: Shared, shift: int, ring: Ring | None = None) -> Shared:
    """floor(x / 2^shift), exactly, in `ring` (by default that of x). For -2^(k-2) <= x < 2^(k-2) in k bits.

    Opens only masked values. Costs about one `is_negative` of `shift` bits, and one more round.
    """
    into = ring or x.ring
    return _shifted(party, x, shift, into, lambda addends: from_bits(party, addends.bits(shift, shift), into))


def truncate_roughly(party: Party, x: Shared, shift: int, ring: Ring) -> Shared:
    """`truncate` in one round, or one less. Which of the two depends on the masks, so no result may show it."""
    return _shifted(party, x, shift, ring, None)


def rescale(party: Party, x: Shared, shift: int = FRACTION_BITS, ring: Ring | None = None) -> Shared:
    """x / 2^shift rounded to nearest, halves upwards. It is `truncate` of x + 2^(shift-1)."""
    return truncate(party, x + ((1 << shift) >> 1), shift, ring)


def denoise(party: Party, x: Shared, shift: int, ring: Ring) -> Shared:
    """`rescale` in one round, for an x that is less than 2^(shift-2) away from a multiple of 2^shift."""
    return _shifted(party, x + (1 << (shift - 2)), shift, ring, lambda addends: addends.carry(shift, ring))


def extend(party: Party, x: Shared, ring: Ring) -> Shared:
    """The same values in another ring, for -2^(k-2) <= x < 2^(k-2) in k bits.

    Opens only masked values, in one round. A ring that is no wider costs nothing.
    """
    return x.narrow(ring.bits) if ring.bits <= x.ring.bits else truncate(party, x, 0, ring)


def square(party: Party, x: Shared, ring: Ring, bits: int | None = None) -> Shared:
    """x² in another ring, with the range of `extend`, and `bits` as for `multiply`. With a dealer, one round."""
    if ring.bits > x.ring.bits and (result := backend_of(party).wide_square(x, ring)) is not None:
        return result
    wide = extend(party, x, ring)
    return multiply(party, wide, wide, bits)


def multiply_fixed(party: Party, x: Shared, y: Shared) -> Shared:
    """The fixed-point product, rounded to nearest. In k bits it must stay below 2^(k-42) as a real number.

    Costs one `multiply` and one `rescale` for each 131,072 elements.
    """
    return in_blocks(party, "multiply", lambda a, b: rescale(party, multiply(party, a, b)), x, y)
