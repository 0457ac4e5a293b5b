"""Which trees grow together, from whose features, and in what pieces. All of it follows from the public shape."""

from collections.abc import Sequence
from dataclasses import dataclass

from xgb.trees.shape import TreeShape

_CANDIDATES = 1 << 16  # scored at once, unless a pair of nodes has more
_GROUP_ROWS = 1 << 20  # trees x rows: an owner keeps a ciphertext for each
_GROUP_CANDIDATES = 1 << 22  # trees x leaves x questions


@dataclass(frozen=True)
class TreeGroup:
    """Trees of one iteration that grow side by side, and the positions of the parties whose features they use."""

    trees: list[int]
    owners: tuple[int, ...]


def chunks[T](shape: TreeShape, pairs: Sequence[T]) -> list[Sequence[T]]:
    """Cut a list of pairs of nodes into the pieces whose candidates are held at once."""
    step = max(_CANDIDATES // (2 * shape.width), 1)
    return [pairs[first : first + step] for first in range(0, len(pairs), step)]


def group_size(shape: TreeShape) -> int:
    by_width = min(_CANDIDATES, _GROUP_CANDIDATES // shape.most_leaves) // shape.width
    return max(min(shape.batch, _GROUP_ROWS // shape.rows, by_width), 1)


def groups(shape: TreeShape, iteration: int) -> list[TreeGroup]:
    by_owners: dict[tuple[int, ...], list[int]] = {}
    for tree in range(shape.batch):
        by_owners.setdefault(_owners(shape, iteration, tree), []).append(tree)
    step = group_size(shape)
    return [
        TreeGroup(trees[first : first + step], owners)
        for owners, trees in by_owners.items()
        for first in range(0, len(trees), step)
    ]


def _owners(shape: TreeShape, iteration: int, tree: int) -> tuple[int, ...]:
    parameters, holder = shape.parameters, shape.parties.index(shape.label_holder)
    owners = tuple(index for index, width in enumerate(shape.widths) if width)
    if (
        parameters.label_holder_first and holder in owners and iteration == 0
    ):  # these trees fit the labels themselves
        return (holder,)
    if not parameters.mixed_trees:
        return owners
    # The turns do not depend on n_estimators, so that a continued model keeps to them.
    first = parameters.first_tree_with_label_holder_feature is not False and holder in owners
    copies = parameters.num_parallel_tree
    turn = iteration * copies + tree % copies + (owners.index(holder) if first else 0)
    return (owners[turn % len(owners)],)
