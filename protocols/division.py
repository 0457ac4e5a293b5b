"""Exact long division. There is no iteration that could fail to converge."""

from functools import cache, partial
from typing import Any

import numpy as np

from mpc.fixed import FRACTION_BITS, ONE
from mpc.party import Party
from mpc.rings import Ring, ring
from mpc.shares import Bits, Shared, concatenate, stack
from protocols.backends.selection import backend_of
from protocols.backends.tables import PublicTable
from protocols.blocks import in_blocks
from protocols.choices import inject, select
from protocols.compare import is_negative
from protocols.convert import from_bits, to_bits
from protocols.piecewise import Quadratics, piecewise
from protocols.products import multiply, reusable
from protocols.truncation import extend, rescale, truncate_roughly

MAX_DIGIT_BITS = 7
_COMPARISONS = 4096  # a step with fewer is bound by latency, so its digit can grow for free
_P = 25  # the precision of `divide`'s reciprocal, of which each digit loses 4 bits


def _counted(flags: Bits) -> Bits:
    """How many are set along the first axis, where those come first: bit j flips at each multiple of 2^j."""
    return stack([flags[(1 << j) - 1 :: 1 << j].sum(0) for j in range(len(flags).bit_length())])


def quotient_bits(
    party: Party, remainder: Shared, divisor: Shared, count: int, bits: int, whole: bool = False
) -> Bits:
    """The `count` bits of floor(remainder * 2^count / divisor), for vectors with divisor > 0.

    With remainder in [0, divisor], the divisor must be below 2^bits. A remainder outside that range saturates the
    quotient at all zeros or all ones, provided that |remainder| * 2^count < 2^bits too. The ring needs bits + 8.

    If `whole`, it is floor(remainder / divisor), which saturates likewise. Then the remainder less any multiple
    of the divisor, up to 2^count times it, must be within 2^bits, and the ring needs bits + 1.

    Opens only masked values. A digit has 1 to 7 bits, more for shorter vectors, and takes one `is_negative`
    of each multiple of the divisor, and one more round.
    """
    widest = min(max((_COMPARISONS // max(len(divisor), 1) + 1).bit_length() - 1, 1), MAX_DIGIT_BITS)
    room = bits + 1 + widest * (not whole)
    remainder, divisor = remainder.narrow(room), divisor.narrow(room)
    factor: Any = divisor[None]
    digits: list[Bits] = []
    for places in np.array_split(np.arange(count), -(-count // widest)):
        width, left = len(places), count - 1 - int(places[-1])
        remainder, place = (remainder, left) if whole else (remainder << width, 0)
        multiples = (divisor << place) * np.arange(1, 1 << width)[:, None]
        digits.insert(0, _counted(~is_negative(party, remainder - multiples, bits + 1 + width * (not whole))))
        if left:
            digit, factor = reusable(party, digits[0][:, None], factor)
            parts = inject(party, digit, factor)[:, 0]
            remainder -= (parts * (1 << np.arange(width))[:, None]).sum(0) << place
    return concatenate(digits)


def divide(party: Party, x: Shared, y: Shared, bits: int | None = None) -> Shared:
    """The fixed-point quotient floor(x * 2^20 / y), exactly, for integers |x|, |y| < 2^bits and y != 0.

    In k bits, `bits` is at most k - 22, which is its default: real numbers below 2^22 in 64 bits, and 2^86 in
    128. Opens only masked values. For each 131,072 elements it takes about 25 rounds, and 4 more for
    each 21 bits of the quotient.
    """
    widest = x.ring.bits - FRACTION_BITS - 2
    bits = bits or widest
    if not 0 < bits <= widest:
        raise ValueError(f"a quotient of numbers of {bits} bits does not fit in {x.ring}")
    return in_blocks(party, ("divide", bits), partial(_divided, party, bits), x, y)


@cache
def _powers(index_bits: int, most: int) -> PublicTable:
    return PublicTable(1 << np.minimum(np.arange(1 << index_bits), most)[None])


@cache
def _reciprocals() -> Quadratics:
    """2^(2P + 1) / u, within 3, for u from just below 2^P to 2^(P + 1)."""
    return Quadratics(lambda u: (2 << 2 * (_P - FRACTION_BITS)) / u, 127 << (_P - 7), _P - 7, 8)


def _normaliser(party: Party, y: Shared, bits: int, into: Ring) -> Shared:
    """Plus or minus the power of two that takes y into [2^(bits - 1), 2^bits] (Catrina and Saxena, 2010)."""
    found = to_bits(party, y, bits + 1)
    sign, clear = found[bits:], ~(found[:bits] ^ found[bits:])[::-1]
    for level in range((bits - 1).bit_length()):  # Sklansky's prefixes: whether all bits so far equal the sign
        upper = np.flatnonzero(np.arange(bits) >> level & 1)
        clear.data[upper] = multiply(party, clear[upper], clear[((upper >> level) << level) - 1]).data
    exponent, low = _counted(clear), min(bits.bit_length(), 6 if bits < 48 else 5)  # a table holds 64-bit sums
    (power,), negated = backend_of(party).look_up(exponent[:low], _powers(low, bits), [into])
    for j in range(low, len(exponent)):
        power = select(party, exponent[j], power << (1 << j), power)
    return select(party, sign[0] if negated is None else sign[0] ^ negated, -power, power)


def _divided(party: Party, bits: int, x: Shared, y: Shared) -> Shared:
    return floor_divide(party, x.narrow(bits + 2), FRACTION_BITS, y, bits, bits + FRACTION_BITS, x.ring)


def floor_divide(party: Party, x: Shared, zeros: int, y: Shared, bits: int, a: int, result: Ring) -> Shared:
    """floor(x·2^zeros / y) in the ring `result`, for vectors, where 0 < |y| < 2^bits and it is within ±2^a.

    Both rings have a bit to spare, and a >= zeros. With d = y·scale, a digit is the remainder's top bits t times
    an approximate reciprocal r of d. While |remainder| <= 2^a·d, a digit errs by less than 2^(a - P) times 5 for
    r, 4 for t and 2 for itself. The last is rounded, and errs by less than 1, which the remainder's sign mends.
    """
    n = max(bits, _P + 1)
    wide, narrow, square = ring(max(a - zeros, 4) + n + 3), ring(n + 7), ring(2 * _P + 4)
    scale, dividend, divisor = party.together(
        lambda: _normaliser(party, y, bits, wide) << (n - bits),
        lambda: extend(party, x, wide),
        lambda: extend(party, y, narrow),
    )
    remainder, d = party.together(
        lambda: multiply(party, dividend, scale, x.ring.bits - 1).lift(zeros, ring(a + n + 3)),
        lambda: multiply(party, divisor, scale.narrow(narrow.bits)),
    )
    top = truncate_roughly(party, d, n - _P - 1, ring(_P + 4))
    r, factor = reusable(party, piecewise(party, top, _reciprocals(), square), d)
    quotient, into = party.public(np.zeros(x.shape, int), result), ring(max(narrow.bits, result.bits))
    while a:
        t = truncate_roughly(party, remainder, a + n - _P, square)
        estimate, place = multiply(party, t, r, _P + 2), max(a - _P, 0)  # remainder / d, times 2^(2P - a)
        shorten, shift = rescale if a <= _P - 5 else truncate_roughly, 2 * _P - a + place
        digit, a = shorten(party, estimate, shift, into), 0 if a <= _P - 5 else place + 4
        taken = multiply(party, digit.narrow(narrow.bits), factor, _P + 3).lift(place, ring(place + narrow.bits))
        remainder = remainder.narrow(a + n + 3) - taken.narrow(a + n + 3)
        quotient += digit.narrow(result.bits) << place
    return quotient - from_bits(party, is_negative(party, remainder, n + 1)[None], result)


def reciprocal(party: Party, y: Shared, bits: int | None = None) -> Shared:
    """The fixed-point 1 / y, rounded down. Its range and cost are those of `divide`, with at least 21 bits."""
    bits = max(bits or y.ring.bits - FRACTION_BITS - 2, FRACTION_BITS + 1)  # the dividend has to fit too
    return divide(party, party.public(ONE, y.ring), y, bits)
