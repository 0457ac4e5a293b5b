"""Path-dependent TreeSHAP (Lundberg et al., 2020) on shared trees, exact but for rounding. Nothing is opened.

Each leaf is a game among the d nodes of its path. With o_j = 1 if the row agrees with node j, and z_j the part of
that node's cover which goes the leaf's way, a set B of them is worth

    f(B) = Π_{j in B} o_j · m_B,   where   m_B = value · Π_{j not in B} z_j

The table m does not depend on the row (as in Yang, 2021). Nodes that ask about one column are one player: the
last of them takes the products of their o and z, and the others get o = z = 1. Such idle players change nobody's
Shapley value, so every game has d players, and those values are a public linear map of f. A node's value, summed
over its leaves, then goes to its column's group.

A tree costs 4^d fixed-point products once, and 4^d ANDs and bit injections for each row.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from mpc.bilinear import MATMUL, bilinear
from mpc.errors import InputError
from mpc.party import Party
from mpc.rings import BITS, Z64, ring
from mpc.shares import Bits, Shared, concatenate, stack
from protocols.choices import inject, inject_sums
from protocols.compare import equal, every
from protocols.convert import from_bits
from protocols.division import floor_divide
from protocols.matrices.private_matrix import FixedBits
from protocols.matrices.selectors import Selectors
from protocols.products import multiply
from protocols.truncation import extend, rescale
from xgb import limits
from xgb.data.columns import Columns
from xgb.learning.learner import Groups, Model
from xgb.text import counted
from xgb.trees.complete import CompleteTrees
from xgb.trees.shape import TreeShape

_DEEPEST = 10
_MOST_ENTRIES = 1 << 27  # in all tables
_Z_BITS = 24  # fraction bits of z, as in XGBoost's float32
_WHOLE = 1 << _Z_BITS
_GUARD_BITS = 6  # so that the roundings of thousands of leaves stay within the last place
_ID_BITS = 16  # of a column among all parties', counted from 1
_BLOCK = 1 << 20  # table entries x rows at a time
_NODE_ROWS = 1 << 22  # nodes x rows at a time


@dataclass(frozen=True, eq=False, repr=False)
class _Tables:
    """`games` are m (2^depth, leaves, trees), and `members` (groups, nodes, trees) mark each node's group.

    `repeats` (depth, nodes, trees) say whether a node's ancestor at each level asks about the same column.
    """

    splits: Bits
    members: Bits
    repeats: Bits
    games: Shared


def _weights(depth: int) -> tuple[np.ndarray, int]:
    """Shapley's weights (players, sets) as integers, and their denominator. Bit j of a set is player j."""
    whole, sets = math.lcm(*range(1, depth + 1)), np.arange(2**depth)
    by_size = np.array([whole // (depth * math.comb(depth - 1, size)) for size in range(depth)])
    inside = sets >> np.arange(depth)[:, None] & 1
    return by_size[inside.sum(0) - inside] * (2 * inside - 1), whole


def _level[S: (Bits, Shared)](x: S, level: int, trees: slice = slice(None)) -> S:
    """Of (..., nodes, trees), one level's nodes in some trees, along one axis with the tree varying fastest."""
    some = x[..., 2**level - 1 : 2 ** (level + 1) - 1, :]
    return some.rearranged(lambda data: data[..., trees].reshape(*data.shape[:-2], -1))


def _sides[S: (Bits, Shared)](yes: S, no: S) -> S:
    """The next level."""
    return concatenate([yes, no], -1)


def _stretches(count: int, most: int) -> list[slice]:
    return [slice(first, min(first + max(most, 1), count)) for first in range(0, count, max(most, 1))]


class TreeShap:
    """An `Explainer`. It makes its tables when it is first called."""

    def __init__(
        self, party: Party, model: Model[TreeShape], groups: Groups, depth: int, trees: Callable[[], CompleteTrees]
    ) -> None:
        shape, count = model.shape, len(model.iterations) * model.shape.batch
        self._party, self._model, self._groups, self._depth, self._trees = party, model, groups, depth, trees
        if depth > _DEEPEST or count * 4**depth > _MOST_ENTRIES:
            fits = min(((_MOST_ENTRIES // count).bit_length() - 1) // 2, _DEEPEST)
            raise InputError(
                f"a model of depth {depth} is too deep to explain, as each tree takes a table of 4^depth entries: "
                f"with {counted(count, 'tree')}, max_depth can be {fits} at most"
            )
        if len(party.names) > 2 and not party.has_dealer:
            raise InputError("among three or four parties, only a model of mode ss can be explained")
        self._tables: _Tables | None = None
        self._weights, self._whole = _weights(depth)
        self._guard = self._whole.bit_length() + _GUARD_BITS  # the fraction bits of m, beyond a margin's
        # A leaf's Shapley values are means of differences of two predictions, so a group's is within two margins.
        self._ring = ring(shape.objective.margin_ring.bits + 1 + self._guard)
        # |m| <= 2^(leaf_bits + _GUARD_BITS + 1), and z <= 2^_Z_BITS
        self._products = ring(shape.leaf_bits + _GUARD_BITS + _Z_BITS + 4)
        self._outputs = np.arange(count) % shape.batch // shape.parameters.num_parallel_tree
        tables = 2 * count * 4**depth * self._ring.zeros(()).nbytes
        members = groups.count * (shape.width + 40 * count * 2**depth)  # as flags, and as numbers in a product
        limits.check_memory({"max_depth": tables, "the number of columns and groups to explain": members})

    def __call__(self, columns: Columns) -> Shared:
        party, selectors = self._party, self._model.questions.selectors(columns)
        tables = self._tables = self._tables or self._make_tables()
        most = min(_NODE_ROWS // math.prod(tables.splits.shape[:2]), _BLOCK // 4**self._depth)
        blocks = []
        for rows in _stretches(columns.rows, most):
            with party.supply.routine((self, rows.stop - rows.start)):
                blocks.append(self._explain(tables, selectors.take(range(columns.rows)[rows])))
            party.report(("step", "explaining", rows.stop, columns.rows))
        return concatenate(blocks, 2)

    def _make_tables(self) -> _Tables:
        party, trees = self._party, self._trees()
        ids, members = self._columns_of(trees.splits)
        repeats, parts = party.together(lambda: self._repeats(ids), lambda: self._yes_parts(trees.covers))
        values = extend(party, trees.values, self._products)
        some = _stretches(len(self._outputs), _BLOCK // 4**self._depth // 2)
        games = concatenate([self._games(values[:, each], parts, repeats, each) for each in some], 2)
        return _Tables(trees.splits, members, repeats, games)

    def _columns_of(self, splits: Bits) -> tuple[Bits, Bits]:
        """Each node's column in binary, and its group one-hot: (bits, nodes, trees). All 0 if it has none."""
        party, questions, groups = self._party, self._model.questions, self._groups
        ids = party.index * limits.MAX_COLUMNS + questions.feature + 1
        table = np.zeros((questions.width, _ID_BITS + groups.count), bool)
        table[: len(ids), :_ID_BITS] = ids[:, None] >> np.arange(_ID_BITS) & 1
        table[np.arange(len(ids)), _ID_BITS + groups.own[questions.feature]] = True
        picked = self._picked(splits, BITS.encode(table), table.shape[1])
        return picked[:_ID_BITS], picked[_ID_BITS:]

    def _picked(self, splits: Bits, table: np.ndarray, count: int) -> Bits:
        """Of the parties' private packed tables (questions, count), each node's row: (count, nodes, trees)."""
        picks = splits.reshape(-1, splits.count)
        found = FixedBits(self._party, self._model.shape.widths, table, count, len(picks)).combine(picks)
        return found.rearranged(lambda flags: flags.T.reshape(count, *splits.shape[:2]))

    def _repeats(self, ids: Bits) -> Bits:
        """At a node's own level and below it, the result means nothing."""
        places, sizes = np.concatenate([np.arange(2**k) for k in range(self._depth)]), 2 ** np.arange(self._depth)
        ancestors = (sizes - 1)[:, None] + places % sizes[:, None]
        return every(self._party, ~(ids[:, ancestors] ^ ids[:, None]))

    def _yes_parts(self, covers: Shared) -> Shared:
        """z of each node's yes side (nodes, trees). It is 0 at a node that no training row reached."""
        party, levels = self._party, [covers]
        while half := len(levels[0]) // 2:
            levels.insert(0, levels[0][:half] + levels[0][half:])
        yes = concatenate([each[: len(each) // 2] for each in levels[1:]]).reshape(-1)
        whole = concatenate(levels[:-1]).reshape(-1)
        whole += from_bits(party, equal(party, whole, 0)[None], whole.ring)
        parts = floor_divide(party, yes, _Z_BITS, whole, whole.ring.bits - 2, _Z_BITS + 1, self._products)
        return parts.reshape(-1, covers.shape[1])

    def _games(self, values: Shared, parts: Shared, repeats: Bits, trees: slice) -> Shared:
        """m over the weights' denominator, for some trees."""
        party = self._party

        def times(z: Shared, x: Shared) -> Shared:
            return rescale(party, multiply(party, z, x, _Z_BITS + 2), _Z_BITS)

        yes = _level(parts, 0, trees)
        z = _sides(yes, _WHOLE - yes)[None]  # (players so far, nodes x trees)
        for level in range(1, self._depth):
            moved = inject(party, _level(repeats[:level], level, trees), z - _WHOLE)  # all but one are 0
            z, earlier = z - moved, moved.sum(0) + _WHOLE
            yes = times(_level(parts, level, trees), earlier)
            z = concatenate([_sides(z, z), _sides(yes, earlier - yes)[None]])
        games = rescale(party, values.reshape(1, -1) * round(_WHOLE * 2**self._guard / self._whole), _Z_BITS)
        for player in z:
            games = concatenate([times(player[None], games), games])
        return extend(party, games, self._ring).reshape(len(games), *values.shape)

    def _explain(self, tables: _Tables, selectors: Selectors) -> Shared:
        party, rows = self._party, selectors.rows
        answers = self._picked(tables.splits, selectors.planes, rows)
        some = _stretches(len(self._outputs), _BLOCK // (4**self._depth * rows))
        values = concatenate([self._node_values(tables, answers, trees) for trees in some], 1)

        def by_group(trees: np.ndarray) -> Shared:
            members = tables.members.rearranged(lambda flags: flags[..., trees].reshape(len(flags), -1))
            bias = tables.games[0][:, trees].reshape(-1, 1).sum(0) * np.full((1, rows), self._whole)  # f(∅)
            return concatenate([inject_sums(party, members, values[:, trees].reshape(-1, rows)), bias])

        outputs = (np.flatnonzero(self._outputs == k) for k in range(self._model.shape.outputs))
        sums = party.together(*(partial(by_group, trees) for trees in outputs))
        return rescale(party, stack(sums), self._guard, Z64)

    def _node_values(self, tables: _Tables, answers: Bits, trees: slice) -> Shared:
        """Each node's Shapley values, summed over its leaves: (nodes, trees, rows)."""
        party, games, rows = self._party, tables.games[:, :, trees], len(answers)
        yes = _level(answers, 0, trees)
        misses = _sides(~yes, yes)[None]  # 1 - o (players so far, rows, nodes x trees)
        for level in range(1, self._depth):
            moved = multiply(party, _level(tables.repeats[:level, None], level, trees), misses)
            misses, earlier = misses ^ moved, ~moved.sum(0)
            yes = multiply(party, _level(answers, level, trees), earlier)
            misses = concatenate([_sides(misses, misses), ~_sides(yes, earlier ^ yes)[None]])
        agreed = ~misses[:1]  # Π o, for all sets but the empty one
        for missed in misses[1:]:
            agreed = concatenate([agreed, ~missed[None], multiply(party, ~missed[None], agreed)])
        table = games.reshape(len(games), 1, -1)
        worths = inject(party, agreed, table[1:]).reshape(len(agreed), -1)
        mapped = bilinear(MATMUL, self._ring, self._ring.encode(self._weights[:, 1:]), worths.data)
        players = worths.like(mapped).reshape(self._depth, rows, -1) + table[0] * self._weights[:, :1, None]
        levels = [each.reshape(rows, -1, 2**level, games.shape[2]).sum(1) for level, each in enumerate(players)]
        return concatenate(levels, 1).rearranged(lambda data: np.moveaxis(data, 0, 2))
