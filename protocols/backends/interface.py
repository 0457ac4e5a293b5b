"""What the protocols need from a back end. Every operation is exact, and opens only values under fresh masks."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol

import numpy as np

from mpc.bilinear import ELEMENTWISE, MATMUL
from mpc.party import Party
from mpc.rings import Ring, Shape
from mpc.rings import ring as ring_of
from mpc.shares import Bits, Share, Shared, concatenate
from protocols.backends.tables import PublicTable


@dataclass(slots=True)
class Reusable[S: Share]:
    """A share that is ready for any number of products, which may then cost less."""

    share: S


def share_of[S: Share](x: S | Reusable[S]) -> S:
    return x.share if isinstance(x, Reusable) else x


class Addends(ABC):
    """A shared vector x as a + b modulo its ring, where the bits of a and of b are at hand.

    Between two parties they are the shares. Among more, a is x opened under a dealer's mask, and b is the mask.
    """

    @abstractmethod
    def bits(self, low: int, high: int) -> Bits:
        """The carry of a + b into position `low`, and then the bits [low, high) of x: (1 + high - low, length)."""

    @abstractmethod
    def all_ones(self) -> Bits:
        """Whether a ^ b is all ones, which is to say that x = -1."""

    @abstractmethod
    def field(self, low: int, high: int, ring: Ring) -> Shared:
        """Bits [low, high) of a as a number, plus the same of b. No round."""

    @abstractmethod
    def carry(self, position: int, ring: Ring) -> Shared:
        """The carry into a position, where the bit of x below it is 0. It is then the OR of those of a and b."""

    def upper(self, low: int, top: int, ring: Ring) -> Shared:
        """x >> low, less the carry into `low`, where the last bit of x, `top`, is 0. At most one round."""
        total, width = self.field(low, top + 1, ring), top + 1 - low
        if ring.bits <= width:
            return total
        return total - self.carry(top + 1, ring_of(max(ring.bits - width, 2))).lift(width, ring)


class BitMatrix(Protocol):
    def combine(self, picks: Bits) -> Bits:
        """picks @ X over GF(2), for shared bits (vectors, total width)."""


class FixedRows(Protocol):
    def times(self, own: np.ndarray) -> Bits:
        """x @ M over GF(2), where x is all parties' packed bits (vectors, own width), side by side."""


class Backend(ABC):
    stage_price: int  # what one more stage of a tournament is worth, in bits of numbers compared

    def __init__(self, party: Party) -> None:
        self.party = party

    def step_ring(self, own: Ring, last: Ring) -> Ring:
        """The ring for one of a chain of products: its `own`, or the `last` one's if extending would cost more."""
        return last

    def reusable(self, *shares: Any) -> list[Reusable]:
        """Shares of either kind, or those that are ready already. At most one round."""
        return [Reusable(share_of(x)) for x in shares]

    @abstractmethod
    def multiply[S: Share](self, x: S | Reusable[S], y: S | Reusable[S], form: str, bits: int | None) -> S:
        """A form from `mpc.bilinear`. x, or each denominator of CROSS, fits in `bits` signed bits if given."""

    def wide_square(self, x: Shared, into: Ring) -> Shared | None:
        """x² in a wider ring, if there is a quicker way than to extend x, whose range this has."""
        return None

    @abstractmethod
    def inject(self, bits: Bits | Reusable[Bits], x: Shared | Reusable[Shared]) -> Shared:
        """Bit injection: bits * x, with broadcasting."""

    def inject_sums(self, bits: Bits, x: Shared) -> Shared:
        """bits @ x, for matrices."""
        return self.multiply(self.from_bits(bits[None], x.ring), x, MATMUL, None)

    @abstractmethod
    def from_bits(self, bits: Bits, ring: Ring) -> Shared:
        """B2A: the unsigned numbers whose bits, no more than the ring has, lie along the first axis."""

    @abstractmethod
    def every(self, x: Bits) -> Bits:
        """The AND along the first axis of a matrix."""

    def paths(self, answers: Bits) -> Bits:
        """The one-hot leaves (nodes + 1, length) of complete trees, from all their nodes' answers."""
        return self._descend(answers, 0, len(answers).bit_length())

    def _descend(self, answers: Bits, top: int, bottom: int) -> Bits:
        """For each node of level `bottom`, whether the way leads there from its ancestor on level `top`."""
        if bottom == top + 1:
            level = answers[2**top - 1 : 2**bottom - 1]
            return concatenate([level, ~level])
        middle = (top + bottom + 1) // 2
        halves = (partial(self._descend, answers, *levels) for levels in ((top, middle), (middle, bottom)))
        upper, lower = self.party.together(*halves)
        # The way leads to exactly one of a node's descendants, so the last follows from the others.
        others = self.multiply(upper, lower.reshape(-1, *upper.shape)[:-1], ELEMENTWISE, None)
        return concatenate([others, (upper ^ others.sum(0))[None]]).reshape(*lower.shape)

    @abstractmethod
    def addends(self, x: Shared) -> Addends:
        """At most one round."""

    def bits(self, x: Shared, low: int, high: int) -> Bits:
        """The bits [low, high) of a vector."""
        return self.addends(x).bits(low, high)[1:]

    def saturated(self, addends: Addends, low: int, count: int, width: int) -> Bits:
        """`addends.bits(low, low + count)` for a signed x of that `width`, which is longer.

        The bits of x are all zeros if it is negative, and all ones if it has more.
        """
        found = addends.bits(low, width)
        clear = ~found[1 + count :]
        inside = self.every(clear) if len(clear) > 1 else clear[0]
        kept = self.multiply(found[1 : 1 + count], inside, ELEMENTWISE, None)
        return concatenate([found[:1], kept ^ clear[-1] ^ inside])

    @abstractmethod
    def look_up(self, index: Bits, table: PublicTable, rings: list[Ring]) -> tuple[list[Shared], Bits | None]:
        """Each row of the table at the index (bits, length), in its own ring, negated where a bit is set."""

    @abstractmethod
    def multiplex(self, one_hot: Bits, values: Bits, ring: Ring) -> Shared:
        """For each column of `one_hot` (terms, sums, options, columns), the marked options, summed over terms.

        `values` are the options' unsigned bits: (terms, sums, bits, options). The result is (sums, columns).
        """

    @abstractmethod
    def bit_matrix(self, widths: Shape, own: np.ndarray, count: int, vectors: int) -> BitMatrix:
        """The parties' private blocks of packed bits (width, count), which will meet about so many vectors."""

    @abstractmethod
    def shared_rows(self, widths: Shape, matrix: Bits) -> FixedRows:
        """A shared matrix (total width, count), with a block of rows for each party's private bits."""

    def shared_rows_bytes(self, widths: Shape, count: int) -> float:
        """The most that a party keeps for `shared_rows`. It is infinite for a matrix that is past its range."""
        return sum(widths) * count / 8
