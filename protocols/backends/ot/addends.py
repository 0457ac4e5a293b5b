"""Adding two parties' shares bit by bit."""

import numpy as np

from mpc.ot.transfers import Transfers
from mpc.rings import Ring
from mpc.shares import Bits, Shared
from protocols.backends.interface import Addends
from protocols.backends.ot.carries import carries, every
from protocols.backends.ot.products import common_bits


class Shares(Addends):
    def __init__(self, transfers: Transfers, x: Shared) -> None:
        self._transfers, self._x = transfers, x

    def bits(self, low: int, high: int) -> Bits:
        x, top = self._x, max(low, high - 1)
        own = x.ring.planes(x.data, high)
        into = carries(self._transfers, own[:top], low) if top else own[:0]
        if low == 0:
            into = np.concatenate([np.zeros_like(own[:1]), into])
        return Bits(np.concatenate([into[:1], own[low:] ^ into[: high - low]]), len(x), x.leads)

    def all_ones(self) -> Bits:
        x = self._x
        return Bits(every(self._transfers, x.ring.planes(x.data, x.ring.bits)), len(x), x.leads)

    def field(self, low: int, high: int, ring: Ring) -> Shared:
        return Shared(ring, self._x.ring.field(self._x.data, low, high, ring), self._x.leads)

    def carry(self, position: int, ring: Ring) -> Shared:
        x = self._x
        tops = x.ring.planes(x.data, position, position - 1)
        return self.field(position - 1, position, ring) - common_bits(self._transfers, tops, len(x), ring)
