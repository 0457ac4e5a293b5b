"""The label holder's end of SecureBoost. `owners.EncryptedOwner` is the other.

For each group of trees that uses its features, an owner gets the sampled rows and their encrypted gradients, and
answers with the roots' candidates. Then it follows orders, each a JSON value and an array of flags:

    {"examine": [[parent, yes], ...]}   the parents' rows' answers   →  the children's candidates
    {"ask": [node, ...]}                the best positions           →  the rows' answers, and the signs
    "end"

With monotone constraints, an owner reverses its decreasing questions, and flags the candidates that are
constrained. So their direction shows only for a question that is asked.
"""

from collections.abc import Iterator, Sequence

import numpy as np
from msgspec import Struct, field

from mpc.party import Party
from protocols.homomorphic.ciphers import PrivateKey
from protocols.homomorphic.encrypted_sums import KeyHolder
from xgb.gate import Opening
from xgb.trees.sgb.choice import QuestionSums
from xgb.trees.sgb.features import Answer
from xgb.trees.sgb.gradients import Sample
from xgb.trees.sgb.messages import receive_flags, send_flags
from xgb.trees.sgb.nodes import Node, Split
from xgb.trees.sgb.schedule import chunks
from xgb.trees.sgb.shards import HolderShard, ShardRows, sum_bounds
from xgb.trees.shape import TreeShape


class Order(Struct, omit_defaults=True):
    examine: list[tuple[int, int]] = field(default_factory=list)
    ask: list[int] = field(default_factory=list)


class Encryptor:
    """A fresh key, for all the other parties that have features."""

    def __init__(
        self, party: Party, opening: Opening, shape: TreeShape, owners: Sequence[int], shards: Sequence[ShardRows]
    ) -> None:
        p, bounds = shape.parameters, sum_bounds(shape)
        sampled = len(shards[0].rows) * (p.top_rate + p.other_rate if p.goss else p.subsample)
        key = PrivateKey(p.scheme, p.key_bits, round(sampled * shape.batch * p.n_estimators))
        widths = {shape.parties[owner]: shape.widths[owner] for owner in owners}
        self.key = opening.through(KeyHolder, party, key, widths, bounds)
        self._shard_rows = shards
        self._shards = party.lanes.spread(HolderShard, ((opening, shard, key, bounds) for shard in shards))

    def send(self, samples: Sequence[Sample], to: Sequence[str]) -> None:
        for sample in samples:
            self.key.check(sample.values)
        self._shards.map(HolderShard.send, ((shard.of_samples(samples), to) for shard in self._shard_rows))


class RemoteFeatures:
    """Another party's features. The gradients go to it through the `Encryptor`, before `begin`."""

    def __init__(self, party: Party, opening: Opening, shape: TreeShape, owner: int, key: KeyHolder) -> None:
        self._party, self._opening, self._shape, self._key = party, opening, shape, key
        self._peer, self._width = shape.parties[owner], shape.widths[owner]

    def begin(self, iteration: int, roots: Sequence[Node], samples: Sequence[Sample]) -> Iterator[QuestionSums]:
        yield self._receive(len(roots))

    def examine(self, splits: Sequence[Split]) -> Iterator[QuestionSums]:
        pairs = [(split.parent, split.children[0].index) for split in splits]
        self._order(Order(examine=pairs), [split.answers for split in splits])
        return (self._receive(2 * len(chunk)) for chunk in chunks(self._shape, splits))

    def ask(self, nodes: Sequence[Node], positions: Sequence[np.ndarray]) -> Iterator[Answer]:
        best = np.zeros((len(nodes), self._width), bool)
        for flags, tied in zip(best, positions, strict=True):
            flags[tied] = True
        self._order(Order(ask=[node.index for node in nodes]), list(best))
        return self._answers(nodes)

    def end(self) -> None:
        self._opening.send(self._party, self._peer, "end")

    def _order(self, order: Order, flags: Sequence[np.ndarray]) -> None:
        self._opening.send(self._party, self._peer, order)
        send_flags(self._party, self._opening, self._peer, flags)

    def _receive(self, nodes: int) -> QuestionSums:
        sums = np.stack(self._key.receive_sums(self._peer, nodes), 1)
        if not self._shape.parameters.monotone:
            return QuestionSums(sums, None)
        return QuestionSums(
            sums, np.array(receive_flags(self._party, self._peer, [self._width] * nodes), np.int64)
        )

    def _answers(self, nodes: Sequence[Node]) -> Iterator[Answer]:
        sizes = [len(nodes), len(nodes), *(len(node.rows) for node in nodes)]
        rising, falling, *answers = receive_flags(self._party, self._peer, sizes)
        signs = (rising.astype(int) - falling) * self._shape.parameters.monotone
        yield from map(Answer, answers, signs, strict=True)
