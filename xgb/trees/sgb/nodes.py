"""Nodes while their trees grow, and their bucket sums by subtraction, whether clear or encrypted."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

_KEPT_BYTES = 1 << 28


@dataclass(frozen=True, eq=False, repr=False)
class Node:
    """`index` is its place in the iteration, and `tree` its tree's place in the group. `rows` are ascending."""

    index: int
    tree: int
    depth: int
    rows: np.ndarray


@dataclass(frozen=True, eq=False, repr=False)
class Split:
    """The parent's index, its rows' answers, and its children: yes, then no."""

    parent: int
    answers: np.ndarray
    children: tuple[Node, Node]

    @classmethod
    def of(cls, node: Node, answers: np.ndarray, first: int) -> Split:
        yes = Node(first, node.tree, node.depth + 1, node.rows.compress(answers))
        no = Node(first + 1, node.tree, node.depth + 1, node.rows.compress(~answers))
        return cls(node.index, answers, (yes, no))


def roots_of(trees: Sequence[int], rows: int) -> list[Node]:
    everyone = np.arange(rows)
    return [Node(index, tree, 0, everyone) for tree, index in enumerate(trees)]


def children_of(splits: Sequence[Split]) -> list[Node]:
    return [child for split in splits for child in split.children]


class NodeSums:
    """Sums over the smaller child's rows only. The other child's are its parent's less those.

    Where there was no room to keep a parent's sums, both children are summed.
    """

    def __init__(
        self,
        sum_rows: Callable[[Sequence[Node]], np.ndarray],
        subtract: Callable[[np.ndarray, np.ndarray], np.ndarray],
        max_depth: int,
    ) -> None:
        self._sum_rows, self._subtract, self._max_depth = sum_rows, subtract, max_depth
        self._kept: dict[int, np.ndarray] = {}

    def remember(self, nodes: Sequence[Node], sums: np.ndarray) -> np.ndarray:
        for node, own in zip(nodes, sums, strict=True):
            if node.depth + 1 != self._max_depth and len(self._kept) * own.nbytes < _KEPT_BYTES:
                self._kept[node.index] = own.copy()
        return sums

    def children(self, splits: Sequence[Split]) -> np.ndarray:
        """The sums of `children_of(splits)`, along the first axis."""
        nodes = children_of(splits)
        known = [k for k, split in enumerate(splits) if split.parent in self._kept]
        larger = np.array([2 * k + (len(nodes[2 * k].rows) < len(nodes[2 * k + 1].rows)) for k in known], int)
        summed = np.delete(np.arange(len(nodes)), larger)
        found = self._sum_rows([nodes[k] for k in summed])
        sums = np.empty((len(nodes), *found.shape[1:]), found.dtype)
        sums[summed] = found
        if known:
            parents = np.stack([self._kept.pop(splits[k].parent) for k in known])
            sums[larger] = self._subtract(parents, sums[larger ^ 1])
        return self.remember(nodes, sums)
