"""Signs, comparisons and equality. Results are shared bits of the operands' shape, or (1,) for scalars.

`bits` is the signed width of the value that is tested, and defaults to its ring's. A narrower one is cheaper.
"""

import math
from functools import cache, partial
from typing import Any

from mpc.party import Party
from mpc.shares import Bits, Shared
from protocols.blocks import in_blocks
from protocols.carries import Adder
from protocols.circuits import Circuit, Program, evaluate
from protocols.products import mask

_FEW = 1 << 12


@cache
def _sign(bits: int) -> Program:
    adder = Adder(bits)
    return adder.finish([adder.bit(bits - 1)])


@cache
def _all_ones(bits: int) -> Program:
    adder = Adder(bits)
    return adder.finish([adder.all_ones(0, bits)])


@cache
def _every(count: int, fan_in: int) -> Program:
    circuit = Circuit(secret=count)
    return circuit.finish([circuit.every(circuit.secret, fan_in)])


def is_negative(party: Party, x: Shared, bits: int | None = None) -> Bits:
    """[x < 0], for -2^(bits-1) <= x < 2^(bits-1).

    Opens x - r, with r uniform over all that is sent, and masked wires. ceil(log4(bits - 1)) rounds,
    and at least one.
    """
    bits = bits or x.ring.bits
    return evaluate(party, _sign(bits), *mask(party, compared=x.narrow(bits)))[0]


def less_than(party: Party, x: Any, y: Any, bits: int | None = None) -> Bits:
    """[x < y], where x - y fits in `bits` signed bits. One side may be public.

    Costs one `is_negative` for each 131,072 elements.
    """
    return in_blocks(party, ("less than", bits), partial(is_negative, party, bits=bits), x - y)


def equal(party: Party, x: Any, y: Any, bits: int | None = None) -> Bits:
    """[x = y modulo 2^bits]. One side may be public.

    Opens x - y - 1 - r, which is uniform, and masked wires. ceil(log4(bits)) rounds.
    """
    difference = x - y - 1  # c + r = -1 exactly when c ^ r is all ones
    bits = bits or difference.ring.bits
    return evaluate(party, _all_ones(bits), *mask(party, compared=difference.narrow(bits)))[0]


def every(party: Party, x: Bits) -> Bits:
    """The AND along the first axis. Opens masked wires. One round for up to 8 bits, two for 64.

    Many ANDs at once use gates of 4 bits in place of 8, which take a tenth of the dealer's bits.
    """
    count, shape = len(x), x.shape[1:]
    flat = x.reshape(count, math.prod(shape))  # a short last axis would be mostly padding
    result = flat[0] if count == 1 else evaluate(party, _every(count, 8 if flat.count <= _FEW else 4), flat)[0]
    return result.reshape(*shape)
