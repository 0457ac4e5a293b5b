"""A shared vector as two addends with a dealer's help, and the circuits on their bits."""

from dataclasses import dataclass
from functools import cache

from mpc.dealer import correlations
from mpc.party import Party
from mpc.rings import Ring
from mpc.rings import ring as ring_of
from mpc.shares import Bits, Shared, concatenate
from protocols.backends.dealer.carries import Adder, cheapest
from protocols.backends.dealer.circuits import Program, evaluate
from protocols.backends.dealer.masking import Masked, from_bits, masked, supply_of
from protocols.backends.interface import Addends


@cache
def _sum_bits(low: int, high: int, group: int, radix: int) -> Program:
    adder = Adder(high, group, radix)
    return adder.finish([adder.carry(low), *map(adder.bit, range(low, high))])


@cache
def _saturated(low: int, count: int, width: int, with_low: bool, group: int, radix: int) -> Program:
    """The carry into `low`, or else that bit of the sum, and then the saturated bits."""
    adder = Adder(width, group, radix)
    factors, sign = adder.all_zeros(low + count, width), adder.bit(width - 1)
    beyond = adder.invert(adder.xor(sign, adder.product(factors)))
    bits = [adder.xor(adder.product([adder.bit(k), *factors]), beyond) for k in range(low, low + count)]
    return adder.finish([adder.bit(low) if with_low else adder.carry(low), *bits])


@cache
def _all_ones(bits: int) -> Program:
    adder = Adder(bits)
    return adder.finish([adder.all_ones(0, bits)])


@dataclass
class Opened(Addends):
    """a is x opened under a mask, and b is the mask."""

    party: Party
    x: Masked[Shared]

    @classmethod
    def of(cls, party: Party, x: Shared) -> Opened:
        return cls(party, *masked(party, x))

    def bits(self, low: int, high: int) -> Bits:
        return evaluate(self.party, _sum_bits(low, high, *cheapest(low, high, len(self.x.share))), self.x)

    def saturated(self, low: int, count: int, with_low: bool = False) -> Bits:
        width = self.x.share.ring.bits
        gates = cheapest(low, width, len(self.x.share))
        return evaluate(self.party, _saturated(low, count, width, with_low, *gates), self.x)

    def all_ones(self) -> Bits:
        return evaluate(self.party, _all_ones(self.x.share.ring.bits), self.x)[0]

    def _of_mask(self, low: int, high: int, ring: Ring) -> Shared:
        return Shared(
            ring, supply_of(self.party)(correlations.field, self.x.mask, low, high, ring), self.party.leads
        )

    def field(self, low: int, high: int, ring: Ring) -> Shared:
        return self._of_mask(low, high, ring).plus_public(self.x.share.ring.field(self.x.public, low, high, ring))

    def carry(self, position: int, ring: Ring) -> Shared:
        r, c = (
            self._of_mask(position - 1, position, ring),
            self.x.share.ring.field(self.x.public, position - 1, position, ring),
        )
        return r.like(ring.multiply(r.data, ring.subtract(ring.encode(1), c))).plus_public(c)


@dataclass
class TwoShares(Addends):
    """a and b are two parties' shares. A field costs nothing, and a circuit opens only the bits that it reads."""

    party: Party
    x: Shared

    def _plane(self, position: int) -> Bits:
        """a ^ b at one position."""
        return Bits(self.x.ring.planes(self.x.data, position + 1, position), len(self.x), self.x.leads)

    def _parity(self, position: int, ring: Ring) -> Shared:
        return from_bits(self.party, masked(self.party, self._plane(position))[0], ring)

    def bits(self, low: int, high: int) -> Bits:
        top = max(high, low + 1)
        found = Opened.of(self.party, self.x.narrow(top)).bits(low, top)[1:]
        return concatenate([found[:1] ^ self._plane(low), found[: high - low]])

    def saturated(self, low: int, count: int) -> Bits:
        found = Opened.of(self.party, self.x).saturated(low, count, with_low=True)
        return concatenate([found[:1] ^ self._plane(low), found[1:]])

    def all_ones(self) -> Bits:
        return Opened.of(self.party, self.x).all_ones()

    def field(self, low: int, high: int, ring: Ring) -> Shared:
        return Shared(ring, self.x.ring.field(self.x.data, low, high, ring), self.x.leads)

    def carry(self, position: int, ring: Ring) -> Shared:
        """An OR is half of a + b + (a ^ b). Both shares of that are even or both odd, so one rounds up."""
        wider = ring_of(ring.bits + 1)
        twice = self.field(position - 1, position, wider) + self._parity(position - 1, wider) + 1
        return Shared(ring, wider.field(twice.data, 1, wider.bits, ring), self.x.leads)

    def upper(self, low: int, top: int, ring: Ring) -> Shared:
        """The bit of x at `top` is 0, so the carry into it is a ^ b there."""
        if ring.bits <= (width := top - low) + 1:
            return self.field(low, top + 1, ring)
        return self.field(low, top, ring) - self._parity(top, ring_of(ring.bits - width)).lift(width, ring)
