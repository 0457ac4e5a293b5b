"""All the work on rows, for one shard: gradients, node vectors, histograms and margins."""

from collections.abc import Iterable, Sequence

import numpy as np

from mpc.party import Party
from mpc.shares import Bits, Shared, concatenate
from protocols.choices import keep
from protocols.matrices.bucket_sums import DenseSums, LatticeSums
from protocols.matrices.selectors import Selectors
from protocols.products import Masked, mask
from xgb.learning.dataset import Dataset
from xgb.learning.modes import Round
from xgb.learning.objectives import Objective
from xgb.learning.questions import Questions
from xgb.learning.sampling import sampled_rows
from xgb.learning.scaling import Targets
from xgb.ss.layout import Layout, cut
from xgb.ss.routing import Router


class _Block:
    """Rows that go through each protocol together. Its vectors are (nodes, 2, trees, rows)."""

    def __init__(
        self, party: Party, objective: Objective, rows: range, selectors: Selectors, targets: Targets | None
    ) -> None:
        self._party, self._objective, self._rows = party, objective, rows
        self.router = Router(party, objective.shape, selectors)
        self.margins, self._targets = objective.share(party, targets, len(rows))
        self._members: Bits | None = None
        self._gradients: Masked[Shared]

    def begin(self, number: int) -> Shared:
        party, shape = self._party, self._objective.shape
        with party.links.phase("gradients"), party.supply.routine((shape, len(self._rows))):
            gradients = self._objective.gradients(party, self.margins, self._targets)
        if (copies := shape.parameters.num_parallel_tree) > 1:
            gradients = gradients.rearranged(lambda data: np.repeat(data, copies, 1))
        if shape.parameters.subsample < 1:
            trees = range(number * shape.batch, (number + 1) * shape.batch)
            gradients *= sampled_rows(shape.parameters, trees, self._rows)
        self._members = None
        if shape.parameters.max_depth > 1:
            with party.links.phase("node vectors"):
                (self._gradients,) = mask(party, **{f"gradients {self._rows.start}": gradients})
        return gradients[None]

    def _descend(self, splits: Bits) -> Bits:
        with self._party.links.phase("routing"):
            self._members = self.router.descend(self._members, self.router.answers(splits))
        return self._members

    def split(self, splits: Bits) -> Shared:
        yes = self._descend(splits)[: len(splits), None]
        with self._party.links.phase("node vectors"):
            return keep(self._party, mask(self._party, members=yes)[0], self._gradients)

    def finish(self, splits: Bits, leaves: Bits) -> None:
        members = self._descend(splits)
        with self._party.links.phase("margins"):
            self.margins += self.router.leaf_values(members, leaves)


class Shard:
    """Histograms come back as (2, width + 1, nodes x trees). The last entry is the sum over the whole node."""

    def __init__(
        self,
        party: Party,
        objective: Objective,
        layout: Layout,
        rows: range,
        data: Dataset,
        questions: Questions,
        targets: Targets | None,
    ) -> None:
        self._party, self._shape = party, objective.shape
        self._key = object()  # of routines: another shard, or a later job's, needs other correlations
        selectors = data.selectors(questions)
        stretches = cut(range(len(rows)), layout.block_rows)
        parts = [selectors.take(stretch) for stretch in stretches]
        self._blocks = [
            _Block(party, objective, rows[stretch.start : stretch.stop], part, targets and targets.take(stretch))
            for stretch, part in zip(stretches, parts, strict=True)
        ]
        self._sums: DenseSums | LatticeSums
        if layout.noise_bits is None:
            self._sums = DenseSums(party, self._shape.widths, parts, objective.ring, layout.ahead)
        else:
            self._sums = LatticeSums(
                party, self._shape.widths, parts, objective.ring, layout.noise_bits, layout.ahead
            )

    def _histograms(self, step: str, nodes: int, vectors: Iterable[Shared]) -> Shared:
        count = nodes * 2 * self._shape.batch
        with self._party.links.phase("histograms"), self._party.supply.routine((self._key, step, nodes)):
            sums = self._sums(count, (each.reshape(count, -1) for each in vectors))
        by_node = sums.reshape(nodes, 2, self._shape.batch, -1).rearranged(lambda data: data.transpose(1, 3, 0, 2))
        return by_node.reshape(2, -1, count // 2)

    def begin(self, number: int) -> Shared:
        """Start the trees of a boosting round. Returns their roots' histograms."""
        return self._histograms("begin", 1, (block.begin(number) for block in self._blocks))

    def split(self, splits: Bits) -> Shared:
        """Apply a level's splits (nodes, trees, width). Returns the histograms of the yes-children."""
        return self._histograms("split", len(splits), (block.split(splits) for block in self._blocks))

    def finish(self, splits: Bits, leaves: Bits) -> None:
        """Apply the last level's splits, and add the leaves to the margins."""
        with self._party.supply.routine((self._key, "finish")):
            for block in self._blocks:
                block.finish(splits, leaves)

    def add(self, rounds: Sequence[Round]) -> None:
        step = max(64 // self._shape.batch, 1)  # rounds at a time, to bound the memory
        for block in self._blocks:
            for first in range(0, len(rounds), step):
                block.margins += block.router.leaf_sums(rounds[first : first + step])

    def margins(self) -> Shared:
        return concatenate([block.margins for block in self._blocks], 1)
