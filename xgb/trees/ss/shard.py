"""All the work on rows, for one shard: gradients, histograms, routing and margins."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property, partial
from typing import Any

import numpy as np

from mpc.party import Party
from mpc.shares import Bits, Shared, concatenate, stack
from protocols.blocks import interleaved
from protocols.choices import inject
from protocols.matrices.bucket_sums import DenseSums, LatticeSums
from protocols.products import Reusable, reusable
from xgb.data.columns import Columns
from xgb.data.questions import Questions
from xgb.data.values import BLANK_ROW
from xgb.learning.learner import Arrays
from xgb.learning.union import both
from xgb.objectives.scaling import Targets
from xgb.trees.sampling import sampled_rows
from xgb.trees.shape import TreeShape
from xgb.trees.ss.routing import Router
from xgb.trees.ss.sharding import Sharding, cut, strands

_PATH_BITS = 1 << 28  # rows x leaves of the finished trees that are added at a time


def _by_node(sums: Shared) -> Shared:
    """The nodes' sums, from those of `_next_products`. At each level, no is both sides less yes (Möbius)."""
    for level in range(len(sums).bit_length() - 1):
        yes, both = sums.reshape(1 << level, 2, -1).rearranged(lambda data: data.swapaxes(0, 1))
        sums = stack([yes, both - yes], 1)
    return sums


