"""Between shared numbers and their shared bits. Bits lie along a new first axis, least significant first."""

from mpc.party import Party
from mpc.rings import Z64, Ring
from mpc.shares import Bits, Shared, concatenate
from protocols.backends.selection import backend_of


def to_bits(party: Party, x: Shared, bits: int | None = None) -> Bits:
    """Bit decomposition (A2B): the lowest `bits` bits of x in two's complement, for any x.

    Opens only masked values. Its rounds grow with the logarithm of `bits`.
    """
    bits = bits or x.ring.bits
    return backend_of(party).bits(x.narrow(bits).reshape(x.size), 0, bits).reshape(bits, *(x.shape or (1,)))


def from_bits(party: Party, bits: Bits, ring: Ring = Z64, signed: bool = False) -> Shared:
    """B2A: the numbers that bits spell, modulo the ring. If `signed`, the top bit weighs negatively.

    Opens only masked values. One round. Each bit costs about as many bits as the ring has above it.
    """
    if signed and len(bits) < ring.bits:
        return from_bits(party, concatenate([bits[:-1], ~bits[-1:]]), ring) - (1 << (len(bits) - 1))
    return backend_of(party).from_bits(bits[: ring.bits], ring)
