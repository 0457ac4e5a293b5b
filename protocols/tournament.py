"""The position of the largest value or fraction along the first axis, by a tournament. Ties go to the first."""

import math
from functools import cache

import numpy as np

from mpc.correlations import pairs
from mpc.party import Party
from mpc.shares import Bits, Shared, concatenate, stack
from protocols.choices import keep, select
from protocols.compare import every, is_negative
from protocols.products import mask, product

# All pairs within a group are compared at once. Groups of four cost about as many bytes as pairs do, in half
# the rounds; a larger final saves a stage where few tournaments run side by side.
_GROUP, _FINAL, _FEW = 4, 9, 1024


@cache
def _duels(size: int) -> np.ndarray:
    """(size - 1, size): what each member must win, as rows of [the second won; the first held]."""
    first, second = pairs(size)
    duels = [[*np.flatnonzero(second == k), *(len(first) + np.flatnonzero(first == k))] for k in range(size)]
    return np.array(duels).T


def _for_each(wins: Bits, members: int, seats: np.ndarray, batch: int) -> Bits:
    """Whether the member that stood for each entrant won this stage, flat."""
    return wins.rearranged(lambda flags: flags.reshape(members, batch)[seats].ravel())


def _tournament(party: Party, keys: Shared, bits: int | None) -> tuple[Bits, Shared]:
    """One-hot winners (count, batch), and their keys (fields, batch).

    The keys are (fields, count, batch): one field for numbers, two for numerators and denominators.
    """
    fields, count, batch = keys.shape
    if count == 0:
        raise ValueError("an empty axis has no maximum")
    if count == 1:
        return ~party.input_bits(np.zeros((1, batch), bool)), keys[:, 0]
    stages, positions = [], np.arange(count)
    while (left := keys.shape[1]) > 1:
        size = left if left <= (_FINAL if batch <= _FEW else _GROUP) else _GROUP
        groups = -(-left // size)
        # A short group is filled with copies of its last member, which cannot beat it.
        seats = np.minimum(np.arange(groups * size).reshape(groups, size).T, left - 1)
        keys = keys[:, seats].reshape(fields, size, groups * batch)
        if fields == 1:
            masked, lead = None, keys[0, pairs(size)[0]] - keys[0, pairs(size)[1]]
        else:
            (masked,) = mask(party, keys=keys)
            lead = product(party, masked, masked, "cross")
        second_won = is_negative(party, lead, bits)
        wins = every(party, concatenate([second_won, ~second_won])[_duels(size)])
        kept = select(party, wins, keys) if masked is None else keep(party, mask(party, wins=wins)[0], masked)
        keys = kept.sum(1).reshape(fields, groups, batch)
        stages.append(_for_each(wins, size * groups, positions % size * groups + positions // size, batch))
        positions = positions // size
    return every(party, stack(stages)).reshape(count, batch), keys[:, 0]


def argmax(party: Party, x: Shared, bits: int | None = None) -> tuple[Bits, Shared]:
    """One-hot bits of the shape of x that mark its first maximum along the first axis, and that maximum.

    Differences must fit in `bits` signed bits. Opens only masked values. About log4(count) stages, each one
    `is_negative` and two more rounds, and a last round if there are several.
    """
    first, best = _tournament(party, x.reshape(1, len(x), math.prod(x.shape[1:])), bits)
    return first.reshape(*x.shape), best.reshape(*x.shape[1:])


def argmax_fraction(party: Party, fractions: Shared, bits: int | None = None) -> tuple[Bits, Shared]:
    """`argmax` of exact fractions (2, count, batch), by cross-multiplying. It takes one more round a stage.

    Denominators are positive; -1/0 stands below everything. n_i d_j - n_j d_i must fit in `bits` signed bits.
    """
    return _tournament(party, fractions, bits)
