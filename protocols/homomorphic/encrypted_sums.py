"""Sums of one party's encrypted values over the rows that answer yes to another party's questions.

The key holder has two int64 vectors. Each other party, an owner, has questions about the same rows.

    KeyHolder                     →    Owner                          a fresh key
    send_rows(g, h)               →    Rows.receive(rows)             for each shard of rows, on any links
                                       Rows.histograms(sets)          no message
                                       Owner.sums(...), subtract(...) no message; adds up the shards
    receive_sums(owner, sets)     ←    Owner.send_sums(sums)          shuffled, packed, re-randomised

Valid for `bounds` = (a, b), both at most 62, if every subset's sums have |Σg| < 2^a and |Σh| < 2^b.

Opens to the key holder each set's sums for all of an owner's questions, in an order that is fresh for each
set and known to the owner alone. Padding questions sum to zero, like any question that no row answers with
yes. An owner learns only the number of rows. No sum over a single shard is opened.

Costs one ciphertext a row to each owner, and one back for every capacity // (a + b + 2) questions of a set.
Each call that sends is one round.
"""

from collections.abc import Iterator, Mapping, Sequence
from functools import reduce
from typing import Protocol

import numpy as np

from mpc.errors import PeerError
from mpc.party import Party
from mpc.prg import Prg
from protocols.homomorphic.ciphers import OutOfRange, PrivateKey, PublicKey

BLOCK_ROWS = 4096
_QUEUED_BYTES = 1 << 24  # how far encryption may run ahead of a slow link
_ROWS_PER_CELL = 8  # features are summed jointly while their cells hold this many rows on average

Bounds = tuple[int, int]


class Ranges(Protocol):
    """Question j is start[j] <= bucket < stop[j], within feature[j]'s buckets. `width` is the padded count."""

    bucket_counts: np.ndarray
    feature: np.ndarray
    start: np.ndarray
    stop: np.ndarray
    width: int


