"""Carries of two parties' own numbers, and long ANDs, as trees whose gates are as wide as `prices` make best.

Everything is packed planes (positions, words), of any bits. Only values under the pads of fresh OTs are opened.
A stretch of positions has two shared bits: whether it generates a carry, and whether it passes one on.
"""

from collections.abc import Callable
from functools import lru_cache, partial, reduce

import numpy as np

from mpc.ot.transfers import Transfers
from protocols.backends.ot.boolean import (
    both,
    conjunction,
    joint_function,
    joint_function_at_once,
    shared_function,
)
from protocols.backends.ot.prices import TRANSFER, round_price

_WIDEST_GATE = 5
_WIDEST_DIGIT = 4  # in one round
_SLOW_DIGIT = 3  # in two


def _price_of_a_round(transfers: Transfers, planes: np.ndarray) -> int:
    """For each element."""
    return round_price(transfers) // (64 * max(planes.shape[-1], 1))


@lru_cache(maxsize=1 << 12)
def _tree(count: int, outputs: int, a_round: int) -> tuple[int, tuple[int, ...]]:
    """The least price of joining so many, and each level's fan-in. A gate of k takes 2^k − 2 OTs."""

    def option(size: int) -> tuple[int, tuple[int, ...]]:
        price, sizes = _tree(-(-count // size), outputs, a_round)
        transfers = count // size * (2**size - 2) + max(2 ** (count % size) - 2, 0)
        return price + a_round + transfers * (TRANSFER + outputs), (size, *sizes)

    return min(map(option, range(2, min(count, _WIDEST_GATE) + 1)), default=(0, ()))


@lru_cache(maxsize=1 << 12)
def _digit(count: int, a_round: int) -> tuple[int, bool]:
    """The best width of the digits at a tree's leaves, and whether they should take one round or two."""

    def price(option: tuple[int, bool]) -> float:
        size, at_once = option
        each = (2**size - 1) * (TRANSFER + 2) if at_once else size * TRANSFER + 2 * (2**size - 1)
        return count / size * each + a_round * (not at_once) + _tree(-(-count // size), 2, a_round)[0]

    return min([*((size, True) for size in range(1, _WIDEST_DIGIT + 1)), (_SLOW_DIGIT, False)], key=price)


def _in_groups(transfers: Transfers, x: np.ndarray, size: int, gate: Callable[..., np.ndarray]) -> np.ndarray:
    """`gate` on each run of so many of x (count, fields, words), and on the rest: (groups, outputs, words)."""
    whole, (_, fields, words) = len(x) - len(x) % size, x.shape

    def apply(part: np.ndarray, size: int) -> np.ndarray:
        groups = len(part) // size
        members = part.reshape(groups, size, fields, words).transpose(2, 1, 0, 3)
        found = gate(transfers, *members.reshape(fields, size, groups * words))
        return found.reshape(len(found), groups, words).swapaxes(0, 1)

    parts = (x[:whole], size), (x[whole:], len(x) - whole)
    return np.concatenate(transfers.rounds.together([partial(apply, *each) for each in parts if len(each[0])]))


def _all(transfers: Transfers, x: np.ndarray) -> np.ndarray:
    if len(x) == 1:
        return x
    return shared_function(transfers, x[1:], lambda others: reduce(np.bitwise_and, others, x[0]))


def every(transfers: Transfers, planes: np.ndarray) -> np.ndarray:
    """Shares of the AND of shared planes. It takes 2 to 8 OTs a plane, and a round for each level of gates."""
    x = planes[:, None]
    for size in _tree(len(x), 1, _price_of_a_round(transfers, x))[1]:
        x = _in_groups(transfers, x, size, _all)
    return x[0, 0]


def _digit_sums(a: np.ndarray, b: list[np.ndarray]) -> np.ndarray:
    generates, passes = a[0] & b[0], a[0] ^ b[0]
    for x, y in zip(a[1:], b[1:], strict=True):
        generates, passes = (x & y) ^ ((x ^ y) & generates), (x ^ y) & passes
    return np.vstack([generates, passes]) if generates.ndim == 1 else np.concatenate([generates, passes], -2)


def _leaf(at_once: bool, transfers: Transfers, own: np.ndarray) -> np.ndarray:
    if len(own) == 1:
        return np.concatenate([both(transfers, own), own])
    return (joint_function_at_once if at_once else joint_function)(transfers, own, _digit_sums)


def _join(transfers: Transfers, generates: np.ndarray, passes: np.ndarray) -> np.ndarray:
    """Given whether the upper stretches pass a carry on, this is linear in all the other bits."""

    def joined(upper: list[np.ndarray]) -> np.ndarray:
        g, p = generates[0], passes[0]
        for own, through in zip(generates[1:], upper, strict=True):
            g, p = own ^ (through & g), through & p
        return np.concatenate([g, p], -2)

    if len(passes) == 1:
        return np.concatenate([generates, passes])
    return shared_function(transfers, passes[1:], joined)


def _carry(transfers: Transfers, own: np.ndarray) -> np.ndarray:
    """Out of the last position: CrypTFlow2's millionaires' protocol (Rathee et al., 2020), with wide gates."""
    a_round = _price_of_a_round(transfers, own)
    size, at_once = _digit(len(own), a_round)
    stretches = _in_groups(transfers, own[:, None], size, partial(_leaf, at_once))
    for size in _tree(len(stretches), 2, a_round)[1]:
        stretches = _in_groups(transfers, stretches, size, _join)
    return stretches[0, 0]


def _prefixes(transfers: Transfers, own: np.ndarray) -> np.ndarray:
    """The stretches from the first position to each, by Sklansky's network: (2, positions, words)."""
    found = np.stack([both(transfers, own), own])
    for level in range((len(own) - 1).bit_length()):
        upper = np.flatnonzero(np.arange(len(own)) >> level & 1)
        through = conjunction(transfers, found[1, upper], found[:, (upper >> level << level) - 1])
        found[0, upper] ^= through[0]
        found[1, upper] = through[1]
    return found


def carries(transfers: Transfers, own: np.ndarray, low: int) -> np.ndarray:
    """Shares of the carries out of each position from low - 1 on, or from 0.

    Up to `low` that takes 1.7 to 7 OTs a position, in logarithmic depth. Each one above takes two OTs and a round,
    or if that is dearer, an OT for each level of a network that runs alongside.
    """
    lower, upper = np.split(own, [max(low, 1)])
    count, a_round = len(upper), _price_of_a_round(transfers, own)
    if count > 1 and count * ((count - 1).bit_length() - 1) * TRANSFER < (count - 1) * a_round:
        carry, (generates, passes) = transfers.rounds.together(
            [lambda: _carry(transfers, lower), lambda: _prefixes(transfers, upper)]
        )
        return np.concatenate([carry[None], generates ^ conjunction(transfers, carry, passes)])
    found = [_carry(transfers, lower)]
    for plane in upper:  # c' = c ^ (a ^ c)·(b ^ c)
        c = found[-1]
        x, y = (plane ^ c, c) if transfers.first else (c, plane ^ c)
        found.append(c ^ conjunction(transfers, x, y))
    return np.array(found)
