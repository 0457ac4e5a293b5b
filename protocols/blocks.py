"""Running a protocol on long arrays a block at a time."""

import math
from collections.abc import Callable, Hashable, Iterator, Sequence

import numpy as np

from mpc.party import Party
from mpc.shares import Share, Shared, concatenate

BLOCK = 1 << 17
IN_FLIGHT = 6  # blocks that share their rounds


def interleaved[T](party: Party, calls: Sequence[Callable[[], T]]) -> Iterator[T]:
    """The calls' results. A few at a time run together, which saves rounds and bounds the memory."""
    batches = -(-len(calls) // IN_FLIGHT)
    for k in range(batches):
        yield from party.together(*calls[k * len(calls) // batches : (k + 1) * len(calls) // batches])


def in_blocks[S: Share](party: Party, key: Hashable, protocol: Callable[..., S], *operands: Shared) -> S:
    """`protocol` on the operands, broadcast and flattened. `key` tells it from any with other correlations.

    The working arrays stay in cache and the dealer streams ahead, while a block's rounds take little time
    beside its bytes.
    """
    shape = np.broadcast_shapes(*(x.shape for x in operands))
    flat = [x.like(np.broadcast_to(x.data, shape).reshape(-1)) for x in operands]
    if (size := math.prod(shape)) <= BLOCK:
        return protocol(*flat).reshape(*shape)
    results = []
    for start in range(0, size, BLOCK):
        with party.supply.routine((key, operands[0].ring, min(BLOCK, size - start)), start + 2 * BLOCK <= size):
            results.append(protocol(*(x[start : start + BLOCK] for x in flat)))
    return concatenate(results, -1).reshape(*shape)
