"""Smooth functions of fixed-point numbers, as quadratics on equal intervals with integer coefficients."""

from collections.abc import Callable
from functools import cache
from typing import Any

import gmpy2
import numpy as np

from mpc.fixed import ONE
from mpc.party import Party
from mpc.rings import BITS, Ring
from mpc.rings import ring as ring_of
from mpc.shares import Shared
from protocols.carries import Adder
from protocols.circuits import Program, evaluate
from protocols.convert import number
from protocols.products import mask, product
from protocols.truncation import field_sum, rescale


class Table:
    """A function on 2^`index_bits` intervals of 2^`step_bits` units, the first of them centred on `first`.

    On each it is c0 + c1 z + c2 z^2, with z in [-1/2, 1/2), through the centre and two points near Chebyshev's.
    The first and the last are constant, and stand for everything beyond. MPFR rounds correctly, so the
    coefficients are the same integers on every machine.
    """

    def __init__(self, function: Callable[[Any], Any], first: int, step_bits: int, index_bits: int) -> None:
        self.step_bits, self.index_bits = step_bits, index_bits
        self.start = first - (1 << step_bits - 1)
        rows, reach = [], 7 << step_bits - 4
        with gmpy2.context(precision=80):
            for centre in range(first, first + (1 << step_bits + index_bits), 1 << step_bits):
                left, middle, right = (function(gmpy2.mpfr(centre + u) / ONE) * ONE for u in (-reach, 0, reach))
                exact = middle, (right - left) * 8 / 7, (right + left - 2 * middle) * 128 / 49
                rows.append([int(gmpy2.rint(c)) for c in exact])
        self.coefficients = np.array(rows).T
        self.coefficients[1:, [0, -1]] = 0

        # Each coefficient is looked up as bits, less its smallest value. Each bit is an XOR of products of the
        # index's bits: its algebraic normal form, which the Möbius transform gives.
        self.floors = self.coefficients.min(axis=1)
        lifted = self.coefficients - self.floors[:, None]
        self.widths = [max(int(row.max()).bit_length(), 1) for row in lifted]
        form = np.array(
            [row >> j & 1 for row, width in zip(lifted, self.widths, strict=True) for j in range(width)]
        )
        for j in range(index_bits):
            halves = form.reshape(len(form), -1, 2, 1 << j)
            halves[:, :, 1] ^= halves[:, :, 0]
        self.normal_form = BITS.encode(form)

        c0, c1, c2 = np.abs(self.coefficients)
        slope = (c1 + 1) // 2 + (c2 + 3) // 4
        self.value_bits, self.slope_bits = int((c0 + slope).max()).bit_length(), int(slope.max()).bit_length()


@cache
def _interval(bits: int, step_bits: int, index_bits: int) -> Program:
    """The carry into the interval's number, and all products of that number's bits once it is saturated."""
    adder, top = Adder(bits), step_bits + index_bits
    clear = [adder.invert(adder.bit(position)) for position in range(top, bits)]
    inside = adder.every(clear)
    above = adder.xor(clear[-1], inside)
    index = [adder.xor(adder.product([adder.bit(j), inside]), above) for j in range(step_bits, top)]
    subsets = [[wire for j, wire in enumerate(index) if subset >> j & 1] for subset in range(1 << index_bits)]
    return adder.finish([adder.carry(step_bits), *map(adder.product, subsets)])


def piecewise(party: Party, x: Shared, table: Table, ring: Ring | None = None, bits: int | None = None) -> Shared:
    """The table's function of x, rounded to nearest, in `ring` (by default that of x). For |x| < 2^(bits-2).

    Opens only masked values. About 15 rounds; the bytes grow with `bits` and with the table.
    """
    ring, bits, t = ring or x.ring, bits or x.ring.bits, table.step_bits
    if bits < max(t + table.index_bits + 1, abs(table.start).bit_length() + 2) or ring.bits <= table.value_bits:
        raise ValueError("the ring is too narrow for this function")
    (masked,) = mask(party, argument=(x - table.start).narrow(bits).reshape(x.size))
    found = evaluate(party, _interval(bits, t, table.index_bits), masked)
    spelt = found.like(BITS.matmul(table.normal_form, found.data[1:]))
    first, second = table.widths[0], table.widths[0] + table.widths[1]
    carry, *digits = mask(party, carry=found[:1], c0=spelt[:first], c1=spelt[first:second], c2=spelt[second:])

    # c0 is cheapest as part of the sum that gets truncated, unless it would push that sum past one word.
    inside = table.value_bits + 2 * t + 2 <= 64
    work = ring_of((table.value_bits if inside else table.slope_bits) + 2 * t + 2)

    def coefficient(k: int, into: Ring, shift: int) -> Shared:
        return (number(party, digits[k], ring_of(into.bits - shift)) + int(table.floors[k])).lift(shift, into)

    u = field_sum(party, masked, 0, t, work) - number(party, carry, ring_of(work.bits - t)).lift(t, work)
    offset, square_term = mask(party, offset=u - (1 << t - 1), factor=coefficient(2, work, 0))
    (slope,) = mask(party, factor=product(party, square_term, offset) + coefficient(1, work, t))
    change = product(party, slope, offset)
    if inside:
        return rescale(party, change + coefficient(0, work, 2 * t), 2 * t, ring).reshape(*x.shape)
    return (rescale(party, change, 2 * t, ring) + coefficient(0, ring, 0)).reshape(*x.shape)
