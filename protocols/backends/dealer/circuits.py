"""Boolean circuits on planes of shared bits, with AND gates of any fan-in in one round.

A wire that enters an AND is opened once, under a uniform mask: x = p ^ r. A product of such wires is then a
public combination of products of their masks, which the dealer supplies (Patra et al., 2021). XOR costs nothing. A
circuit is built once in Python, and runs as a list of steps `d = a ^ (b & c)` on 64 elements a word.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mpc.dealer import correlations
from mpc.kernels.allocator import aligned
from mpc.kernels.jit import i32, kernel, reads, u64, writes
from mpc.kernels.simd import LANES, load, store
from mpc.party import Party
from mpc.shares import Bits, Shared
from protocols.backends.dealer.masking import Masked, supply_of

Wire = int
ZERO, ONE, _ALL = range(3)  # shares of 0 and 1, and the public plane of ones
_BLOCK = 4 * LANES  # words that go through a whole layer together


@dataclass(frozen=True)
class _Layer:
    loads: np.ndarray  # (register, plane) pairs
    steps: np.ndarray  # (d, a, b, c) registers
    stores: np.ndarray
    registers: int
    opens: slice  # the planes that are opened after it


@dataclass(frozen=True)
class Program:
    """A finished circuit. Its planes are the constants, the inputs, the dealer's, and those that layers write."""

    secret: int
    known: int
    fresh: int
    recipe: str
    layers: list[_Layer]
    planes: int
    outputs: int


class Circuit:
    """A circuit under construction, on `secret` planes of shared bits and on the `known` lowest planes of one
    masked number x = c + r: those of c (`public`), and those of r (`mask`).
    """

    def __init__(self, secret: int = 0, known: int = 0) -> None:
        self._depths = [0, 0, 0]
        self.secret, self.public, self.mask = ([self._wire(0) for _ in range(n)] for n in (secret, known, known))
        self._steps: list[tuple[Wire, Wire, Wire, Wire]] = []
        self._fresh: list[Wire] = []
        self._sent: list[tuple[Wire, Wire]] = []  # the share that goes out, and the plane that comes back
        self._opened: dict[Wire, tuple[Wire, Wire]] = {}
        self._monomials: dict[tuple[Wire, Wire], Wire] = {}
        self._products: dict[tuple[tuple[Wire, ...], Wire], Wire] = {}

    def _wire(self, depth: int) -> Wire:
        self._depths.append(depth)
        return len(self._depths) - 1

    def mix(self, a: Wire, public: Wire, b: Wire) -> Wire:
        """a ^ (public & b)"""
        depths = self._depths
        result = len(depths)
        depths.append(max(depths[a], depths[public], depths[b]))
        self._steps.append((result, a, public, b))
        return result

    def xor(self, a: Wire, b: Wire) -> Wire:
        return b if a == ZERO else a if b == ZERO else self.mix(a, _ALL, b)

    def invert(self, a: Wire) -> Wire:
        return self.xor(a, ONE)

    def masked_by(self, public: Wire, mask: Wire) -> Wire:
        """The wire public ^ mask, for a plane of `self.mask`. It enters products without a round."""
        wire = self.mix(mask, public, ONE)
        self._opened[wire] = public, mask
        return wire

    def product(self, wires: Sequence[Wire]) -> Wire:
        """The AND of n wires, in one round. It takes up to 2^n - n - 1 bits from the dealer."""
        wires = tuple(wire for wire in wires if wire != ONE)
        return wires[0] if len(wires) == 1 else self._product(wires, ONE)

    def every(self, wires: Sequence[Wire], fan_in: int = 4) -> Wire:
        """The AND of any number of wires, as a tree of products."""
        while len(wires) > fan_in:
            wires = [self.product(wires[i : i + fan_in]) for i in range(0, len(wires), fan_in)]
        return self.product(wires)

    def _product(self, wires: tuple[Wire, ...], monomial: Wire) -> Wire:
        """The product of the wires and of a product of masks: x y m = p (y m) ^ y (m r)."""
        if not wires:
            return monomial
        result = self._products.get((wires, monomial))
        if result is None:
            public, mask = self._open(wires[0])
            longer = mask if monomial == ONE else self._monomials.get((monomial, mask))
            if longer is None:
                longer = self._monomials[monomial, mask] = self._wire(0)
            result = self.mix(self._product(wires[1:], longer), public, self._product(wires[1:], monomial))
            self._products[wires, monomial] = result
        return result

    def _open(self, wire: Wire) -> tuple[Wire, Wire]:
        if wire not in self._opened:
            mask, public = self._wire(0), self._wire(self._depths[wire] + 1)
            self._fresh.append(mask)
            self._sent.append((self.mix(mask, _ALL, wire), public))
            self._opened[wire] = public, mask
        return self._opened[wire]

    def finish(self, outputs: Sequence[Wire]) -> Program:
        outputs = [self.mix(wire, ZERO, ZERO) for wire in outputs]  # copies, to stand together at the end
        depths, steps = np.array(self._depths), np.array(self._steps)
        dealt = [*self._fresh, *self.mask, *self._monomials.values()]
        given = [ZERO, ONE, _ALL, *self.secret, *self.public, *dealt]
        sent = np.array(sorted(self._sent, key=lambda pair: self._depths[pair[0]]), int).reshape(-1, 2)
        operands = steps[:, 1:]
        carried = np.setdiff1d(operands[depths[operands] < depths[steps[:, :1]]], [*given, *sent[:, 1]])
        order = np.concatenate([given, sent[:, 0], carried, outputs])
        plane = np.full(len(depths), -1)
        plane[order] = np.arange(len(order))
        plane[sent[:, 1]] = plane[sent[:, 0]]

        layers = []
        for depth in range(depths.max() + 1):
            here = steps[depths[steps[:, 0]] == depth]
            wires, registers = np.unique(here, return_inverse=True)
            moves = np.stack([np.arange(len(wires)), plane[wires]], axis=1).astype(np.int32)
            written = np.isin(wires, here[:, 0])
            opens = slice(*(len(given) + np.searchsorted(depths[sent[:, 0]], [depth, depth + 1])))
            code = registers.reshape(-1, 4).astype(np.int32)
            layers.append(_Layer(moves[~written], code, moves[written & (moves[:, 1] >= 0)], len(wires), opens))
        factors = plane[np.array(list(self._monomials), int)] - (len(given) - len(dealt))
        recipe = factors.astype("<i4").tobytes().hex()
        return Program(
            len(self.secret), len(self.mask), len(self._fresh), recipe, layers, len(order), len(outputs)
        )


