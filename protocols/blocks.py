"""Running an elementwise protocol on a long array a block at a time."""

from collections.abc import Callable, Hashable

from mpc.party import Party
from mpc.shares import Shared, concatenate

BLOCK = 1 << 17


def in_blocks(party: Party, key: Hashable, protocol: Callable[[Shared], Shared], x: Shared) -> Shared:
    """`protocol` on stretches of the last axis of x. `key` tells it from any other with different correlations.

    This is for protocols that send hundreds of bytes an element. Their working arrays then stay in cache and the
    dealer streams ahead, while a block's rounds take little time beside its bytes.
    """
    if x.shape[-1] <= BLOCK:
        return protocol(x)
    results = []
    for start in range(0, x.shape[-1], BLOCK):
        block = x[..., start : start + BLOCK]
        with party.supply.routine((key, x.ring, block.shape)):
            results.append(protocol(block))
    return concatenate(results, -1)