class Shard:
    """It goes through its rows in blocks. `rows` are its place among the job's.

    Where the matches are hidden, a row counts only if both parties have `vouched` for it, as `Places` says.
    """

    def __init__(
        self,
        party: Party,
        shape: TreeShape,
        sharding: Sharding,
        questions: Questions,
        rows: range,
        columns: Columns,
        targets: Targets | None,
        vouched: np.ndarray | None = None,
    ) -> None:
        self._party, self._shape, self._rows, self._vouched = party, shape, rows, vouched
        objective, selectors = shape.objective, questions.selectors(columns)
        self._blocks = cut(range(len(rows)), sharding.block_rows)
        self._router = Router(party, shape, selectors, shape.iterations)
        shared = [objective.share(party, targets and targets.take(block), len(block)) for block in self._blocks]
        self._margins, self._targets = concatenate([start for start, _ in shared], 1), [own for _, own in shared]
        parts = [selectors.take(block) for block in self._blocks]
        self._sums: DenseSums | LatticeSums
        if sharding.noise_bits is None:
            self._sums = DenseSums(party, shape.widths, parts, objective.ring, sharding.ahead, sharding.stretch)
        else:
            vectors = shape.batch * shape.most_leaves
            self._sums = LatticeSums(
                party, shape.widths, parts, objective.ring, sharding.noise_bits, sharding.sum_bits, vectors
            )
        self._gradients: list[Shared | Reusable[Shared]] = []  # of each block: (2, trees, rows)
        # Where dense sums prepare a whole tree, each block's opened vectors, by level, the last first
        self._products: list[list[Reusable[Shared]]] | None = [[] for _ in parts] if sharding.ahead else None
        self._members: Bits | None = None  # (nodes, trees, rows), or None at the roots
        self._samples: list[tuple[np.ndarray, np.ndarray]] = []  # of each block: rows, and each tree's of them
        self._counted = None if vouched is None else both(party, vouched[None] != BLANK_ROW)  # (trees or 1, rows)
        self._key = object()  # of routines: another shard's need other correlations

    @contextmanager
    def _step(self, phase: str) -> Iterator[None]:
        nodes = 1 if self._members is None else len(self._members)
        with self._party.links.phase(phase), self._party.supply.routine((self._key, phase, nodes)):
            yield

    def _drawn(self, iteration: int, block: range) -> np.ndarray:
        """Positions in a union are new in every run, so there a party draws by the numbers of its own rows."""
        trees = range(iteration * self._shape.batch, (iteration + 1) * self._shape.batch)
        rows = self._rows if self._vouched is None else self._vouched
        return sampled_rows(self._shape.parameters, trees, rows[block.start : block.stop])

    @cached_property
    def _sample_sizes(self) -> list[int]:
        """The most rows of each block that any iteration draws, and at least one."""
        iterations = range(self._shape.iterations)
        return [max(1, *(int(self._drawn(k, block).any(0).sum()) for k in iterations)) for block in self._blocks]

    def sample(self, iteration: int) -> None:
        """Grow these trees from the rows that they draw, and enough others that all iterations cost the same."""
        if self._vouched is not None:  # the draws are the label holder's secret, so all rows take part
            drawn = self._drawn(iteration, range(len(self._rows))) | (self._party.name != self._shape.label_holder)
            self._counted = both(self._party, drawn & (self._vouched != BLANK_ROW))
            return
        self._samples = []
        for block, size in zip(self._blocks, self._sample_sizes, strict=True):
            drawn = self._drawn(iteration, block)
            rows = np.sort(np.argsort(~drawn.any(0), kind="stable")[:size])
            self._samples.append((rows, drawn[:, rows]))
        with self._party.links.phase("histograms"):
            self._sums.sample([rows for rows, _ in self._samples])

    def gradients(self) -> None:
        """Start the trees of a boosting round."""
        self._members, self._gradients = None, []
        with self._step("gradients"):
            calls = [partial(self._block_gradients, index) for index in range(len(self._blocks))]
            self._gradients = list(interleaved(self._party, calls))

    def _block_gradients(self, index: int) -> Shared:
        shape, block, targets = self._shape, self._blocks[index], self._targets[index]
        margins = self._margins[:, block.start : block.stop]
        if self._samples:
            rows, drawn = self._samples[index]
            margins, targets = margins[:, rows], targets.take(rows)
        parts = strands(margins.shape[1], self._party.has_dealer and len(self._blocks) == 1)
        calls = [
            partial(shape.objective.gradients, self._party, margins[:, rows], targets.take(rows))
            for rows in (slice(part.start, part.stop) for part in parts)
        ]
        gradients = concatenate(self._party.together(*calls), 2)
        if (copies := shape.parameters.num_parallel_tree) > 1:
            gradients = gradients.rearranged(lambda data: np.repeat(data, copies, 1))
        if self._counted is not None:
            return inject(self._party, self._counted.columns(block.start, block.stop), gradients)
        return gradients * drawn if self._samples else gradients

    def histograms(self) -> Shared:
        """Of the roots, or else of the yes-children: (2, width + 1, nodes x trees). The last is over all rows."""
        nodes, batch = 1 if self._members is None else len(self._members) // 2, self._shape.batch
        count, blocks = nodes * 2 * batch, range(len(self._blocks))
        with self._step("histograms"):
            if isinstance(self._sums, DenseSums) and self._products is not None:
                vectors = [partial(self._next_products, k) for k in blocks]
                sums = _by_node(self._sums(count, vectors, self._keep).reshape(nodes, -1))
            else:
                sums = self._sums(count, [partial(self._vectors, k) for k in blocks])
        by_node = sums.reshape(nodes, 2, batch, -1).rearranged(lambda data: data.transpose(1, 3, 0, 2))
        return by_node.reshape(2, -1, nodes * batch)

    def _keep(self, index: int, vectors: Any) -> None:
        assert self._products is not None
        self._products[index].insert(0, vectors.reshape(-1, self._shape.batch, vectors.share.shape[-1]))

    def _next_products(self, index: int) -> Shared:
        """In place of `_vectors`: each vector so far, times the answer that a row has just given at its own node.

        So these are the gradients times every product of a row's answers. They were opened for their histograms,
        and the level takes one bit a row, not one for each node.
        """
        assert self._products is not None
        if self._members is None:
            self._products[index] = []
            return self._vectors(index)
        with self._party.links.phase("node vectors"):
            (answer,) = reusable(self._party, self._yes(index).sum(0))
            products = concatenate([inject(self._party, answer, each) for each in self._products[index]])
        return products.reshape(-1, products.shape[-1])

    def _yes(self, index: int) -> Bits:
        """Which of a block's rows are in each yes-child: (nodes, 1, trees, rows)."""
        assert self._members is not None
        block = self._blocks[index]
        yes = self._members[: len(self._members) // 2, None].columns(block.start, block.stop)
        return yes.rearranged(lambda flags: flags.take(self._samples[index][0], -1)) if self._samples else yes

    def _vectors(self, index: int) -> Shared:
        """A block's gradients, with zeros for the rows outside each node: (nodes x 2 x trees, rows)."""
        gradients = self._gradients[index]
        if self._members is not None:
            with self._party.links.phase("node vectors"):
                members, self._gradients[index] = reusable(self._party, self._yes(index), gradients)
                gradients = inject(self._party, members, self._gradients[index])
        assert isinstance(gradients, Shared)
        return gradients.reshape(-1, gradients.shape[-1])

    def route(self, splits: Bits) -> None:
        """Send the rows one level down, by its splits (nodes, trees, width)."""
        with self._step("routing"):
            self._members = self._router.descend(self._members, self._router.answers(splits))

    def add_leaves(self, leaves: Bits) -> None:
        assert self._members is not None
        with self._step("margins"):
            values = self._router.leaf_values(self._members, leaves)
        if not self._party.rehearsing:
            self._margins += values

    def add_trees(self, iterations: Sequence[Arrays]) -> None:
        """Add finished trees to the margins."""
        leaves = self._shape.batch * max(self._shape.most_leaves, 64)
        step = max(_PATH_BITS // (len(self._rows) * leaves), 1)
        for first in range(0, len(iterations), step):
            self._margins += self._router.leaf_sums(iterations[first : first + step])

    def move(self, shift: Shared) -> None:
        """Add (outputs,) to every row's margins."""
        self._margins += shift.narrow(self._margins.ring.bits)[:, None]

    def margins(self) -> Shared:
        return self._margins