def send_key(party: Party, peer: str, key: PublicKey) -> None:
    party.links.send(peer, b"".join(x.to_bytes(key.bits // 4, "little") for x in (key.n, key.h)))


def receive_key(party: Party, holder: str, scheme: str, bits: int) -> PublicKey:
    n, h = (int.from_bytes(x, "little") for x in party.links.receive(holder, bits // 2).reshape(2, -1))
    if n.bit_length() != bits or n % 2 == 0 or h < 2:
        raise PeerError(holder, f"sent no valid key of {bits} bits")
    return PublicKey(scheme, n, h)


def send_rows(party: Party, key: PrivateKey, values: np.ndarray, bounds: Bounds, to: Sequence[str]) -> None:
    """Encrypt (g, h) of one shard's rows, once for all these owners. Call `KeyHolder.check` on all rows first."""
    for first in range(0, values.shape[1], BLOCK_ROWS):
        block = key.encrypt(values[:, first : first + BLOCK_ROWS], _widths(bounds))
        payload = key.public.modulus.to_bytes(block)
        for owner in to:
            party.links.send(owner, payload)
        party.links.flush(keep=_QUEUED_BYTES)
    party.links.flush()


class KeyHolder:
    """Sends the public part of a key to the owners that `padded` names, with each one's padded question count."""

    def __init__(self, party: Party, key: PrivateKey, padded: Mapping[str, int], bounds: Bounds) -> None:
        self._links, self._key, self._padded = party.links, key, dict(padded)
        self._bounds, self._widths = bounds, _widths(bounds)
        for owner in padded:
            send_key(party, owner, key.public)

    def check(self, values: np.ndarray) -> None:
        """Refuse (g, h) if some of the rows sum past the bounds."""
        if any(_largest_sum(vector) >> bound for vector, bound in zip(values, self._bounds, strict=True)):
            raise OutOfRange("the values to encrypt can sum past their bound")

    def receive_sums(self, owner: str, sets: int) -> tuple[np.ndarray, np.ndarray]:
        """The sums of g and of h, each int64 (sets, padded), in the owner's shuffled order."""
        public, count = self._key.public, sets * self._padded[owner]
        slots = public.capacity // sum(self._widths)
        parts = [np.empty((0, 2), np.int64)]
        for first, last in _batches(count, slots):
            data = self._links.receive(owner, -(-(last - first) // slots) * public.modulus.size)
            try:
                digits = self._key.decrypt(public.modulus.from_bytes(data), self._widths * slots)
            except OutOfRange:
                raise PeerError(owner, "sent sums that are past their bound") from None
            parts.append(digits.T.reshape(-1, 2))
        g, h = np.concatenate(parts)[:count].T.reshape(2, sets, self._padded[owner]).copy()
        return g, h


class Rows:
    """One shard's ciphertexts at an owner, `layers` for each row. `buckets` are (features, rows).

    Histograms are encrypted sums by bucket, as (sets, buckets, limbs), with all features' buckets on one axis.
    """

    def __init__(
        self, party: Party, holder: str, key: PublicKey, questions: Ranges, buckets: np.ndarray, layers: int
    ) -> None:
        self._links, self._holder, self._modulus, self._buckets = party.links, holder, key.modulus, buckets
        self._sizes, self._offsets, self._rows = questions.bucket_counts, _offsets(questions), buckets.shape[1]
        self._features = sorted(set(questions.feature.tolist()), key=self._sizes.__getitem__)
        # Indexed by layer * rows + row. The pages of rows that are never sampled are never touched.
        self._ciphertexts = np.empty((layers * self._rows, self._modulus.limbs), np.uint32)
        self._received = np.zeros((layers, self._rows), bool)

    def receive(self, rows: np.ndarray, layer: int) -> np.ndarray:
        """Replace a layer by the holder's values for these distinct rows. Returns their histogram, as one set."""
        self._received[layer] = False
        self._received[layer, rows] = True
        total = self._empty(1)
        for first in range(0, len(rows), BLOCK_ROWS):
            block = rows[first : first + BLOCK_ROWS] + layer * self._rows
            data = self._links.receive(self._holder, len(block) * self._modulus.size)
            self._ciphertexts[block] = self._modulus.from_bytes(data)
            total = self._modulus.multiply(total, self._sum([block]))
        return total

    def histograms(self, sets: Sequence[np.ndarray], layers: Sequence[int]) -> np.ndarray:
        """Of each of one or more arrays of rows, in its layer. Rows that were not sent count as 0."""
        pairs = zip(sets, layers, strict=True)
        return self._sum([rows[self._received[layer][rows]] + layer * self._rows for rows, layer in pairs])

    def _empty(self, sets: int) -> np.ndarray:
        return np.tile(self._modulus.one, (sets, self._offsets[-1], 1))

    def _sum(self, sets: Sequence[np.ndarray]) -> np.ndarray:
        """Costs a product a row for each group of features, and one a cell for each feature."""
        sources = np.concatenate(sets).astype(np.int64)
        rows = sources % self._rows
        membership = np.repeat(np.arange(len(sets)), [len(members) for members in sets])
        histograms = self._empty(len(sets))
        for group in self._groups(len(rows) // (len(sets) * _ROWS_PER_CELL)):
            shape = (len(sets), *self._sizes[group])
            keys = np.ravel_multi_index((membership, *(self._buckets[f, rows] for f in group)), shape)
            cells, sums = self._modulus.products(self._ciphertexts, sources, keys)
            cell_set, *cell_buckets = np.unravel_index(cells, shape)
            keys = cell_set * self._offsets[-1] + self._offsets[group, None] + cell_buckets
            places, sums = self._modulus.products(sums, np.tile(np.arange(len(cells)), len(group)), keys.ravel())
            histograms.reshape(-1, self._modulus.limbs)[places] = sums
        return histograms

    def _groups(self, most_cells: int) -> list[list[int]]:
        groups: list[list[int]] = []
        cells = most_cells + 1
        for feature in self._features:
            size = max(2, int(self._sizes[feature]))
            if cells * size > most_cells:
                groups.append([])
                cells = 1
            groups[-1].append(feature)
            cells *= size
        return groups


class Owner:
    """Encrypted sums are (sets, questions, limbs). Questions flagged in `opposite` sum the no side."""

    def __init__(
        self, party: Party, holder: str, key: PublicKey, questions: Ranges, bounds: Bounds, opposite: np.ndarray
    ) -> None:
        self._links, self._holder, self._key, self._modulus = party.links, holder, key, key.modulus
        self._questions, self._width, self._opposite = questions, sum(_widths(bounds)), np.flatnonzero(opposite)
        self._offsets = _offsets(questions)

    def sums(self, shards: Sequence[np.ndarray]) -> np.ndarray:
        """Each question's sums over whole sets, from all shards' histograms of them."""
        questions = self._questions
        below = self._running_totals(reduce(self._modulus.multiply, shards))
        first = self._offsets[questions.feature]
        sums = self.subtract(below[:, first + questions.stop], below[:, first + questions.start])
        if len(self._opposite):
            begin, end = self._offsets[questions.feature[0] :][:2]
            whole = self.subtract(below[:, [end]], below[:, [begin]])
            sums[:, self._opposite] = self.subtract(whole, sums[:, self._opposite])
        return sums

    def subtract(self, whole: np.ndarray, part: np.ndarray) -> np.ndarray:
        """The sums over the rest of each set, for four products a question."""
        try:
            return self._modulus.multiply(whole, self._modulus.invert(part))
        except ZeroDivisionError:
            raise PeerError(self._holder, "sent a value that is no ciphertext") from None

    def send_sums(self, sums: np.ndarray, allowed: np.ndarray) -> np.ndarray:
        """Send the sums, and return `order`: the holder's [s, k] belongs to question order[s, k].

        Indices from len(feature) up are padding. A sum that is not `allowed` (sets, questions) goes as padding.
        """
        (sets, real, limbs), padded = sums.shape, self._questions.width
        order = np.lexsort(Prg().words(2, sets, padded))  # 128-bit keys do not tie
        slots = self._key.capacity // self._width
        table = np.concatenate([sums.reshape(-1, limbs), self._modulus.one])
        places = np.full((sets, padded), -1)
        places[:, :real] = np.where(allowed, np.arange(sets * real).reshape(sets, real), -1)
        picks = np.take_along_axis(places, order, 1).ravel()
        picks = np.pad(picks, (0, -len(picks) % slots), constant_values=-1)
        for first, last in _batches(len(picks), slots):
            packed = self._key.pack(table[picks[first:last].reshape(-1, slots)], self._width)
            self._links.send(self._holder, self._modulus.to_bytes(self._key.rerandomise(packed)))
        self._links.flush()
        return order

    def _running_totals(self, histograms: np.ndarray) -> np.ndarray:
        """[s, k] is the sum of set s's buckets before k, for k up to their count. Two products a bucket."""
        sets, count, _ = histograms.shape
        totals = np.concatenate([np.tile(self._modulus.one, (sets, 1, 1)), histograms], axis=1)
        strides = [1 << level for level in range(count.bit_length())]
        # Brent and Kung's scan: total ever longer runs, then fill in the places between their ends.
        for first, stride in [(2 * s - 1, s) for s in strides] + [(3 * s - 1, s) for s in reversed(strides)]:
            ends = np.arange(first, count + 1, 2 * stride)
            totals[:, ends] = self._modulus.multiply(totals[:, ends], totals[:, ends - stride])
        return totals


def _offsets(questions: Ranges) -> np.ndarray:
    """Where each feature's buckets begin in a histogram, and where that ends."""
    return np.cumsum([0, *questions.bucket_counts])


def _widths(bounds: Bounds) -> list[int]:
    return [bound + 1 for bound in bounds]


def _batches(count: int, slots: int) -> Iterator[tuple[int, int]]:
    """Up to 8 ranges of sums, so that one side decrypts while the other packs. Each fills pairs of vectors."""
    step = 16 * slots * -(-count // (8 * 16 * slots)) or 1
    return ((first, min(first + step, count)) for first in range(0, count, step))


def _largest_sum(values: np.ndarray) -> int:
    """The largest magnitude of any subset's sum, exactly. Halves of 32 bits cannot overflow."""
    sides = np.maximum(values, 0), np.minimum(values, 0)
    return max(abs((int((side >> 32).sum()) << 32) + int((side & 0xFFFFFFFF).sum())) for side in sides)
