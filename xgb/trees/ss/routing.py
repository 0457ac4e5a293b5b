"""Sending rows down shared trees, and adding up the leaves that they reach."""

from collections.abc import Sequence
from functools import partial

from mpc.party import Party
from mpc.rings import Ring
from mpc.shares import Bits, Shared, concatenate
from protocols.blocks import interleaved
from protocols.choices import multiplex
from protocols.matrices.private_matrix import FixedBits
from protocols.matrices.selectors import Selectors
from protocols.paths import paths
from protocols.products import multiply
from protocols.truncation import extend
from xgb.data.columns import Columns
from xgb.data.questions import Questions
from xgb.gate import Gate
from xgb.learning.learner import Arrays, Model
from xgb.trees.shape import TreeShape
from xgb.trees.ss.sharding import agree_on_lanes, block_rows, cut, routed_rows, strands

_PATH_BITS = 1 << 31  # rows x trees x leaves in one block of a prediction


class Router:
    """Some rows, which will meet about so many `iterations` of trees.

    Their `members` are bits (nodes, trees, rows) that say which node of a level a row is in. At the root they are
    None, as every row is there.
    """

    def __init__(self, party: Party, shape: TreeShape, selectors: Selectors, iterations: int) -> None:
        self._party, self._shape, self._rows = party, shape, selectors.rows
        nodes = iterations * shape.batch * shape.most_leaves
        self._matrix = FixedBits(party, shape.widths, selectors.planes, selectors.rows, nodes)

    def answers(self, splits: Bits) -> Bits:
        """Every row's answer (nodes, trees, rows) at every node, whether or not the row is there."""
        nodes, trees, width = splits.shape
        return self._matrix.combine(splits.reshape(nodes * trees, width)).reshape(nodes, trees, self._rows)

    def descend(self, members: Bits | None, answers: Bits) -> Bits:
        if members is None:
            return concatenate([answers, ~answers])
        yes = multiply(self._party, members, answers)
        return concatenate([yes, members ^ yes])

    def leaf_values(self, members: Bits, leaves: Bits) -> Shared:
        """The sums (outputs, rows) of the leaves that the rows reach, for any number of iterations."""
        shape, terms = self._shape, len(leaves) // self._shape.outputs

        def by_output(x: Bits) -> Bits:
            grouped = x.data.reshape(-1, shape.outputs, shape.parameters.num_parallel_tree, *x.data.shape[1:])
            return x.like(grouped.swapaxes(1, 2).reshape(terms, shape.outputs, *x.data.shape[1:]))

        marks, values = by_output(members.like(members.data.swapaxes(0, 1))), by_output(leaves)
        most = block_rows(len(leaves)) if self._party.has_dealer else routed_rows(False)
        parts = cut(range(self._rows), most) if self._rows > most else strands(self._rows, self._party.has_dealer)
        blocks = (marks.columns(rows.start, rows.stop) for rows in parts)
        calls = [partial(multiplex, self._party, block, values, shape.objective.margin_ring) for block in blocks]
        return concatenate(list(interleaved(self._party, calls)), 1) - terms * 2**shape.leaf_bits

    def leaf_sums(self, iterations: Sequence[Arrays]) -> Shared:
        """Run the rows through finished trees, all at once: a round of messages for each level, and a few more."""
        answers = self.answers(concatenate([each["splits"] for each in iterations], 1))
        return self.leaf_values(self._reached(answers), concatenate([each["leaves"] for each in iterations]))

    def _reached(self, answers: Bits) -> Bits:
        """The members of the leaves. With a dealer, `paths` would spare rounds at a high price in bytes."""
        if not self._party.has_dealer:
            words = answers.data.reshape(len(answers), -1)
            found = paths(self._party, Bits(words, 64 * words.shape[1], answers.leads))
            return answers.like(found.data.reshape(-1, *answers.data.shape[1:]))
        members = self.descend(None, answers[:1])
        while len(members) <= len(answers):
            members = self.descend(members, answers[len(members) - 1 : 2 * len(members) - 1])
        return members


def _router(party: Party, shape: TreeShape, columns: Columns, questions: Questions, iterations: int) -> Router:
    return Router(party, shape, questions.selectors(columns), iterations)


class SharedScorer:
    """Rows that are only scored."""

    def __init__(self, party: Party, gate: Gate, model: Model[TreeShape], columns: Columns) -> None:
        self._party, shape, at_once = party, model.shape, max(len(model.iterations), 1)
        # A tree's leaf takes a word for each row, besides a bit for each of its leaves.
        most = block_rows(
            at_once * shape.batch * max(shape.most_leaves, 64), _PATH_BITS, routed_rows(party.has_dealer)
        )
        blocks = cut(range(columns.rows), most, agree_on_lanes(party, columns.rows))
        parts = ((shape, columns.take(rows), model.questions, max(at_once, shape.iterations)) for rows in blocks)
        self._routers = party.lanes.spread(_router, parts)

    def leaf_sums(self, iterations: Sequence[Arrays], ring: Ring) -> Shared:
        return extend(self._party, concatenate(self._routers.call(Router.leaf_sums, iterations), 1), ring)
