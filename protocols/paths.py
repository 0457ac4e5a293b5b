"""The leaf that a complete binary tree's answers lead to."""

from mpc.party import Party
from mpc.shares import Bits
from protocols.backends.selection import backend_of


def paths(party: Party, answers: Bits) -> Bits:
    """One-hot leaves (2^depth, length), for answers (2^depth - 1, length) that go level by level.

    The children of a level's node i are the next level's nodes i (yes) and i + 2^level (no). Opens only masked
    values. At most two rounds with a dealer; by OT, ⌈log₂ depth⌉ rounds and two OTs for each node, or on long
    arrays a round and a few OTs for each level.
    """
    return backend_of(party).paths(answers)
