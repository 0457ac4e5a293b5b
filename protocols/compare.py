"""Signs, comparisons and equality. Results are shared bits of the operands' shape, or (1,) for scalars.

`bits` is the signed width of the value that is tested, and defaults to its ring's. A narrower one is cheaper.
Each is a binary addition of two addends (Catrina and de Hoogh, 2010), and opens only masked values.
"""

import math
from functools import partial
from typing import Any

from mpc.party import Party
from mpc.shares import Bits, Shared
from protocols.backends.interface import Addends
from protocols.backends.selection import backend_of
from protocols.blocks import in_blocks


def addends_of(party: Party, x: Shared, bits: int | None = None) -> Addends:
    """Of the flattened array, modulo 2^bits."""
    return backend_of(party).addends(x.narrow(bits or x.ring.bits).reshape(x.size))


def is_negative(party: Party, x: Shared, bits: int | None = None) -> Bits:
    """[x < 0], for -2^(bits-1) <= x < 2^(bits-1). Its rounds grow with the logarithm of `bits`."""
    bits = bits or x.ring.bits
    return backend_of(party).bits(x.narrow(bits).reshape(x.size), bits - 1, bits)[0].reshape(*x.shape)


def less_than(party: Party, x: Any, y: Any, bits: int | None = None) -> Bits:
    """[x < y], where x - y fits in `bits` signed bits. One side may be public.

    Costs one `is_negative` for each 131,072 elements.
    """
    return in_blocks(party, ("less than", bits), partial(is_negative, party, bits=bits), x - y)


def equal(party: Party, x: Any, y: Any, bits: int | None = None) -> Bits:
    """[x = y modulo 2^bits]. One side may be public."""
    difference = x - y - 1
    if bits == 1:  # no ring of numbers is so narrow
        return is_negative(party, difference, 1)
    return addends_of(party, difference, bits).all_ones().reshape(*difference.shape)


def every(party: Party, x: Bits) -> Bits:
    """The AND along the first axis. With a dealer, 4 bits take one round, or 12 of short arrays, and 16 two."""
    count, shape = len(x), x.shape[1:]
    flat = x.reshape(count, math.prod(shape))  # a short last axis would be mostly padding
    return (flat[0] if count == 1 else backend_of(party).every(flat)).reshape(*shape)
