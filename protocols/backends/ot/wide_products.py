"""Products of two parties' shares, by `remainders` where that costs less than Gilboa's, as it does in wide rings.

The inputs, results and ranges are those of `products`. Both open only values under the pads of fresh OTs.
"""

from collections.abc import Callable

import numpy as np

from mpc.ot.transfers import Transfers
from mpc.rings import Ring
from mpc.shares import Shared
from protocols.backends.ot import products, remainders
from protocols.backends.ot.prices import TRANSFER, round_price
from protocols.backends.ot.products import Factor
from protocols.backends.ot.remainders import Primes, primes_for


def _pays(transfers: Transfers, primes: Primes, k: int, ring: Ring, terms: int, ways: int) -> bool:
    """Whether so many products of k bits, each with one cross term or two, repay the second round.

    Gilboa's bits count double against it: they take processor time too, which only the OTs' price includes.
    """
    gilboa = ways * k * (ring.bits - k // 2 + TRANSFER)
    return 2 * terms * (gilboa - ways * primes.price - 3 * ring.bits + 2 * k) > round_price(transfers)


def _with_wrap(transfers: Transfers, factor: Factor, y: Shared, shift: int, rest: Callable[[], Shared]) -> Shared:
    """What `rest` gives, plus 2^shift·s·t·y, for the top bits s and t of the factor's shares."""
    ring = y.ring
    if shift >= ring.bits:
        return rest()
    kept = y.like(ring.multiply(y.data, factor.top)).narrow(ring.bits - shift)
    total, wrap = transfers.rounds.together(
        [rest, lambda: products.both_ways(transfers, factor.planes[-1:], [kept])]
    )
    return total + wrap.lift(shift, ring)


def multiply(transfers: Transfers, x: Shared, y: Shared, bits: int | None) -> Shared:
    """x * y in the ring of y. By remainders, k bits of x and w of y take two rounds and about 16·(k + w) bits."""
    ring, k = y.ring, Factor.width(bits, y.ring)
    primes = primes_for(k + ring.bits - 1)  # two products of signed shares
    if not _pays(transfers, primes, k, ring, np.broadcast(x.data, y.data).size, 2):
        return products.multiply(transfers, x, y, bits)
    flat, y, back = products.side_by_side(x.data, y)
    factor = Factor(x.like(flat), bits, ring)

    def crossed() -> Shared:
        own, values = primes.remainders(y.like(factor.signed), k), primes.remainders(y, ring.bits)
        shares = remainders.cross(transfers, primes, own, values)
        return primes.joined(transfers, shares[0] + shares[1], ring).reshape(*y.shape)

    total = _with_wrap(transfers, factor, y, k, crossed)
    return back(total + y.like(ring.multiply(y.data, factor.signed)) - y * factor.offset)


def square(transfers: Transfers, x: Shared, bits: int | None) -> Shared:
    """x * x is a² + b² + 2·a·b + 2^(k+1)·s·t·(a + b + 2^(k-1)), as in `Factor`. Each chooses for half of them."""
    ring, k = x.ring, Factor.width(bits, x.ring)
    primes = primes_for(2 * k - 2)
    if not _pays(transfers, primes, k, ring, x.size, 1):
        return products.square(transfers, x, bits)
    flat = x.reshape(x.size)
    factor = Factor(flat, bits, ring)
    a, order = flat.like(factor.signed), 1 if transfers.first else -1

    def crossed() -> Shared:
        halves = np.split(np.pad(primes.remainders(a, k), [(0, 0), (0, x.size % 2)]), 2, 1)
        values, own = halves[::order]
        shares = remainders.cross(transfers, primes, own, values[:, None])[::order]
        return primes.joined(transfers, np.concatenate(shares, -1)[..., : x.size], ring)[None] * 2

    terms = a.like(ring.add(a.data, ring.encode(1 << (k - 2))))[None]
    total = _with_wrap(transfers, factor, terms, k + 1, crossed)[0] + a.like(ring.multiply(a.data, a.data))
    return (total - flat * (2 * factor.offset) - factor.offset**2).reshape(*x.shape)
