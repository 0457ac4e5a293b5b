"""The position of the largest value or fraction along the first axis, by a tournament. Ties go to the first.

In each stage the entrants meet in groups, within which all pairs are compared at once.
"""

import math
from collections.abc import Callable
from functools import cache, lru_cache, partial

import numpy as np

from mpc.bilinear import CROSS, pairs
from mpc.party import Party
from mpc.rings import ring
from mpc.shares import Bits, Shared, concatenate
from protocols.backends.selection import backend_of
from protocols.choices import inject
from protocols.compare import every, is_negative
from protocols.convert import from_bits

_LARGEST_GROUP = 17


@lru_cache(maxsize=1 << 12)
def _plan(count: int, price: int) -> tuple[float, tuple[int, ...]]:
    """The least cost in duels, if a stage costs `price` and each entrant half a duel, and the groups' sizes."""

    def option(size: int) -> tuple[float, tuple[int, ...]]:
        groups = -(-count // size)
        cost, sizes = _plan(groups, price)
        return cost + price + groups * size * size / 2, (size, *sizes)

    return min(map(option, range(2, min(count, _LARGEST_GROUP) + 1)), default=(0, ()))


@cache
def _duels(size: int) -> np.ndarray:
    """(size - 1, size): what each member must win, as rows of [the second won; the first held]."""
    first, second = pairs(size)
    duels = [[*np.flatnonzero(second == k), *(len(first) + np.flatnonzero(first == k))] for k in range(size)]
    return np.array(duels).T


def _counted(party: Party, penalties: Shared | Bits) -> Shared:
    if isinstance(penalties, Shared):
        return penalties
    flags = from_bits(party, penalties.reshape(1, penalties.size), ring(len(penalties).bit_length() + 1))
    return flags.reshape(*penalties.shape).sum(0)[None]


def _duel(party: Party, fields: list, bits: int, denominator_bits: int | None) -> tuple[Bits, list]:
    """Whether each member (size - 1, size, groups) beats each other, and the keys and any penalties again."""
    backend, (keys, *penalties) = backend_of(party), fields
    first, second = pairs(keys.shape[1])
    ready, *penalties = party.together(
        lambda: keys if len(keys) == 1 else backend.reusable(keys)[0],
        *(partial(_counted, party, each) for each in penalties),
    )
    lead = (
        keys[0, first] - keys[0, second]
        if len(keys) == 1
        else backend.multiply(ready, ready, CROSS, denominator_bits)
    )
    for (penalty,) in penalties:  # a step in it outweighs any lead
        lead = lead.narrow(bits + penalty.ring.bits)
        lead, bits = lead + (penalty[second] - penalty[first]).lift(bits, lead.ring), lead.ring.bits
    second_won = is_negative(party, lead, bits)
    return concatenate([second_won, ~second_won])[_duels(keys.shape[1])], [ready, *penalties]


def _kept(party: Party, wins: Bits, fields: list) -> list[Shared]:
    winners, *operands = backend_of(party).reusable(wins, *fields)
    return [kept.sum(1) for kept in party.together(*(partial(inject, party, winners, x) for x in operands))]


def _seated(seats: np.ndarray, array: np.ndarray) -> np.ndarray:
    """(some, count, batch) as (some, size, groups x batch)."""
    return array[:, seats].reshape(len(array), len(seats), -1)


def _for_each(flags: Bits, seats: np.ndarray, batch: int) -> Bits:
    """For each entrant, those of (some, size, groups x batch) of the member that stood for it: (some, flat)."""
    return flags.rearranged(lambda each: each.reshape(len(each), -1, batch)[:, seats].reshape(len(each), -1))


def tournament(
    party: Party,
    keys: Shared,
    bits: int,
    denominator_bits: int | None = None,
    penalties: Shared | Bits | None = None,
) -> tuple[Callable[[], Bits], Callable[[], Shared]]:
    """All but the end of `argmax` for keys (1, count, batch), or of `argmax_fraction` for (2, count, batch).

    Returns the two protocols that finish it: for the one-hot winners, and for their keys. `penalties` are
    (1, count, batch), or else bits (some, count, batch) that are counted.
    """
    _, count, batch = keys.shape
    if count == 0:
        raise ValueError("an empty axis has no maximum")
    if count == 1 or batch == 0:
        return lambda: ~party.input_bits(np.zeros((count, batch), bool)), lambda: keys[:, 0]
    fields: list = [keys] if penalties is None else [keys, penalties]
    needs, positions = [], np.arange(count)
    for size in _plan(count, backend_of(party).stage_price // (batch * bits))[1]:
        left = fields[0].shape[1]
        groups = -(-left // size)
        # A short group is filled with copies of its last member, which cannot beat it.
        seats = np.minimum(np.arange(groups * size).reshape(groups, size).T, left - 1)
        duels, operands = _duel(
            party, [x.rearranged(partial(_seated, seats)) for x in fields], bits, denominator_bits
        )
        wins = every(party, duels)[None] if groups > 1 else duels
        needs.append(_for_each(wins, positions % size * groups + positions // size, batch))
        if groups > 1:
            fields = [x.reshape(len(x), groups, batch) for x in _kept(party, wins[0], operands)]
            positions = positions // size
    return (
        lambda: every(party, concatenate(needs)).reshape(count, batch),
        lambda: _kept(party, every(party, duels), operands[:1])[0],
    )


def argmax(party: Party, x: Shared, bits: int | None = None) -> tuple[Bits, Shared]:
    """One-hot bits of the shape of x that mark its first maximum along the first axis, and that maximum.

    Differences must fit in `bits` signed bits. Opens only masked values. Each stage costs one `is_negative`, one
    `every` and one `inject`; there are more stages, of smaller groups, the more tournaments run side by side.
    """
    keys = x.reshape(1, len(x), math.prod(x.shape[1:]))
    first, best = party.together(*tournament(party, keys, bits or x.ring.bits))
    return first.reshape(*x.shape), best.reshape(*x.shape[1:])


def argmax_fraction(
    party: Party,
    fractions: Shared,
    bits: int | None = None,
    denominator_bits: int | None = None,
    penalties: Shared | None = None,
) -> tuple[Bits, Shared]:
    """`argmax` of exact fractions (2, count, batch), by cross-multiplying. It takes one more round a stage.

    Denominators are positive, and fit in `denominator_bits` signed bits; -1/0 stands below everything.
    n_i d_j - n_j d_i must fit in `bits` signed bits. With `penalties` (count, batch), only those with the least
    can win. Their differences must fit in their ring without its lowest value, and the fractions' ring needs its
    bits beyond `bits`.
    """
    counts = None if penalties is None else penalties[None]
    first, best = party.together(
        *tournament(party, fractions, bits or fractions.ring.bits, denominator_bits, counts)
    )
    return first, best
