"""Sums of one party's encrypted values over the rows that answer yes to another party's questions.

The key holder has two int64 vectors. Each other party, an owner, has questions about the same rows.

    KeyHolder                            Owner
    send_rows(g, h, bounds)       →      receive_rows(rows, bounds)     sums over all of these rows
                                         sum_sets(...), subtract(...)   no messages
    receive_sums(owner, sets)     ←      send_sums(sums)                shuffled, packed, re-randomised

Valid for `bounds` = (a, b), both at most 62, if every subset's sums have |Σg| < 2^a and |Σh| < 2^b.

Opens to the key holder each set's sums for all of an owner's questions, in an order that is fresh for each
set and known to the owner alone. Padding questions sum to zero, like any question that no row answers with
yes. An owner learns only the number of rows.

Costs one ciphertext a row to each owner, and one back for every capacity // (a + b + 2) questions of a set.
Each call that sends is one round.
"""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from mpc.errors import PeerError
from mpc.party import Party
from mpc.prg import Prg
from protocols.ciphers import OutOfRange, PrivateKey, PublicKey
from protocols.residues import Modulus
from protocols.selectors import Selectors

BLOCK_ROWS = 4096
_QUEUED_BYTES = 1 << 24  # how far encryption may run ahead of a slow link
_ROWS_PER_CELL = 8  # features are summed jointly while their cells hold this many rows on average

Bounds = tuple[int, int]


