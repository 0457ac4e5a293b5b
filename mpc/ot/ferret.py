"""Silent OT: many COTs from few, by Ferret (Yang et al., 2020) with half-tree GGM (Guo et al., 2023), semi-honest.

An iteration has t trees. The sender expands each from a fresh seed, and sends each level's sum of left children
under a base COT. The chooser learns all leaves but one, and holds that one ^ Δ: so the leaves are COTs whose
choices are regular noise. Adding ten of k more base COTs to each leaf, by a public matrix, makes the choices LPN
samples. The last trees' outputs are the next iteration's base.

The time goes to those look-ups. So two instances run in each direction, and all four secrets lie side by side
under one matrix: a look-up uses its whole cache line, and the table is 4 MB. A direction's two also share Δ, and
nothing else. A vector of four trees has two of each instance.
"""

import mmap
from contextlib import suppress

import numpy as np

from mpc.kernels import aes
from mpc.kernels.allocator import aligned
from mpc.kernels.jit import i64, inline, kernel, reads, u64, writes
from mpc.kernels.simd import LANES, blocks, lane_numbers, load, prefetch, splat, store, unzip
from mpc.ot.hashing import sigma
from mpc.prg import Prg, derived_seed, keystream

INSTANCES = LANES // 2
# Regular LPN with TREES · 2^DEPTH samples and noise of weight TREES: the set b9 of emp-ot's docs/lpn-security.md,
# which puts the best known attacks at 144 bits. Larger sets send less, but their secrets overflow the cache.
TREES, DEPTH, SECRET = 2400, 9, 1 << 16
_EACH_WAY = 2  # instances
GROVES = TREES * _EACH_WAY // INSTANCES  # vectors of trees, in each direction
BASE = _EACH_WAY * (SECRET + TREES * DEPTH)  # the COTs that a direction starts from: the secrets', then the trees'
_HUGE_PAGE = 1 << 21
_LOCALITY = 10
_AHEAD = 8 * _LOCALITY  # look-ups between the prefetch of one and its use
_ONE = np.uint64(1)


@inline
def _next_level(schedule: np.ndarray, nodes: np.ndarray, at: int, size: int, scratch: np.ndarray) -> object:
    """Replace `size` words of nodes by their left children H(x), and add x ^ H(x). Returns the left sum."""
    for k in range(0, size, LANES):
        store(scratch, k, sigma(load(nodes, at + k)))
    aes.encrypt(schedule, scratch, 0, nodes, at + size, size)
    total = splat(np.uint64(0))
    for k in range(0, size, LANES):
        left = load(nodes, at + size + k) ^ load(scratch, k)
        store(nodes, at + size + k, left ^ load(nodes, at + k))
        store(nodes, at + k, left)
        total = total ^ left
    return total


@inline
def _set_tree_keys(schedule: np.ndarray, salt: np.ndarray, tree: int) -> None:
    """A key for each instance's tree."""
    numbers = (lane_numbers() >> splat(_ONE)) + splat(np.uint64(INSTANCES * tree))
    aes.set_keys(schedule, blocks(salt[0], salt[1]) ^ (numbers * blocks(1, 0)))


