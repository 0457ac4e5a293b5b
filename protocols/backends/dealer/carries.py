"""The circuit that recovers the bits of a masked number: x = c + r, with c public and the bits of r shared."""

from functools import lru_cache
from itertools import count, product

from protocols.backends.dealer.circuits import ZERO, Circuit, Wire

# In bits. 100 Mbit/s carry a million in the 10 ms of one flight, and the dealer's bits go on links of their own.
ROUND_PRICE = 3 << 19


@lru_cache(maxsize=1 << 12)
def cheapest(low: int, high: int, length: int) -> tuple[int, int]:
    """The group and radix for the bits [low, high) of so many sums. Wide gates suit a single carry only."""

    def price(option: tuple[int, int]) -> float:
        group, radix = option
        gates = (2 ** (radix + 1) + 2 * radix - 4) / (radix - 1)  # a group's part of what they deal and open
        rounds = next(k for k in count() if group * radix**k >= high - (high > low))
        return max(length, 64) * high * (2**group - 1 + gates) / group + rounds * ROUND_PRICE

    return min(product(range(3, 6), range(2, 8 if high - low <= 1 else 5)), key=price)


class Adder(Circuit):
    """A carry-lookahead adder, of which only the gates that are asked for get built.

    Carries inside a `group` of bits take no round, since the dealer knows r. Each further factor of the `radix`
    takes one: with 4 and 4, a carry into bit 16 takes one round, into bit 64 two, and into bit 256 three.
    """

    def __init__(self, bits: int, group: int = 4, radix: int = 4) -> None:
        self._group, self._radix = group, radix
        super().__init__(known=bits)
        self._half_sums = [self.masked_by(c, r) for c, r in zip(self.public, self.mask, strict=True)]
        self._generates: dict[tuple[int, int], Wire] = {}
        self._passes: dict[tuple[int, int], Wire] = {}

    def bit(self, position: int) -> Wire:
        return self.xor(self._half_sums[position], self.carry(position))

    def carry(self, position: int) -> Wire:
        """The carry into a position."""
        return self._generate(0, position) if position else ZERO

    def all_zeros(self, low: int, high: int) -> list[Wire]:
        """Factors of whether the sum has only zeros in [low, high). Only the first waits for a carry.

        Out of a position where the sum is 0, the carry is c | r, and the next is 0 if its half sum equals that.
        """
        carries = [self.mix(self._half_sums[k], self.public[k], self.mask[k]) for k in range(low, high - 1)]
        equal = [self.invert(self.xor(self._half_sums[k], carry)) for k, carry in enumerate(carries, low + 1)]
        return [self.invert(self.bit(low)), *([self.every(equal)] if equal else [])]

    def all_ones(self, low: int, high: int) -> Wire:
        """Whether c ^ r is 1 throughout [low, high), so that a carry would pass through."""
        if high - low == 1:
            return self._half_sums[low]
        if (low, high) not in self._passes:
            self._passes[low, high] = self.product([self.all_ones(*part) for part in self._parts(low, high)])
        return self._passes[low, high]

    def _generate(self, low: int, high: int) -> Wire:
        """Whether the positions [low, high) produce a carry by themselves."""
        if (low, high) not in self._generates:
            parts, total = self._parts(low, high), ZERO
            passes = [self.all_ones(*part) for part in parts[1:]]
            for k, (start, stop) in enumerate(parts):
                if high - low <= self._group:  # c r = c (1 ^ (c ^ r)), so no new product of masks is needed
                    stops_here = self.xor(self.product(passes[k:]), self.all_ones(start, high))
                    total = self.mix(total, self.public[start], stops_here)
                else:
                    total = self.xor(total, self.product([self._generate(start, stop), *passes[k:]]))
            self._generates[low, high] = total
        return self._generates[low, high]

    def _parts(self, low: int, high: int) -> list[tuple[int, int]]:
        size = 1 if high - low <= self._group else self._group
        while size > 1 and size * self._radix < high - low:
            size *= self._radix
        return [(start, min(start + size, high)) for start in range(low, high, size)]
