"""How the rows are cut up, and how histograms are taken. It follows from the public shape, and changes no result.

A shard is the unit of work whose histograms are summed with the others'. It goes through its rows in blocks.
"""

from dataclasses import dataclass

from mpc.party import Party
from protocols.matrices.lattice import DEGREE, MAX_ROWS, noise_bits
from xgb.learning.objectives import Objective

CANDIDATES = 1 << 16  # splits that are scored at once, unless a single node has more
_SHARD_ROWS = 1 << 20
# Not a power of two, or the same row of every vector would fall in one cache set.
_BLOCK_ROWS = MAX_ROWS - DEGREE
_BLOCK_ELEMENTS = 1 << 22  # in the vectors of a block's deepest level
_ROWS_FOR_A_WORKER = 1 << 17  # with fewer, starting it takes longer than it saves
_DENSE_ROWS = 2 * DEGREE  # up to here the lattice saves no dense work
_MOST_AHEAD = 64
_DENSE_CELLS = 1 << 23


def cut(rows: range, most: int, lanes: int = 0) -> list[range]:
    """As few stretches as there can be of at most `most` rows, a multiple of DEGREE, and nearly equal.

    If there are lanes, each gets the same number, as far as the rows go.
    """
    count = -(-len(rows) // most)
    count += -count % max(lanes, 1)
    step = -(-len(rows) // (count * DEGREE)) * DEGREE
    return [rows[start : start + step] for start in range(0, len(rows), step)]


def agree_on_lanes(party: Party, rows: int) -> int:
    return party.lanes.agree(-(-rows // DEGREE), rows // _ROWS_FOR_A_WORKER, "xgb.ss")


def block_rows(elements_per_row: int, budget: int = _BLOCK_ELEMENTS) -> int:
    return min(max(budget // (elements_per_row * DEGREE), 1) * DEGREE, _BLOCK_ROWS)


@dataclass(frozen=True)
class Layout:
    """`noise_bits` is None where histograms use uniform masks, and otherwise the scale of the lattice's.

    `ahead` is how many vectors' masks are drawn together: a round's worth if they are few, or else as needed.
    """

    shards: list[range]
    block_rows: int
    noise_bits: int | None
    ahead: int

    @classmethod
    def of(cls, objective: Objective, lanes: int) -> "Layout":
        shape = objective.shape
        vectors = shape.batch << shape.parameters.max_depth
        rows, block = range(shape.rows), block_rows(vectors // 2)
        ahead = vectors if vectors <= _MOST_AHEAD else 0
        if shape.rows > _DENSE_ROWS and shape.rows * shape.width > _DENSE_CELLS:
            most = _SHARD_ROWS
            while most >= _DENSE_ROWS:  # the largest shards whose sums leave room for the noise
                shards = cut(rows, most, lanes)
                sums = len(shards) * shape.width * vectors * shape.parameters.n_estimators
                noise = noise_bits(len(shards[0]), len(shape.parties) - 1, sums)
                if max(objective.bounds(len(shards[0]))) + 1 << noise <= 1 << 62:
                    return cls(shards, block, noise, ahead)
                most //= 2
        return cls(cut(rows, _SHARD_ROWS, lanes), block, None, ahead)
