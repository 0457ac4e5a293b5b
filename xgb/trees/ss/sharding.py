"""How the rows are cut up, and how histograms are taken. It follows from the public shape, and changes no result.

A shard is the unit of work whose histograms are summed with the others'. It goes through its rows in blocks.
"""

from dataclasses import dataclass

from mpc.party import Party
from protocols.lattice.fourier import DEGREE
from protocols.matrices.bucket_sums import MAX_BLOCK_ROWS, noise_bits
from xgb.objectives.base import ring_for
from xgb.trees.shape import TreeShape

CANDIDATES = 1 << 16  # splits that are scored at once, unless a single node has more
_SHARD_ROWS = 1 << 20
# Not a power of two, or the same row of every vector would fall in one cache set.
_BLOCK_ROWS = MAX_BLOCK_ROWS - DEGREE
_STRAND_ROWS = 5 * DEGREE
_BLOCK_ELEMENTS = 1 << 22  # in the vectors of a block's deepest level
_ROWS_FOR_A_WORKER = 1 << 17  # with fewer, starting it takes longer than it saves
_DENSE_ROWS = 2 * DEGREE  # up to here the lattice saves no dense work
_MOST_HALVINGS = 4  # of a shard, each of which has hints of its own
_MOST_AHEAD = 64
_STRETCH = 1016  # rows whose gradients, if each is within 1, sum to less than 2^30 units
_WORTH_STRETCHES = 36  # bits of a sum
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
    return party.lanes.agree(-(-rows // DEGREE), rows // _ROWS_FOR_A_WORKER, "xgb.trees.ss")


def block_rows(elements_per_row: int, budget: int = _BLOCK_ELEMENTS, most: int = _BLOCK_ROWS) -> int:
    return min(max(budget // (elements_per_row * DEGREE), 1) * DEGREE, most)


def strands(rows: int, dealer: bool) -> list[range]:
    """The stretches of a single block that go together: on a thin link, one's bytes pass while another waits."""
    return cut(range(rows), _STRAND_ROWS if dealer and rows <= _BLOCK_ROWS else _SHARD_ROWS)


def routed_rows(dealer: bool) -> int:
    """The most in a block of routing. A dealer's products are best in cache; a lattice query serves any number."""
    return _BLOCK_ROWS if dealer else _SHARD_ROWS


@dataclass(frozen=True)
class Sharding:
    """`noise_bits` is None where histograms are `DenseSums`, and otherwise the scale of `LatticeSums`.

    A shard's sums take `sum_bits`. `ahead` and `stretch` are those of `DenseSums`, which prepare an iteration's
    vectors at once if they are few.
    """

    shards: list[range]
    block_rows: int
    noise_bits: int | None
    sum_bits: int
    ahead: tuple[int, ...] = ()
    stretch: int = 0

    @classmethod
    def of(cls, shape: TreeShape, lanes: int, dealer: bool) -> Sharding:
        objective, vectors = shape.objective, shape.batch * shape.most_leaves
        rows, block = range(shape.rows), block_rows(vectors // 2)
        # A dense vector is a third shorter, which repays the matrix once there are as many as it has columns.
        cells = _DENSE_CELLS * (2 if vectors * shape.parameters.n_estimators >= shape.width else 1)
        if dealer and (shape.rows <= _DENSE_ROWS or shape.rows * shape.width <= cells):
            levels = range(shape.parameters.max_depth if vectors <= _MOST_AHEAD else 0)
            ahead = tuple(shape.batch << max(level, 1) for level in levels)
            short = max(objective.bounds(_STRETCH)) <= 1 << 30 and objective.ring.bits >= _WORTH_STRETCHES
            stretch = _STRETCH * (short and shape.width <= _STRETCH)
            return cls(cut(rows, _SHARD_ROWS, lanes), block, None, objective.ring.bits, ahead, stretch)

        def by_lattice(most: int) -> Sharding:
            shards = cut(rows, most, lanes)
            sums = len(shards) * shape.width * vectors * shape.parameters.n_estimators
            noise = noise_bits(len(shards[0]), len(shape.parties), 4 * sums)  # with room for digits
            return cls(shards, block, noise, ring_for(max(objective.bounds(len(shards[0])))).bits)

        # The largest shards whose sums leave room for the noise. If none do, the sums go as digits.
        options = [by_lattice(_SHARD_ROWS >> halvings) for halvings in range(_MOST_HALVINGS + 1)]
        return next((each for each in options if each.sum_bits + (each.noise_bits or 0) <= 64), options[0])
