"""Growing trees as the label holder, from features that are in the clear here or stay with their owners."""

import heapq
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import partial

import numpy as np

from mpc.party import Party
from mpc.shares import Shared
from xgb.gate import Opening
from xgb.learning.learner import Arrays
from xgb.trees.modes import Holdings
from xgb.trees.sgb.choice import Choice, ClearRule, QuestionSums
from xgb.trees.sgb.features import Answer, ClearFeatures, Features, own_allowed, receive_features
from xgb.trees.sgb.gradients import Margins, Sample
from xgb.trees.sgb.messages import hand_out
from xgb.trees.sgb.nodes import Node, Split, children_of, roots_of
from xgb.trees.sgb.remote import Encryptor, RemoteFeatures
from xgb.trees.sgb.schedule import TreeGroup, chunks, groups
from xgb.trees.sgb.shards import agree_on_shards
from xgb.trees.shape import TreeShape


@dataclass(eq=False, repr=False)
class _Entry:
    """The label holder's notes on a node: its sums (G, H), its weight's interval, and what is stored of it."""

    total: np.ndarray
    interval: np.ndarray
    yes: int = -1
    owner: int = -1
    question: int = -1
    leaf: int = 0
    gain: float = 0.0


class LabelHolder:
    def __init__(
        self, party: Party, opening: Opening, shape: TreeShape, holdings: Holdings, margins: np.ndarray | None
    ) -> None:
        assert holdings.targets is not None
        self._party, self._opening, self._shape, alone = party, opening, shape, Party.alone(party.name)
        self._rule = ClearRule(alone, shape, holdings.targets)
        self._margins = Margins(alone, shape, holdings.targets, margins)
        selectors, allowed = (
            holdings.questions.selectors(holdings.columns),
            partial(own_allowed, shape, party.index, holdings),
        )
        self._features: dict[int, Features] = {
            party.index: ClearFeatures(shape, selectors, holdings.signs, allowed)
        }
        others = [owner for owner, width in enumerate(shape.widths) if width and owner != party.index]
        shards = agree_on_shards(party, shape)
        self._encryptor = Encryptor(party, opening, shape, others, shards) if shards else None
        for owner in others:
            if self._encryptor is None:
                self._features[owner] = receive_features(party, shape, owner)
            else:
                self._features[owner] = RemoteFeatures(party, opening, shape, owner, self._encryptor.key)

    def grow(self, iteration: int, again: bool) -> Arrays:
        party, shape = self._party, self._shape
        with party.links.phase("gradients"):
            gradients = self._margins.gradients()
        entries = [_Entry(np.zeros(2, np.int64), self._rule.root_interval) for _ in range(shape.batch)]
        for group in groups(shape, iteration):
            with party.links.phase("gradients"):
                samples = self._margins.samples(gradients, iteration, group.trees)
                peers = [party.names[owner] for owner in group.owners if owner != party.index]
                if self._encryptor is not None and peers:
                    self._encryptor.send(samples, peers)
            features = [self._features[owner] for owner in group.owners]
            leaves = _Growth(party, shape, self._rule, group, features, samples, entries).run(iteration)
            with party.links.phase("leaves"):
                self._settle(group, leaves, entries)
        kinds = {"yes": np.int32, "owner": np.int32, "question": np.int32, "leaf": np.int64, "gain": np.float64}
        trees = {key: np.array([getattr(entry, key) for entry in entries], kind) for key, kind in kinds.items()}
        with party.links.phase("leaves"):
            return hand_out(
                party, self._opening, trees | {"cover": np.array([entry.total[1] for entry in entries])}
            )

    def state(self) -> Arrays:
        return {"margins": self._margins.values.copy()}

    def margins(self) -> Shared:
        return self._margins.shared()

    def _settle(self, group: TreeGroup, leaves: list[Node], entries: list[_Entry]) -> None:
        """Give the leaves their values, and add those to the margins."""
        for node, value in zip(leaves, self._rule.leaves(*_states(entries, leaves)), strict=True):
            entries[node.index].leaf = value
            output = group.trees[node.tree] // self._shape.parameters.num_parallel_tree
            self._margins.values[output][node.rows] += value


def _states(entries: list[_Entry], nodes: Sequence[Node]) -> tuple[np.ndarray, np.ndarray]:
    """These nodes' sums and intervals."""
    chosen = [entries[node.index] for node in nodes]
    return np.array([entry.total for entry in chosen]), np.array([entry.interval for entry in chosen])


