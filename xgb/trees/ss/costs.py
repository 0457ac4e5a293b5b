"""The cost model of `ss`: a training job's memory, traffic, rounds and time, from its public shape."""

from dataclasses import dataclass

from protocols.lattice.fourier import DEGREE
from xgb.learning.learner import Estimate
from xgb.trees.shape import TreeShape
from xgb.trees.ss.sharding import CANDIDATES, Sharding

_WORD = 8
_START_BYTES = 200 << 20  # the interpreter and its libraries
_CELL_SECONDS = 1e-10  # for each row, question and leaf of dense histograms


@dataclass(frozen=True)
class _Prices:
    """One back end's, between two parties. They are fitted to runs on one core of an AMD EPYC for each process."""

    setup_bytes: int  # for a job
    row_bytes: int  # for each row of a tree
    function_bytes: int  # more, for each smooth function that its gradient takes
    node_bytes: float  # for each row and leaf, and each byte of a gradient
    leaf_bytes: int  # for each leaf
    candidate_bytes: int  # for each question and leaf
    clamping: float  # the factor on that with a step limit, which doubles the ring
    ordering: float  # and with constraints, which compare the two sides' weights too
    tree_rounds: int
    softmax_rounds: int  # more, with several outputs
    level_rounds: int
    constraint_rounds: int  # at each level, to divide out the weights that bound the children
    byte_seconds: float
    round_seconds: float
    buffer_bytes: int  # of memory, for correlations


_WITH_DEALER = _Prices(0, 75, 230, 3.1, 130_000, 800, 2, 2.85, 32, 110, 25, 45, 5e-10, 1e-4, 0)
_WITHOUT = _Prices(1_500_000, 50, 600, 5.3, 250_000, 2600, 1.8, 2.4, 60, 90, 42, 45, 2.2e-9, 2e-4, 100 << 20)


def memory(shape: TreeShape, dealer: bool, holds_label: bool = False) -> dict[str, int]:
    """The bytes that one party holds with all its workers. The factors count the arrays alive together."""
    sharding, prices = Sharding.of(shape, 0, dealer), _WITH_DEALER if dealer else _WITHOUT
    leaves, shards = shape.batch * shape.most_leaves, len(sharding.shards)
    matrices = (shape.rows if sharding.noise_bits is None else (shards + 2) * DEGREE) * shape.width * _WORD
    block = min(sharding.block_rows, shape.rows)
    vector = block * 7 * _WORD + shape.width * (shards + 8) * _WORD + shape.rows // 4  # of the deepest level
    candidates = min(max(CANDIDATES, shape.width), leaves * shape.width // 2)
    rows = shape.rows * (6 * shape.batch + 5 * shape.outputs + 8) * _WORD
    return {
        "max_bin or the number of columns": matrices + shape.rows * shape.width // 4,
        "max_depth, num_parallel_tree or the number of classes": leaves // 2 * vector + candidates * 2500,
        "the number of rows": _START_BYTES + prices.buffer_bytes + rows,
        "n_estimators": 3 * shape.iterations * leaves * (shape.width // 8 + 150),
    }


def estimate(shape: TreeShape, dealer: bool) -> Estimate:
    """The traffic is that of all links, the dealer's too."""
    sharding, prices = Sharding.of(shape, 0, dealer), _WITH_DEALER if dealer else _WITHOUT
    p, objective, others, leaves = shape.parameters, shape.objective, len(shape.parties) - 1, shape.most_leaves
    size, dense, trees = objective.ring.packed_size(1), sharding.noise_bits is None, shape.batch * p.n_estimators
    crowd = (len(shape.parties) * others + 2) / 4  # what is sent between each pair grows with their number
    matrices = shape.width * (shape.rows * size if dense else len(sharding.shards) * DEGREE * _WORD) * others
    drawn = 1 - (1 - p.subsample) ** shape.batch  # of the rows, by any of an iteration's trees
    row = prices.row_bytes + drawn * prices.function_bytes * objective.smooth_functions * crowd**0.5
    sent = (size if dense else _WORD) * (drawn if sharding.ahead else 1)
    row += prices.node_bytes * leaves * (size * drawn + sent) / 2 * crowd
    candidate = prices.ordering if p.monotone else prices.clamping if objective.delta_step else 1
    candidate *= (
        prices.candidate_bytes
        * crowd
        * 1.35 ** (bool(p.reg_alpha) + objective.scales_hessians + objective.scales_margins / 2)
    )
    leaf = prices.leaf_bytes * crowd + shape.width * candidate
    traffic = prices.setup_bytes + matrices + trees * (shape.rows * row + leaves * leaf)
    level = prices.level_rounds + prices.constraint_rounds * p.monotone
    rounds = p.n_estimators * (
        prices.tree_rounds + prices.softmax_rounds * (shape.outputs > 1) + p.max_depth * level
    )
    cells = trees * shape.rows * shape.width * leaves * dense
    seconds = traffic * prices.byte_seconds + rounds * prices.round_seconds + cells * _CELL_SECONDS
    return Estimate(round(traffic), rounds, seconds)
