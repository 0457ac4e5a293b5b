"""The leaves that trees' answers lead to, a level at a time. It opens only values under fresh OTs' pads."""

from functools import partial

import numpy as np

from mpc.ot.transfers import Transfers
from protocols.backends.ot.boolean import MOST_RIDERS, conjunction


def walk(transfers: Transfers, answers: np.ndarray) -> np.ndarray:
    """`Backend.paths`, for packed shares of a tree of two levels or more.

    The answer at the node that has been reached picks one of the two subtrees below it, and splits the one-hot
    bits so far. All of that rides on its two OTs, for each 32 bits. Each level takes a round.
    """
    answer, below, reached = answers[0], answers[1:], np.full_like(answers[:1], -transfers.first % 2**64)
    while True:
        yes, no = below[::2], below[1::2]  # a node's lowest bit is its first step
        factors = np.concatenate([yes ^ no, reached[1:]])
        parts = np.split(factors, range(MOST_RIDERS, len(factors), MOST_RIDERS))
        products = transfers.rounds.together([partial(conjunction, transfers, answer, part) for part in parts])
        changes, others = np.split(np.concatenate(products), [len(no)])
        # Exactly one node has been reached, so the first product follows from the others.
        taken = np.concatenate([[answer ^ np.bitwise_xor.reduce(others)], others])
        reached = np.concatenate([taken, reached ^ taken])
        if not len(no):
            return reached
        picked = no ^ changes
        answer, below = picked[0], picked[1:]