class _Growth:
    """One group of trees, from the roots to the leaves. New nodes are added to `entries`."""

    def __init__(
        self,
        party: Party,
        shape: TreeShape,
        rule: ClearRule,
        group: TreeGroup,
        features: list[Features],
        samples: list[Sample],
        entries: list[_Entry],
    ) -> None:
        self._phase, self._shape, self._rule, self._group = party.links.phase, shape, rule, group
        self._features, self._samples, self._entries = features, samples, entries
        self._leaves: dict[int, Node] = {}
        self._room = [shape.most_leaves - 1 for _ in group.trees]  # splits that each tree may still make
        # For each tree, a heap of the leaves that are worth splitting: the most gain first, then the oldest.
        self._waiting: list[list[tuple[Fraction, int, Choice]]] = [[] for _ in group.trees]

    def run(self, iteration: int) -> list[Node]:
        """Returns the leaves."""
        roots = roots_of(self._group.trees, self._shape.rows)
        for root, sample in zip(roots, self._samples, strict=True):
            self._leaves[root.index], self._entries[root.index].total = root, sample.values.sum(1)
        with self._phase("histograms"):
            self._find_splits([roots], [each.begin(iteration, roots, self._samples) for each in self._features])
        while chosen := self._next():
            with self._phase("routing"):
                splits = [split for split in self._route(chosen) if self._may_split(split.children[0])]
            if splits:
                with self._phase("histograms"):
                    nodes = [children_of(chunk) for chunk in chunks(self._shape, splits)]
                    self._find_splits(nodes, [each.examine(splits) for each in self._features])
        for each in self._features:
            each.end()
        return list(self._leaves.values())

    def _may_split(self, node: Node) -> bool:
        return node.depth != self._shape.parameters.max_depth and self._room[node.tree] > 0

    def _find_splits(self, pieces: list[list[Node]], offers: list[Iterator[QuestionSums]]) -> None:
        for nodes, *offered in zip(pieces, *offers, strict=True):
            with self._phase("splits"):
                choices = self._rule.choose(offered, *_states(self._entries, nodes))
            for node, choice in zip(nodes, choices, strict=True):
                if choice is not None:
                    heapq.heappush(self._waiting[node.tree], (-choice.gain, node.index, choice))

    def _next(self) -> dict[int, Choice]:
        """The splits to make now, by node. Unless the leaves are limited, their order changes nothing."""
        chosen, at_once = {}, 1 if self._shape.parameters.max_leaves else self._shape.most_leaves
        for tree, waiting in enumerate(self._waiting):
            for _ in range(min(len(waiting), self._room[tree], at_once)):
                _, index, choice = heapq.heappop(waiting)
                chosen[index] = choice
                self._room[tree] -= 1
        return dict(sorted(chosen.items()))  # so that the order tells the owners nothing of the gains

    def _ask(self, chosen: dict[int, Choice]) -> dict[int, Answer]:
        pending = []
        for holder, features in enumerate(self._features):
            if indices := [index for index, choice in chosen.items() if choice.holder == holder]:
                replies = features.ask([self._leaves[k] for k in indices], [chosen[k].positions for k in indices])
                pending.append(zip(indices, replies, strict=True))
        return {index: answer for replies in pending for index, answer in replies}

    def _route(self, chosen: dict[int, Choice]) -> list[Split]:
        entries, answers = self._entries, self._ask(chosen)
        parents = [self._leaves.pop(index) for index in chosen]
        splits = [Split.of(node, answers[node.index].rows, len(entries) + 2 * k) for k, node in enumerate(parents)]
        totals, intervals = _states(entries, parents)
        yes = np.array([self._samples[n.tree].values.take(n.rows, 1).sum(1) for n in children_of(splits)[::2]])
        totals = np.stack([yes, totals - yes])
        intervals = self._rule.child_intervals(totals, intervals, np.array([answers[k].sign for k in chosen]))
        for k, (index, choice) in enumerate(chosen.items()):
            entry = entries[index]
            entry.yes, entry.owner = len(entries), self._group.owners[choice.holder]
            entry.question, entry.gain = answers[index].question, float(choice.gain)
            entries += map(_Entry, totals[:, k], intervals[:, k], strict=True)
        self._leaves |= {node.index: node for node in children_of(splits)}
        return splits
