"""Scoring rows with open trees, in one round however many there are.

Each owner sends the label holder a bit for each row at each of its nodes, and hears nothing back. The bit is the
row's answer, or 0 where the owner's own answers higher in the tree already keep the row from that node.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from mpc.kernels.jit import i64, kernel, reads, u64, writes
from mpc.kernels.packing import words_for
from mpc.party import Party
from mpc.shares import Shared
from protocols.matrices.selectors import Selectors
from xgb.learning.modes import Round
from xgb.learning.shape import JobShape
from xgb.sgb.trees import check_round

_BLOCK_BITS = 1 << 27  # nodes x rows
_BLOCK_ROWS = 1 << 16


@kernel(reads(i64), reads(i64), reads(i64), reads(i64), reads(u64, 2), writes(i64, 2))
def _walk(
    roots: np.ndarray, outputs: np.ndarray, yes: np.ndarray, leaf: np.ndarray, bits: np.ndarray, sums: np.ndarray
) -> None:
    for tree in range(len(roots)):
        for row in range(sums.shape[1]):
            node = roots[tree]
            while yes[node] >= 0:
                node = yes[node] + 1 - (np.int64(bits[node, row >> 6]) >> (row & 63) & 1)
            sums[outputs[tree], row] += leaf[node]


class _Forest:
    """The nodes of several rounds, numbered through."""

    def __init__(self, shape: JobShape, rounds: Sequence[Round]) -> None:
        sizes = np.array([len(each["yes"]) for each in rounds])
        firsts = np.cumsum(sizes) - sizes
        yes, self.owner, self.question = (
            np.concatenate([each[key] for each in rounds]) for key in ("yes", "owner", "question")
        )
        self.yes = np.where(yes < 0, -1, yes + np.repeat(firsts, sizes))
        self.roots = (firsts[:, None] + np.arange(shape.batch)).ravel()
        self.outputs = np.tile(np.arange(shape.batch) // shape.parameters.num_parallel_tree, len(rounds))

    def answers(self, selectors: Selectors) -> np.ndarray:
        """This party's bits, packed as (nodes, words), with zeros at the other nodes."""
        own = self.question >= 0
        asked, places = np.unique(self.question[own], return_inverse=True)
        ranges = {name: getattr(selectors, name)[asked] for name in ("feature", "start", "stop")}
        bits = np.zeros((len(own), words_for(selectors.rows)), np.uint64)
        bits[own] = replace(selectors, width=len(asked), **ranges).planes[places]
        level, possible = self.roots, ~np.zeros_like(bits[self.roots])
        while (splits := self.yes[level] >= 0).any():
            level, possible = level[splits], possible[splits]
            bits[level] &= possible
            possible = np.concatenate([np.where(own[level, None], bits[level], possible), possible ^ bits[level]])
            level = np.concatenate([self.yes[level], self.yes[level] + 1])
        return bits


class Scorer:
    def __init__(self, party: Party, shape: JobShape, selectors: Selectors) -> None:
        self._party, self._shape, self._selectors = party, shape, selectors

    def leaf_sums(self, rounds: Sequence[Round]) -> Shared | None:
        sums = self.totals(rounds)
        return None if sums is None else Party.alone().public(sums, self._shape.margin_ring)

    def totals(self, rounds: Sequence[Round]) -> np.ndarray | None:
        """At the label holder, what one or more rounds add to each row: int64 (outputs, rows)."""
        party, shape, rows = self._party, self._shape, range(self._selectors.rows)
        for trees in rounds:
            check_round(trees, shape, party.name, len(self._selectors.feature))
        forest = _Forest(shape, rounds)
        step = min(max(_BLOCK_BITS // len(forest.yes) // 64, 1) * 64, _BLOCK_ROWS)
        blocks = (self._selectors.take(rows[first : first + step]) for first in rows[::step])
        if party.name != shape.label_holder:
            for block in blocks:
                party.links.send(shape.label_holder, forest.answers(block)[forest.owner == party.index])
                party.links.flush()
            return None
        leaf, parts = np.concatenate([each["leaf"] for each in rounds]), [np.zeros((shape.outputs, 0), np.int64)]
        for block in blocks:
            bits = forest.answers(block)
            for peer in party.others:
                theirs = np.flatnonzero(forest.owner == party.names.index(peer))
                data = party.links.receive(peer, len(theirs) * bits[0].nbytes)
                bits[theirs] = data.view(np.uint64).reshape(len(theirs), bits.shape[1])
            parts.append(np.zeros((shape.outputs, block.rows), np.int64))
            _walk(forest.roots, forest.outputs, forest.yes, leaf, bits, parts[-1])
        return np.concatenate(parts, 1)
