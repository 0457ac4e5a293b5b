"""The position of the largest value or fraction along the first axis, by a tournament. Ties go to the first."""

import math
from functools import cache

import numpy as np

from mpc.correlations import pairs
from mpc.party import Party
from mpc.shares import Bits, Shared, concatenate, stack
from protocols.compare import every, is_negative
from protocols.multiply import mask, product
from protocols.select import keep, select

# All pairs within a group are compared at once. Groups of four cost about as many bytes as pairs do, in half
# the rounds; a larger final saves a stage where few tournaments run side by side.
_GROUP, _FINAL, _FEW = 4, 9, 1024


@cache
def _duels(size: int) -> np.ndarray:
    """(size - 1, size): what each member must win, as rows of [the second won; the first held]."""
    first, second = pairs(size)
    duels = [[*np.flatnonzero(second == k), *(len(first) + np.flatnonzero(first == k))] for k in range(size)]
    return np.array(duels).T


def _tournament(party: Party, keys: Shared, bits: int | None) -> Bits:
    """One-hot winners (count, batch) of keys (1 or 2, count, batch): numbers, or numerators and denominators."""
    fields, count, batch = keys.shape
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
        stages.append(wins.reshape(size * groups, batch)[positions % size * groups + positions // size])
        positions = positions // size
        if groups == 1:
            break
        kept = select(party, wins, keys) if masked is None else keep(party, mask(party, wins=wins)[0], masked)
        keys = kept.sum(1).reshape(fields, groups, batch)
    return every(party, stack(stages)) if stages else ~party.input_bits(np.zeros((1, batch), bool))


def argmax(party: Party, x: Shared, bits: int | None = None) -> Bits:
    """One-hot bits of the shape of x that mark its first maximum along the first axis.

    Differences must fit in `bits` signed bits. Opens only masked values. About log4(count) stages, each one
    `is_negative` and two more rounds.
    """
    return _tournament(party, x.reshape(1, len(x), math.prod(x.shape[1:])), bits).reshape(*x.shape)


def argmax_fraction(party: Party, numerators: Shared, denominators: Shared, bits: int | None = None) -> Bits:
    """`argmax` of exact fractions, compared by cross-multiplying. It takes one more round a stage.

    Denominators are positive; -1/0 stands below everything. n_i d_j - n_j d_i must fit in `bits` signed bits.
    """
    keys = stack([numerators, denominators]).reshape(2, len(numerators), math.prod(numerators.shape[1:]))
    return _tournament(party, keys, bits).reshape(*numerators.shape)


def maximum(party: Party, x: Shared, bits: int | None = None) -> Shared:
    """The largest value along the first axis. Costs one `argmax` and one `select`."""
    return select(party, argmax(party, x, bits), x).sum(0)
