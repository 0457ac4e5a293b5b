"""Products of one party's bits with the other's bits, by one OT for each, in one round.

It is the protocol of `arithmetic` with XOR for addition: the chooser sends d = b ^ β, and the sender
u = y ^ m₀ ^ m₁. The shares of b·y are m₀ ^ d·y and m_β ^ β·u.
"""

import math
from collections.abc import Callable
from functools import reduce

import numpy as np

from mpc.ot.transfers import Transfers
from mpc.rings import BITS, Z64, Shape, ring

_MOST_WORDS = 1 << 22  # of pads in one round
MOST_RIDERS = 32

type _Joint = Callable[[np.ndarray, list[np.ndarray]], np.ndarray]


def _planes(transfers: Transfers, shape: Shape, bits: int) -> list[np.ndarray]:
    """Random OTs for packed bits of this shape: the three pads as (bits, *shape), and the choices."""
    *pads, choices = (each.view(np.uint64) for each in vars(transfers.pads(64 * math.prod(shape), bits)).values())
    return [*(each.reshape(bits, *shape) for each in pads), choices.reshape(shape)]


def cross_bits(transfers: Transfers, b: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Shares of b & y both ways, for packed bits: with this party's y and the peer's b, and the reverse.

    y is (some, *b.shape). The few that one b meets ride on its OT.
    """
    zero, one, chosen, choices = _planes(transfers, b.shape, len(y))
    heard = transfers.rounds.exchange(b ^ choices, y ^ zero ^ one)[0].view(np.uint64).reshape(1 + len(y), *b.shape)
    return zero ^ (heard[0] & y), chosen ^ (choices & heard[1:])


def cross_words(
    transfers: Transfers, b: np.ndarray, y: np.ndarray, width: int = 64
) -> tuple[np.ndarray, np.ndarray]:
    """Likewise for flags b (count,), and for y (words, count) of which the lowest `width` bits matter."""
    count, wire = len(b), ring(max(width, 2))
    pads = transfers.pads(count + -count % 8, 64 * len(y))
    zero, one, chosen = (each[:, :count] for each in (pads.zero, pads.one, pads.chosen))
    offers = wire.pack(y ^ zero ^ one)
    (heard,) = transfers.rounds.exchange(offers, np.packbits(b, bitorder="little") ^ pads.choices)
    d, choices = (-BITS.flags(each, count).astype(np.uint64) for each in (heard[len(offers) :], pads.choices))
    return zero ^ (d & y), chosen ^ (choices & wire.unpack(heard[: len(offers)], y.shape))


def cross_matrices(transfers: Transfers, b: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Likewise b @ y over GF(2), for flags (stacks, rows, inner) and packed bits (stacks, inner, words)."""
    (stacks, rows, inner), words = b.shape, y.shape[-1]
    totals = np.zeros((2, stacks * rows, words), np.uint64)
    step, columns = max(_MOST_WORDS // max(inner * words, 1), 1), np.ascontiguousarray(y.transpose(2, 0, 1))
    for start in range(0, stacks * rows if inner * words else 0, step):
        some = np.arange(start, min(start + step, stacks * rows))
        parts = cross_words(
            transfers, b.reshape(-1, inner)[some].ravel(), columns[:, some // rows].reshape(words, -1)
        )
        for total, part in zip(totals, parts, strict=True):
            total[some] = np.bitwise_xor.reduce(part.reshape(words, -1, inner), 2).T
    sent, chosen = totals.reshape(2, stacks, rows, words)
    return sent, chosen


def cross_lanes(transfers: Transfers, b: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Likewise the form LANEWISE, with both ways added up. Each lane's bits of y go as one word."""
    (inner, count, words), width = b.shape, y.shape[1]
    values = Z64.from_planes(y.transpose(1, 2, 0).reshape(width, -1), 64 * inner * words).reshape(inner, 1, -1)
    parts = cross_words(
        transfers, BITS.flags(b, 64 * words).ravel(), values.repeat(count, 1).reshape(1, -1), width
    )
    total = np.bitwise_xor(*(BITS.sum(part.reshape(inner, -1), 0) for part in parts))
    return Z64.planes(total, width).reshape(width, count, words)


def conjunction(transfers: Transfers, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Shares of x & y, for XOR shares of packed bits (Goldreich, Micali and Wigderson, 1987).

    Two OTs a bit, or for each bit of an operand that is broadcast along a few leading planes.
    """
    x, y = sorted((x, y), key=np.size)
    if not (0 < y.size <= MOST_RIDERS * x.size and y.shape[y.ndim - x.ndim :] == x.shape):
        x, y = np.broadcast_arrays(x, y)
    sent, chosen = cross_bits(transfers, x, y.reshape(max(y.size, 1) // max(x.size, 1), *x.shape))
    return (x & y) ^ (sent ^ chosen).reshape(y.shape)


def _halves(transfers: Transfers, own: np.ndarray) -> np.ndarray:
    """Words (planes, count) as two halves. This party chooses for the first, and sends for the second."""
    padded = np.concatenate([own, own[:, : own.shape[1] % 2]], 1)
    return padded.reshape(len(own), 2, padded.shape[1] // 2).swapaxes(0, 1)[:: 1 if transfers.first else -1]


def _joined(transfers: Transfers, sent: np.ndarray, chosen: np.ndarray, count: int) -> np.ndarray:
    return np.concatenate([chosen, sent] if transfers.first else [sent, chosen], 1)[:, :count]


def both(transfers: Transfers, own: np.ndarray) -> np.ndarray:
    """Shares of the AND of the two parties' own packed bits. Each chooses for half of them: one OT a bit."""
    b, y = _halves(transfers, own.reshape(1, own.size))
    return _joined(transfers, *cross_bits(transfers, b[0], y), own.size).reshape(own.shape)


def _either(planes: np.ndarray) -> list[np.ndarray]:
    """Each of k planes and its complement, along an axis of its own among k, before those of outputs and words."""
    return [np.stack([x, ~x]).reshape(2, *[1] * (len(planes) - j), len(x)) for j, x in enumerate(planes)]


def _cross_tables(transfers: Transfers, b: np.ndarray, table: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Shares (outputs, words) of table[b] both ways, for planes b: one OT for each entry but the first."""
    marks = reduce(np.bitwise_and, _either(~b)).reshape(1 << len(b), b.shape[1])  # whether b is that entry's
    entries = table.reshape(len(marks), *table.shape[-2:])
    parts = cross_bits(transfers, marks[1:], np.ascontiguousarray((entries[1:] ^ entries[0]).swapaxes(0, 1)))
    sent, chosen = (np.bitwise_xor.reduce(part, 1) for part in parts)
    return sent ^ entries[0], chosen


def shared_function(
    transfers: Transfers, x: np.ndarray, function: Callable[[list[np.ndarray]], np.ndarray]
) -> np.ndarray:
    """Shares (outputs, words) of f₀(x) ^ f₁(x), for a few shared planes x (k, words), and each party's own f.

    So it is any function of x that is linear in other shared bits. `function` broadcasts, and stacks its outputs
    before the words. One round, and 2^k − 1 OTs each way.
    """
    return np.bitwise_xor(*_cross_tables(transfers, x, function(_either(x))))


def joint_function_at_once(transfers: Transfers, own: np.ndarray, function: _Joint) -> np.ndarray:
    """`joint_function` in one round, by 2^k − 1 OTs."""
    b, a = _halves(transfers, own)
    return _joined(transfers, *_cross_tables(transfers, b, function(a, _either(np.zeros_like(b)))), own.shape[1])


def joint_function(transfers: Transfers, own: np.ndarray, function: _Joint) -> np.ndarray:
    """Shares (outputs, words) of a symmetric function of the two parties' own few planes (k, words). Two rounds.

    It is 1-of-2^k OT from k OTs (Naor and Pinkas, 1999). The chooser sends d = b ^ β. For each e the sender offers
    the function at b = d ^ e, under the pads that β = e gives, each in a slice that no other entry uses. Entry 0
    is its own share, and is taken off the others. `function` broadcasts, and stacks its outputs before the words.
    """
    b, a = _halves(transfers, own)
    k, words = b.shape
    outputs = len(function(a[:, :0], list(b[:, :0])))
    *pads, choices = _planes(transfers, b.shape, outputs << (k - 1))
    zero, one, chosen = (each.reshape(*[2] * (k - 1), outputs, k, words) for each in pads)
    d = transfers.rounds.exchange(b ^ choices)[0].view(np.uint64).reshape(k, words)
    table = function(a, _either(d))
    for j in range(k):
        table ^= np.stack([zero[..., j, :], one[..., j, :]], j)
    sent, *_ = entries = table.reshape(1 << k, outputs, words)
    heard = transfers.rounds.exchange(entries[1:] ^ sent)[0].view(np.uint64)
    picked = np.concatenate([np.zeros(sent.size, np.uint64), heard]).reshape(table.shape)
    for j in range(k):
        picked ^= np.expand_dims(chosen[..., j, :], j)
    for choice in choices:
        picked = picked[0] ^ (choice & (picked[0] ^ picked[1]))
    return _joined(transfers, sent, picked, own.shape[1])
