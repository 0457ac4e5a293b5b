"""Sending rows down shared trees, and adding up the leaves that they reach."""

from collections.abc import Sequence

from mpc.party import Party
from mpc.shares import Bits, Shared, concatenate
from protocols.convert import from_bits
from protocols.matrices.private_matrix import FixedBits
from protocols.matrices.selectors import Selectors
from protocols.products import matmul, multiply
from xgb.learning.dataset import Dataset
from xgb.learning.modes import Round
from xgb.learning.questions import Questions
from xgb.learning.shape import JobShape
from xgb.ss.layout import agree_on_lanes, block_rows, cut

_PATH_BITS = 1 << 31  # rows x trees x leaves in one block of a prediction


class Router:
    """One block of rows. Its `members` are bits (nodes, trees, rows) that say which node of a level a row is in.

    At the root they are None, as every row is there.
    """

    def __init__(self, party: Party, shape: JobShape, selectors: Selectors) -> None:
        self._party, self._shape, self._rows = party, shape, selectors.rows
        self._matrix = FixedBits(party, shape.widths, selectors.planes, selectors.rows)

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
        """The sums (outputs, rows) of the leaves that the rows reach, for any number of rounds."""
        shape = self._shape
        # A row is in one leaf of each tree, so its value is the XOR over the leaves of membership AND bits.
        spelt = matmul(self._party, leaves, members.like(members.data.swapaxes(0, 1)))
        values = from_bits(self._party, spelt.like(spelt.data.swapaxes(0, 1)), shape.margin_ring)
        values = values.reshape(-1, shape.outputs, shape.parameters.num_parallel_tree, self._rows)
        return values.sum(0).sum(1) - (len(leaves) // shape.outputs << shape.leaf_bits)

    def leaf_sums(self, rounds: Sequence[Round]) -> Shared:
        """Run the rows through finished trees, all at once: depth + 2 rounds."""
        answers = self.answers(concatenate([each["splits"] for each in rounds], 1))
        members = self.descend(None, answers[:1])
        while len(members) <= len(answers):
            members = self.descend(members, answers[len(members) - 1 : 2 * len(members) - 1])
        return self.leaf_values(members, concatenate([each["leaves"] for each in rounds]))


def _router(party: Party, shape: JobShape, data: Dataset, questions: Questions) -> Router:
    return Router(party, shape, data.selectors(questions))


class Scorer:
    """Rows that are only scored."""

    def __init__(self, party: Party, shape: JobShape, data: Dataset, questions: Questions, rounds: int) -> None:
        # A tree's leaf takes a word for each row, besides a bit for each of its leaves.
        most = block_rows(rounds * shape.batch * max(1 << shape.parameters.max_depth, 64), _PATH_BITS)
        blocks = cut(range(data.rows), most, agree_on_lanes(party, data.rows))
        self._routers = party.lanes.spread(_router, ((shape, data.features(rows), questions) for rows in blocks))

    def leaf_sums(self, rounds: Sequence[Round]) -> Shared:
        return concatenate(self._routers("leaf_sums", rounds), 1)
