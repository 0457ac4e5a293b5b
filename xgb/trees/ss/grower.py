"""Growing an iteration's trees under sharing, level by level. Nothing is opened."""

from collections.abc import Callable
from functools import partial, reduce

import numpy as np

from mpc.party import Party
from mpc.shares import Bits, Shared, concatenate, stack
from protocols.choices import clamp, select
from protocols.convert import from_bits, to_bits
from xgb import limits
from xgb.gate import Gate
from xgb.learning.learner import Arrays, Model
from xgb.trees.modes import Holdings
from xgb.trees.sampling import allowed_questions
from xgb.trees.shape import TreeShape
from xgb.trees.splits import SplitRule
from xgb.trees.ss.costs import memory
from xgb.trees.ss.shard import Shard
from xgb.trees.ss.sharding import CANDIDATES, Sharding, agree_on_lanes


def _scores(best: Callable[[], Shared], parents: Shared) -> Shared:
    return stack([best(), parents])


class SharedGrower:
    """A level's nodes of all the iteration's trees lie along one axis, with the tree varying fastest."""

    def __init__(self, party: Party, gate: Gate, model: Model[TreeShape], holdings: Holdings) -> None:
        shape, questions, targets = model.shape, holdings.questions, holdings.targets
        self._party, self._shape, self._questions = party, shape, questions
        self._routine = object()  # a later job on the same links needs other correlations
        self._rule = SplitRule(party, shape, targets)
        self._signs = self._share_signs(holdings.signs) if shape.parameters.monotone else None
        processes = party.lanes.plan.sharing_the_machine(len(shape.parties) + party.has_dealer)
        limits.check_memory(memory(shape, party.has_dealer), processes)
        sharding = Sharding.of(shape, agree_on_lanes(party, shape.rows), party.has_dealer)
        parts = ((rows, *holdings.take(rows)) for rows in sharding.shards)
        self._shards = party.lanes.spread(Shard, ((shape, sharding, questions, *each) for each in parts))
        self._shards.call(Shard.add_trees, model.iterations)
        self._shift = holdings.shift

    def grow(self, iteration: int, again: bool) -> Arrays:
        shift, self._shift = self._shift, None
        if sampled := self._shape.parameters.subsample < 1:
            self._shards.call(Shard.sample, iteration)
        if shift is not None:
            return self._grow(iteration, object(), False, shift)
        grow = partial(self._grow, iteration, self._routine, again and not sampled, None)
        if not sampled:  # or else a rehearsal would use up what the sample has prepared
            self._party.rehearse(self._routine, grow)
        return grow()

    def _grow(self, iteration: int, routine: object, again: bool, shift: Shared | None) -> Arrays:
        party, shape, rule, shards = self._party, self._shape, self._rule, self._shards
        splits, scorers, depth = [], [], shape.parameters.max_depth
        with party.supply.routine(routine, again), party.links.phase("splits"):
            allowed, interval = self._allowed(iteration), rule.root_interval(shape.batch)
            if shift is not None:
                shards.call(Shard.move, shift)
            shards.call(Shard.gradients)
            sums = self._histograms()
            for level in range(1, depth + 1):
                picks, more = self._best_splits(sums, interval, allowed)
                splits.append(picks.reshape(-1, shape.batch, shape.width))
                scorers += more
                if level < depth:
                    shards.call(Shard.route, splits[-1])
                    interval = self._children(picks, sums, interval, False)[1]
                    yes = self._histograms()
                    sums = concatenate([yes, sums - yes], 2)  # a no-child's are its parent's less its sibling's
            # What the next tree does not wait for goes in the rounds of the leaves.
            (children, leaves), _, *scores = party.together(
                partial(self._leaves, picks, sums, interval),
                partial(shards.call, Shard.route, splits[-1]),
                *scorers,
            )
            if shift is not None:
                shards.call(Shard.move, -shift)
                leaves = self._shifted(leaves, shift)
            shards.call(Shard.add_leaves, leaves)
        return {
            "splits": concatenate(splits),
            "leaves": leaves,
            "covers": children[1].reshape(-1, shape.batch),
            "scores": concatenate(scores, 2).reshape(2, 2, -1, shape.batch),
            "shift": np.array(rule.gain_shift),
        }

    def state(self) -> None:
        """A resume adds the trees up again, under sharing."""

    def margins(self) -> Shared:
        return concatenate(self._shards.call(Shard.margins), 1)

    def _histograms(self) -> Shared:
        return reduce(Shared.__add__, self._shards.call(Shard.histograms))

    def _best_splits(
        self, sums: Shared, interval: Shared | None, allowed: Bits | None
    ) -> tuple[Bits, list[Callable[[], Shared]]]:
        """Each node's question, one-hot (nodes, width), and protocols for the scores of it and of the node."""
        picks, scorers = [], list[Callable[[], Shared]]()
        step = max(CANDIDATES // self._shape.width, 1)
        for first in range(0, sums.shape[2], step):
            nodes = np.arange(sums.shape[2])[first : first + step]
            here = None if allowed is None else allowed[nodes % self._shape.batch].rearranged(np.transpose)
            found = self._rule.candidates(
                sums[:, :, nodes], None if interval is None else interval[:, nodes], here, self._signs
            )
            winners, best = self._rule.best(found)
            picks.append(winners()[:-1].rearranged(np.transpose))
            scorers.append(partial(_scores, best, found.parents.rearranged(np.copy)))
        return concatenate(picks), scorers

    def _children(
        self, picks: Bits, sums: Shared, interval: Shared | None, leaves: bool
    ) -> tuple[Shared, Shared | None]:
        """The sums of the yes-children and then the no-children, and their intervals.

        Above the leaves, only constraints need the sums.
        """
        party, children, signs = self._party, sums, None
        if leaves or self._signs is not None:
            yes = select(party, picks, sums[:, :-1].rearranged(lambda data: data.swapaxes(1, 2))).sum(2)
            children = concatenate([yes, sums[:, -1] - yes], 1)
        if self._signs is not None:
            signs = select(party, picks, self._signs.reshape(2, 1, -1)).sum(2)
        return children, self._rule.child_intervals(children, interval, signs)

    def _leaves(self, picks: Bits, sums: Shared, interval: Shared | None) -> tuple[Shared, Bits]:
        """The sums of the last level's children, and the bits of their values (trees, bits, leaves)."""
        with self._party.links.phase("leaves"):
            children, interval = self._children(picks, sums, interval, True)
            bits = self._rule.leaves(children, interval)
        by_tree = bits.rearranged(
            lambda flags: flags.reshape(len(flags), -1, self._shape.batch).transpose(2, 0, 1)
        )
        return children, by_tree

    def _shifted(self, leaves: Bits, shift: Shared) -> Bits:
        """The leaves, with `shift` in those of each output's first tree. So no model has a shared base score."""
        party, shape, bits = self._party, self._shape, leaves.shape[1]
        values = from_bits(party, leaves.like(leaves.data.swapaxes(0, 1)))
        first = np.arange(shape.batch) % shape.parameters.num_parallel_tree == 0
        moved = values + (shift[np.arange(shape.batch) // shape.parameters.num_parallel_tree] * first)[:, None]
        planes = to_bits(party, clamp(party, moved, 0, 2**bits - 1, bits + 2), bits)
        return planes.like(np.ascontiguousarray(planes.data.swapaxes(0, 1)))

    def _own_part(self, values: np.ndarray) -> np.ndarray:
        """This party's values along the last axis, among zeros for the other parties' questions."""
        out = np.zeros((len(values), self._shape.width), values.dtype)
        first = sum(self._shape.widths[: self._party.index])
        out[:, first : first + values.shape[1]] = values
        return out

    def _share_signs(self, signs: np.ndarray) -> Shared:
        own = self._own_part(np.stack([signs > 0, signs < 0]))[:, :, None]
        inputs = [self._party.input(owner, own, own.shape, self._rule.ring) for owner in self._party.names]
        return reduce(Shared.__add__, inputs)

    def _allowed(self, iteration: int) -> Bits | None:
        parameters, batch = self._shape.parameters, self._shape.batch
        if parameters.colsample_bytree == 1:
            return None
        trees = range(iteration * batch, (iteration + 1) * batch)
        own = allowed_questions(parameters, trees, self._party.index, self._questions)
        return self._party.input_bits(self._own_part(own))
