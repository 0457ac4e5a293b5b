"""Sigmoid, exp, softplus, log and softmax of fixed-point numbers.

The first four are `piecewise` tables, with its range (|x| < 2^(bits-2) units), its openings and its cost.
"""

from functools import cache, partial

import gmpy2

from mpc.fixed import FRACTION_BITS, ONE
from mpc.party import Party
from mpc.rings import Ring
from mpc.rings import ring as ring_of
from mpc.shares import Shared
from protocols.blocks import in_blocks
from protocols.convert import from_bits
from protocols.division import quotient_bits
from protocols.piecewise import Quadratics, piecewise, piecewise_signed, unsigned
from protocols.products import multiply, reusable
from protocols.tournament import argmax
from protocols.truncation import rescale, truncate

_EIGHTH, _SIXTEENTH = FRACTION_BITS - 3, FRACTION_BITS - 4
_UNIT = 1 / ONE


@cache
def sigmoid_table() -> Quadratics:
    return Quadratics(lambda x: min(max(1 / (1 + gmpy2.exp(-x)), _UNIT), 1 - _UNIT), -16 * ONE, _EIGHTH, 8)


@cache
def exp_table(limit: int) -> Quadratics:
    if not 0 <= limit <= 16:
        raise ValueError("the limit of exp must be between 0 and 16")
    index_bits = 9 if limit else 8  # enough to reach down to where exp rounds to zero
    return Quadratics(gmpy2.exp, limit * ONE - (((1 << index_bits) - 2) << _SIXTEENTH), _SIXTEENTH, index_bits)


@cache
def softplus_table() -> Quadratics:
    return Quadratics(lambda x: gmpy2.log1p(gmpy2.exp(x)), -16 * ONE, _EIGHTH, 9)


@cache
def log_table(limit: int) -> Quadratics:
    return Quadratics(gmpy2.log, ONE - (1 << _EIGHTH), _EIGHTH, (8 * (limit - 1) + 2).bit_length())


def sigmoid(party: Party, x: Shared, ring: Ring | None = None, bits: int | None = None) -> Shared:
    """1 / (1 + e^-x), within 3e-6 everywhere. It is exactly 1/2 at 0, and never 0 or 1.

    It takes the rounds of `piecewise` for each 131,072 elements.
    """
    protocol = partial(piecewise, party, table=sigmoid_table(), ring=ring, bits=bits)
    return in_blocks(party, ("sigmoid", ring, bits), protocol, x)


def sigmoid_and_slope(party: Party, x: Shared, ring: Ring) -> tuple[Shared, Shared]:
    """p = `sigmoid(x)`, and p (1 - p) rounded to nearest, halves upwards, which is at least one unit.

    It costs `piecewise`, a square in the same rounds, and a `truncate`.
    """
    wide = ring_of(max(ring.bits, 2 * FRACTION_BITS))
    found = piecewise_signed(party, x, sigmoid_table(), wide, x.ring.bits)
    signs = [] if found.negated is None else [found.negated]
    centred, *negated = reusable(party, found.values - found.sign * (ONE // 2), *signs)

    def slope() -> Shared:  # 1/4 - (p - 1/2)^2, where the square is below 2^38 and has no use for the sign
        square = multiply(party, centred, centred, FRACTION_BITS).narrow(2 * FRACTION_BITS)
        return ONE // 4 - truncate(party, square + (ONE // 2 - 1), FRACTION_BITS, ring)

    p, h = party.together(lambda: unsigned(party, centred, next(iter(negated), None)), slope)
    return (p.narrow(ring.bits) + ONE // 2).reshape(*x.shape), h.reshape(*x.shape)


def exp(party: Party, x: Shared, ring: Ring | None = None, bits: int | None = None, limit: int = 16) -> Shared:
    """e^x, within 2e-6 * (1 + e^x) for x <= limit <= 16. Larger x give at most e^(limit + 1/16)."""
    return piecewise(party, x, exp_table(limit), ring, bits)


def softplus(party: Party, x: Shared, ring: Ring | None = None, bits: int | None = None) -> Shared:
    """log(1 + e^x), within 3e-6 for x <= 47. Larger x give at most 47.875."""
    return piecewise(party, x, softplus_table(), ring, bits)


def log(party: Party, x: Shared, limit: int, ring: Ring | None = None, bits: int | None = None) -> Shared:
    """The natural logarithm, within 3e-5 for 1 <= x <= limit. Each unit of the limit costs a byte or two."""
    return piecewise(party, x, log_table(limit), ring, bits)


def softmax_terms(party: Party, x: Shared, ring: Ring, bits: int | None = None) -> tuple[Shared, Shared]:
    """x less its maximum along the first axis, and e to that power, in `ring`. For |x| < 2^(bits-3)."""
    shifted = x - argmax(party, x, bits)[1]
    return shifted, exp(party, shifted, ring, bits, limit=0)


def softmax(party: Party, x: Shared, ring: Ring | None = None, bits: int | None = None) -> Shared:
    """e^x / sum(e^x) along the first axis of a matrix, in [0, 1] and within 2e-6 * (1 + len(x)).

    For |x| < 2^(bits-3). Opens only masked values. Costs one `argmax`, one `exp`, a reciprocal of 22 bits by
    `quotient_bits`, and a product.
    """
    precision = FRACTION_BITS + 2
    _, terms = softmax_terms(party, x, ring_of(FRACTION_BITS + precision + 3), bits)
    total = terms.sum(0)  # at least 1, the maximum's own term, where the quotient saturates just below 1
    inverse = quotient_bits(party, party.public(ONE, total.ring), total, precision, (len(x) * ONE).bit_length())
    return rescale(
        party,
        multiply(party, from_bits(party, inverse, terms.ring), terms, precision + 1),
        precision,
        ring or x.ring,
    )
