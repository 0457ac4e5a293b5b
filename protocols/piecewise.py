"""Smooth functions of fixed-point numbers, as quadratics on equal intervals with integer coefficients."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import gmpy2
import numpy as np

from mpc.bilinear import ELEMENTWISE
from mpc.fixed import ONE
from mpc.party import Party
from mpc.rings import Ring
from mpc.rings import ring as ring_of
from mpc.shares import Bits, Shared
from protocols.backends.interface import Reusable, share_of
from protocols.backends.selection import backend_of
from protocols.backends.tables import PublicTable
from protocols.choices import inject
from protocols.compare import addends_of
from protocols.convert import from_bits
from protocols.truncation import extend, rescale


class Quadratics:
    """A function on 2^`index_bits` intervals of 2^`step_bits` units, the first of them centred on `first`.

    On each it is c0 + c1 z + c2 z^2, with z in [-1/2, 1/2), through the centre and two points near Chebyshev's.
    The first and the last are constant, and stand for everything beyond. MPFR rounds correctly, so the
    coefficients are the same integers on every machine.
    """

    def __init__(self, function: Callable[[Any], Any], first: int, step_bits: int, index_bits: int) -> None:
        self.step_bits, self.index_bits = step_bits, index_bits
        self.start = first - (1 << (step_bits - 1))
        rows, reach = [], 7 << (step_bits - 4)
        with gmpy2.context(precision=80):
            for centre in range(first, first + (1 << (step_bits + index_bits)), 1 << step_bits):
                left, middle, right = (function(gmpy2.mpfr(centre + u) / ONE) * ONE for u in (-reach, 0, reach))
                exact = middle, (right - left) * 8 / 7, (right + left - 2 * middle) * 128 / 49
                rows.append([int(gmpy2.rint(c)) for c in exact])
        self.coefficients = np.array(rows).T
        self.coefficients[1:, [0, -1]] = 0

        self.rows = PublicTable(np.vstack([self.coefficients, np.ones(len(rows), int)]))

        c0, c1, c2 = np.abs(self.coefficients)
        change = (c1 + 1) // 2 + (c2 + 3) // 4
        # Of the function, of its change from the centre's value, and of c1 + c2 z, which is that change's slope.
        self.value_bits, self.change_bits, self.slope_bits = (
            int(bound.max()).bit_length() for bound in (c0 + change, change, c1 + (c2 + 1) // 2)
        )


@dataclass(frozen=True)
class Signed:
    """A vector times `sign`, which is -1 where `negated` is set and 1 elsewhere. None is nowhere."""

    values: Shared
    sign: Shared
    negated: Bits | None


def unsigned(party: Party, x: Shared | Reusable[Shared], negated: Bits | Reusable[Bits] | None) -> Shared:
    """x with the sign of `Signed` taken off. At most one `inject`."""
    return share_of(x) if negated is None else share_of(x) - inject(party, negated, x) * 2


def piecewise(
    party: Party, x: Shared, table: Quadratics, ring: Ring | None = None, bits: int | None = None
) -> Shared:
    """The table's function of x, rounded to nearest, in `ring` (by default that of x). For |x| < 2^(bits-2).

    Opens only masked values. Its bytes grow with `bits` and with the table.
    """
    found = piecewise_signed(party, x, table, ring or x.ring, bits or x.ring.bits)
    return unsigned(party, found.values, found.negated).reshape(*x.shape)


def piecewise_signed(party: Party, x: Shared, table: Quadratics, ring: Ring, bits: int) -> Signed:
    """`piecewise` of the flattened array, but for the sign that the look-up leaves."""
    t, backend = table.step_bits, backend_of(party)
    if bits < max(t + table.index_bits + 1, abs(table.start).bit_length() + 2) or ring.bits <= table.value_bits:
        raise ValueError("the ring is too narrow for this function")
    outer = ring_of(table.change_bits + 2 * t + 2)
    inner = backend.step_ring(ring_of(table.slope_bits + t + 2), outer)
    narrow, doubled = backend.step_ring(ring_of(t + 2), outer), ring_of(outer.bits + 1)
    addends = addends_of(party, x - table.start, bits)
    found = backend.saturated(addends, t, table.index_bits, bits)
    rings = [ring, ring_of(inner.bits - t), inner, ring_of(max(ring.bits, doubled.bits))]

    def offset() -> Shared:
        carry = from_bits(party, found[:1], ring_of(max(narrow.bits - t, 2))).lift(t, narrow)
        return addends.field(0, t, narrow) - carry - (1 << (t - 1))

    ((c0, c1, c2, sign), negated), z = party.together(
        lambda: backend.look_up(found[1:], table.rows, rings), offset
    )
    factor, curvature = backend.reusable(z, c2)
    slope = extend(party, backend.multiply(factor, curvature, ELEMENTWISE, t) + c1.lift(t, inner), outer)
    change = backend.multiply(factor, slope, ELEMENTWISE, t + 1)
    # Halves go upwards. With half a unit more there is no tie, so rounding commutes with the sign.
    rounded = rescale(party, change.lift(1, doubled) + sign.narrow(doubled.bits), 2 * t + 1, ring)
    return Signed(rounded + c0, sign.narrow(ring.bits), negated)