@kernel(reads(i32, 2), reads(i32, 2), reads(i32, 2), writes(u64, 2), writes(u64, 2))
def _run(
    loads: np.ndarray, steps: np.ndarray, stores: np.ndarray, planes: np.ndarray, registers: np.ndarray
) -> None:
    words = planes.shape[1]  # a multiple of LANES
    for start in range(0, words, _BLOCK):
        length = min(_BLOCK, words - start)
        for n in range(len(loads)):
            for k in range(0, length, LANES):
                store(registers, loads[n, 0] * _BLOCK + k, load(planes, loads[n, 1] * words + start + k))
        for n in range(len(steps)):
            d, a, b, c = (
                steps[n, 0] * _BLOCK,
                steps[n, 1] * _BLOCK,
                steps[n, 2] * _BLOCK,
                steps[n, 3] * _BLOCK,
            )
            for k in range(0, _BLOCK, LANES):
                store(
                    registers,
                    d + k,
                    load(registers, a + k) ^ (load(registers, b + k) & load(registers, c + k)),
                )
        for n in range(len(stores)):
            for k in range(0, length, LANES):
                store(planes, stores[n, 1] * words + start + k, load(registers, stores[n, 0] * _BLOCK + k))


def evaluate(party: Party, program: Program, x: Bits | Masked[Shared]) -> Bits:
    """Run a circuit on shared planes (inputs, length), or on a masked vector. Returns (outputs, length).

    Opens the wires that enter products, each under a fresh uniform bit. One round for each layer of products.
    """
    if isinstance(x, Bits):
        mask, inputs = None, x.data
    else:
        mask, inputs = x.mask, x.share.ring.planes(x.public, program.known)
    words = inputs.shape[1]
    dealt = supply_of(party)(correlations.monomials, mask, program.known, program.fresh, program.recipe, words)
    storage = aligned(program.planes, words + -words % LANES, dtype=np.uint64)
    planes = storage[:, :words]
    planes[ZERO], planes[ONE], planes[_ALL] = 0, (2**64 - 1) * party.leads, 2**64 - 1
    start = 3
    for part in (inputs, *dealt):
        planes[start : start + len(part)] = part
        start += len(part)

    registers = aligned(max(layer.registers for layer in program.layers), _BLOCK, dtype=np.uint64)
    for layer in program.layers:
        _run(layer.loads, layer.steps, layer.stores, storage, registers)
        if layer is not program.layers[-1]:
            sent = planes[layer.opens].copy()  # it may still be queued when the planes are overwritten
            (planes[layer.opens],) = party.open(Bits(sent, 64 * words, party.leads))
    return Bits(planes[-program.outputs :].copy(), x.count if isinstance(x, Bits) else len(x.share), party.leads)