@kernel(reads(u64), i64, reads(u64, 2), reads(u64), writes(u64, 3), writes(u64))
def grow(
    salt: np.ndarray, first: int, seeds: np.ndarray, delta: np.ndarray, sums: np.ndarray, out: np.ndarray
) -> None:
    """The sender's trees from `first` on, and their levels' left `sums`. If `out` holds one tree, it is reused."""
    depth = sums.shape[1]
    size = LANES << depth
    schedule, scratch = np.empty(aes.SCHEDULE_WORDS, np.uint64), np.empty(size // 2, np.uint64)
    for tree in range(len(seeds)):
        at, seed = tree * size % len(out), load(seeds, tree * LANES)
        _set_tree_keys(schedule, salt, first + tree)
        store(out, at, seed)
        store(out, at + LANES, seed ^ blocks(delta[0], delta[1]))
        store(sums, tree * depth * LANES, seed)
        for level in range(1, depth):
            store(sums, (tree * depth + level) * LANES, _next_level(schedule, out, at, LANES << level, scratch))


@kernel(reads(u64), i64, reads(u64, 3), reads(u64, 3), writes(u64), writes(i64, 2))
def regrow(
    salt: np.ndarray, first: int, sums: np.ndarray, base: np.ndarray, out: np.ndarray, holes: np.ndarray
) -> None:
    """The chooser's trees, and the place in `out` of each one's punctured leaf.

    A level's message ^ its base COT is the sum of the side that the COT chose. The node on the path always holds
    the sender's ^ Δ, so the error of that sum mends both its children, and the path goes on to the other side.
    """
    depth = sums.shape[1]
    size = LANES << depth
    schedule, scratch = np.empty(aes.SCHEDULE_WORDS, np.uint64), np.empty(size // 2, np.uint64)
    error = np.empty(LANES, np.uint64)
    for tree in range(len(sums)):
        at = tree * size
        _set_tree_keys(schedule, salt, first + tree)
        for level in range(depth):
            here, width = (tree * depth + level) * LANES, LANES << level
            known = load(sums, here) ^ load(base, here)
            if level == 0:
                store(out, at, splat(np.uint64(0)))
                store(out, at + LANES, splat(np.uint64(0)))
                for instance in range(INSTANCES):
                    holes[tree, instance] = at + 2 * instance
            else:
                known = known ^ _next_level(schedule, out, at, width, scratch)
            store(error, 0, known)
            for instance in range(INSTANCES):
                hole = holes[tree, instance]
                for half in range(2):
                    out[hole + half] ^= error[2 * instance + half]
                    out[hole + width + half] ^= error[2 * instance + half]
                holes[tree, instance] += width * (1 - np.int64(base[tree, level, 2 * instance] & _ONE))


@inline
def _picked(secrets: np.ndarray, picks: np.ndarray, row: int) -> object:
    total = splat(np.uint64(0))
    for k in range(_LOCALITY):
        prefetch(secrets, np.int64(picks[np.uint64(row * _LOCALITY + k + _AHEAD)]) * LANES)
        total = total ^ load(secrets, np.int64(picks[np.uint64(row * _LOCALITY + k)]) * LANES)
    return total


@kernel(reads(u64), i64, reads(u64, 2), writes(u64), writes(u64))
def _encode(key: np.ndarray, first_row: int, secrets: np.ndarray, sent: np.ndarray, chosen: np.ndarray) -> None:
    """Clear each leaf's lowest bit, and add the entries of `secrets` that its row of the matrix picks."""
    schedule, words = np.empty(aes.SCHEDULE_WORDS, np.uint64), np.zeros((512 * _LOCALITY + _AHEAD) // 4, np.uint64)
    picks, clear = words.view(np.uint16), blocks(~_ONE, ~np.uint64(0))
    aes.set_keys(schedule, blocks(key[0], key[1]))
    for start in range(0, max(len(sent), len(chosen)) * 2 // LANES, 512):
        keystream(schedule, (first_row + start) * _LOCALITY // 8, words, 512 * _LOCALITY // 4)
        for row in range(0, 512, 2):
            ours, theirs = unzip(_picked(secrets, picks, row), _picked(secrets, picks, row + 1))
            at = (start + row) * (LANES // 2)
            if len(sent):
                store(sent, at, (load(sent, at) & clear) ^ ours)
            if len(chosen):
                store(chosen, at, (load(chosen, at) & clear) ^ theirs)


def _table() -> np.ndarray:
    """Room for the secrets, on huge pages where there are any: look-ups all over it would miss the TLB."""
    memory = mmap.mmap(-1, 8 * LANES * SECRET + _HUGE_PAGE, mmap.MAP_PRIVATE)
    with suppress(AttributeError, OSError):
        memory.madvise(mmap.MADV_HUGEPAGE)
    start = -np.frombuffer(memory, np.uint8).ctypes.data % _HUGE_PAGE
    return np.ndarray((SECRET, LANES), np.uint64, memory, start)


class Ferret:
    """This party as the sender of one direction, with `delta`, and as the chooser of the other.

    Pairs have the sender's first. A direction that is left out has empty arrays.
    """

    def __init__(self, delta: np.ndarray) -> None:
        self._delta, self._secrets = delta, _table()

    def begin(self, bases: tuple[np.ndarray, np.ndarray], salts: list[bytes]) -> None:
        """Start an iteration. `salts` are public, and new each time."""
        for role, base in enumerate(bases):
            if len(base):
                self._secrets[:, role::2] = base[: _EACH_WAY * SECRET].reshape(SECRET, -1)
        self._bases = [base[_EACH_WAY * SECRET : BASE].reshape(-1, DEPTH, LANES).copy() for base in bases]
        self._sums = [np.empty_like(base) for base in self._bases]
        self._seeds = Prg().words(len(self._bases[0]), LANES)
        self._salts = [np.frombuffer(derived_seed(salt, "trees"), np.uint64) for salt in salts]
        self._matrix = np.frombuffer(derived_seed(min(salts), "LPN"), np.uint64)

    def _grow(self, groves: slice, out: np.ndarray) -> None:
        grow(self._salts[0], groves.start, self._seeds[groves], self._delta, self._sums[0][groves], out)

    def message(self, groves: slice) -> np.ndarray:
        """The sender's. It grows the trees again when they are used, which is quicker than keeping them."""
        self._grow(groves, aligned(LANES << DEPTH, dtype=np.uint64))
        return self._sums[0][groves] ^ self._bases[0][groves]

    def accept(self, groves: slice, message: np.ndarray) -> None:
        self._sums[1][groves] = message.view(np.uint64).reshape(-1, DEPTH, LANES)

    def expand(self, groves: slice, sent: np.ndarray, chosen: np.ndarray) -> None:
        """Fill the two arrays, which are flat, with these trees' COTs."""
        sums = self._sums[1][groves]
        holes = np.empty((len(sums), INSTANCES), np.int64)
        self._grow(groves, sent)
        regrow(self._salts[1], groves.start, sums, self._bases[1][groves], chosen, holes)
        _encode(self._matrix, 2 * groves.start << DEPTH, self._secrets, sent, chosen)
        chosen[holes] ^= _ONE