class KeyHolder:
    """Makes a key for about `uses` encrypted rows, and sends it to the owners that `padded` names.

    `padded` gives each owner's public question count.
    """

    def __init__(self, party: Party, padded: Mapping[str, int], scheme: str, bits: int, uses: int) -> None:
        self._links, self._padded = party.links, dict(padded)
        self._key = PrivateKey(scheme, bits, uses)
        self._widths: list[int] = []
        public = self._key.public
        for owner in padded:
            self._links.send(owner, b"".join(x.to_bytes(bits // 4, "little") for x in (public.n, public.h)))

    def send_rows(self, g: np.ndarray, h: np.ndarray, bounds: Bounds, to: Sequence[str] | None = None) -> None:
        """Encrypt these rows for every owner, or those in `to`."""
        values = np.stack([g, h])
        if any(_largest_sum(vector) >> bound for vector, bound in zip(values, bounds, strict=True)):
            raise OutOfRange("the values to encrypt can sum past their bound")
        self._widths = _widths(bounds)
        for first in range(0, len(g), BLOCK_ROWS):
            block = self._key.encrypt(values[:, first : first + BLOCK_ROWS], self._widths)
            payload = self._key.public.modulus.to_bytes(block)
            for owner in self._padded if to is None else to:
                self._links.send(owner, payload)
            self._links.flush(keep=_QUEUED_BYTES)
        self._links.flush()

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


class Owner:
    """Receives the holder's key. Encrypted sums are arrays with one set on each index of the first axis.

    It keeps `layers` values for each row. A question that is flagged in `opposite` sums the rows that answer no.
    """

    def __init__(
        self,
        party: Party,
        holder: str,
        scheme: str,
        bits: int,
        questions: Selectors,
        layers: int = 1,
        opposite: np.ndarray | None = None,
    ) -> None:
        self._links, self._holder, self._questions = party.links, holder, questions
        n, h = (int.from_bytes(x, "little") for x in party.links.receive(holder, bits // 2).reshape(2, -1))
        if n.bit_length() != bits or n % 2 == 0 or h < 2:
            raise PeerError(holder, f"sent no valid key of {bits} bits")
        self._key = PublicKey(scheme, n, h)
        self._modulus = self._key.modulus
        self._histograms = _Histograms(self._modulus, questions)
        self._opposite = np.flatnonzero([] if opposite is None else opposite)
        # Indexed by layer * rows + row. The pages of rows that are never sampled are never touched.
        self._ciphertexts = np.empty((layers * questions.rows, self._modulus.limbs), np.uint32)
        self._received = np.zeros((layers, questions.rows), bool)
        self._width = 0

    def receive_rows(self, rows: np.ndarray, bounds: Bounds, layer: int = 0) -> np.ndarray:
        """Replace a layer by the holder's values for these distinct rows. Returns their sums, as one set."""
        self._width = sum(_widths(bounds))
        self._received[layer] = False
        self._received[layer, rows] = True
        total = self._histograms.empty(1)
        for first in range(0, len(rows), BLOCK_ROWS):
            block = rows[first : first + BLOCK_ROWS] + layer * self._questions.rows
            data = self._links.receive(self._holder, len(block) * self._modulus.size)
            self._ciphertexts[block] = self._modulus.from_bytes(data)
            total = self._modulus.multiply(total, self._histograms.of(self._ciphertexts, [block]))
        return self._answer(total)

    def sum_sets(self, sets: Sequence[np.ndarray], layers: Sequence[int]) -> np.ndarray:
        """The sums over each of one or more arrays of rows, in its layer. Rows that were not sent count as 0."""
        places = [
            rows[self._received[layer][rows]] + layer * self._questions.rows
            for rows, layer in zip(sets, layers, strict=True)
        ]
        return self._answer(self._histograms.of(self._ciphertexts, places))

    def subtract(self, whole: np.ndarray, part: np.ndarray) -> np.ndarray:
        """The sums over the rest of each set, for four products a question."""
        try:
            return self._modulus.multiply(whole, self._modulus.invert(part))
        except ZeroDivisionError:
            raise PeerError(self._holder, "sent a value that is no ciphertext") from None

    def send_sums(self, sums: np.ndarray, allowed: np.ndarray | None = None) -> np.ndarray:
        """Send the sums, and return `order`: the holder's [s, k] belongs to question order[s, k].

        Indices from len(feature) up are padding. A sum that is not `allowed` (sets, questions) goes as padding.
        """
        (sets, real, limbs), padded = sums.shape, self._questions.width
        order = np.lexsort(Prg().words(2, sets, padded))  # 128-bit keys do not tie
        slots = self._key.capacity // self._width
        table = np.concatenate([sums.reshape(-1, limbs), self._modulus.one])
        places = np.full((sets, padded), -1)
        places[:, :real] = np.where(
            True if allowed is None else allowed, np.arange(sets * real).reshape(sets, real), -1
        )
        picks = np.take_along_axis(places, order, 1).ravel()
        picks = np.pad(picks, (0, -len(picks) % slots), constant_values=-1)
        for first, last in _batches(len(picks), slots):
            packed = self._key.pack(table[picks[first:last].reshape(-1, slots)], self._width)
            self._links.send(self._holder, self._modulus.to_bytes(self._key.rerandomise(packed)))
        self._links.flush()
        return order

    def _answer(self, histograms: np.ndarray) -> np.ndarray:
        below = self._histograms.running_totals(histograms)
        sums = self.subtract(below[:, self._histograms.stops], below[:, self._histograms.starts])
        if len(self._opposite):
            begin, end = self._histograms.span(self._questions.feature[0])
            sums[:, self._opposite] = self.subtract(
                self.subtract(below[:, [end]], below[:, [begin]]), sums[:, self._opposite]
            )
        return sums


class _Histograms:
    """Encrypted sums by bucket, as (sets, buckets, limbs), with all features' buckets on one axis."""

    def __init__(self, modulus: Modulus, questions: Selectors) -> None:
        self._modulus, self._buckets = modulus, questions.buckets
        sizes = questions.buckets.max(axis=1, initial=0).astype(np.int64) + 1
        self._sizes, self._offsets, self._count = sizes, np.cumsum(sizes) - sizes, int(sizes.sum())
        self._features = sorted(set(questions.feature.tolist()), key=sizes.__getitem__)
        offset, size = self._offsets[questions.feature], sizes[questions.feature]
        self.starts = offset + np.minimum(questions.start, size)
        self.stops = np.maximum(offset + np.minimum(questions.stop, size), self.starts)

    def span(self, feature: int) -> tuple[int, int]:
        return self._offsets[feature], self._offsets[feature] + self._sizes[feature]

    def empty(self, sets: int) -> np.ndarray:
        return np.tile(self._modulus.one, (sets, self._count, 1))

    def of(self, ciphertexts: np.ndarray, sets: Sequence[np.ndarray]) -> np.ndarray:
        """Costs a product a row for each group of features, and one a cell for each feature."""
        sources = np.concatenate(sets).astype(np.int64)
        rows = sources % self._buckets.shape[1]
        membership = np.repeat(np.arange(len(sets)), [len(members) for members in sets])
        histograms = self.empty(len(sets))
        for group in self._groups(len(rows) // (len(sets) * _ROWS_PER_CELL)):
            shape = (len(sets), *self._sizes[group])
            keys = np.ravel_multi_index((membership, *(self._buckets[f, rows] for f in group)), shape)
            cells, sums = self._modulus.products(ciphertexts, sources, keys)
            cell_set, *cell_buckets = np.unravel_index(cells, shape)
            keys = cell_set * self._count + self._offsets[group, None] + cell_buckets
            places, sums = self._modulus.products(sums, np.tile(np.arange(len(cells)), len(group)), keys.ravel())
            histograms.reshape(-1, self._modulus.limbs)[places] = sums
        return histograms

    def running_totals(self, histograms: np.ndarray) -> np.ndarray:
        """[s, k] is the sum of set s's buckets before k, for k up to their count. Two products a bucket."""
        totals = np.concatenate([np.tile(self._modulus.one, (len(histograms), 1, 1)), histograms], axis=1)
        strides = [1 << level for level in range(self._count.bit_length())]
        # Brent and Kung's scan: total ever longer runs, then fill in the places between their ends.
        for first, stride in [(2 * s - 1, s) for s in strides] + [(3 * s - 1, s) for s in reversed(strides)]:
            ends = np.arange(first, self._count + 1, 2 * stride)
            totals[:, ends] = self._modulus.multiply(totals[:, ends], totals[:, ends - stride])
        return totals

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


def _widths(bounds: Bounds) -> list[int]:
    return [bound + 1 for bound in bounds]


def _batches(count: int, slots: int) -> Iterator[tuple[int, int]]:
    """Ranges of sums that fill 16 ciphertexts, so that one side decrypts while the other packs."""
    return ((first, min(first + 16 * slots, count)) for first in range(0, count, 16 * slots))


def _largest_sum(values: np.ndarray) -> int:
    """The largest magnitude of any subset's sum, exactly. Halves of 32 bits cannot overflow."""
    sides = np.maximum(values, 0), np.minimum(values, 0)
    return max(abs((int((side >> 32).sum()) << 32) + int((side & 0xFFFFFFFF).sum())) for side in sides)
