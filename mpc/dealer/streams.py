"""What the dealer and the parties each work out alike: the stream for a request, and who is sent a correction."""

import hashlib
import json
import operator
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from mpc.prg import SEED_BYTES, Prg
from mpc.rings import NativeRing, Ring, Shape, native, ring

MASK = 0  # the number of the request for a fresh mask. Others are numbered as they first occur.
ECHO = "echo"  # an order for an empty message
_SMALL = 1 << 17


class MaskType(NamedTuple):
    ring: Ring
    shape: Shape


@dataclass(slots=True, eq=False)
class Mask:
    """A handle on a uniform array. The dealer keeps nothing, and draws it again from its `stream` when asked.

    A party has its `share`, from one task's `supply`. In a routine, the first party tells the dealer of it by its
    `slot`.
    """

    type: MaskType
    stream: bytes
    share: np.ndarray = field(init=False, repr=False)
    supply: object = field(default=None, repr=False)
    slot: int | None = None

    def reshaped(self, shape: Shape) -> Mask:
        """Another handle on the same elements."""
        other = Mask(MaskType(self.type.ring, shape), self.stream, self.supply, self.slot)
        other.share = self.share.reshape(shape)
        return other


class Chain:
    """A running hash of all requests, which names the stream for each.

    Only the first party's requests reach the dealer. If they are not the others' too, the dealer's streams part
    from theirs, so that no correction is made with a pad that they use.
    """

    def __init__(self) -> None:
        self.stream = bytes(SEED_BYTES)

    def advance(self, text: bytes = b"", masks: Iterable[Mask] = ()) -> bytes:
        content = self.stream + text
        for mask in masks:
            content += mask.stream
        self.stream = hashlib.blake2b(content, digest_size=SEED_BYTES).digest()
        return self.stream


def prg_of(seed: bytes, stream: bytes) -> Prg:
    return Prg(hashlib.blake2b(stream, digest_size=SEED_BYTES, key=seed).digest())


def spell(request: Iterable[Any]) -> Any:
    """A kind's name and its arguments, with masks by their types, as JSON's values."""

    def plain(item: Any) -> Any:
        if isinstance(item, Ring):
            return {"native" if isinstance(item, NativeRing) else "ring": item.bits}
        if isinstance(item, MaskType):
            return {"mask": spell(item)}
        if isinstance(item, tuple):
            return spell(item)
        return item if item is None or isinstance(item, str) else operator.index(item)

    return [plain(item) for item in request]


def read(spelt: Iterable[Any]) -> tuple[Any, ...]:
    """Undo `spell`."""

    def typed(item: Any) -> Any:
        if isinstance(item, dict):
            if "mask" in item:
                return MaskType(*read(item["mask"]))
            return native(item["native"]) if "native" in item else ring(item["ring"])
        return read(item) if isinstance(item, list) else item

    return tuple(map(typed, spelt))


def read_stream(name: str) -> bytes:
    """One of another length would let two orders hash alike."""
    if len(stream := bytes.fromhex(name)) != SEED_BYTES:
        raise ValueError("no stream has that length")
    return stream


def digest(spelt: Any) -> bytes:
    return hashlib.blake2b(json.dumps(spelt).encode(), digest_size=2 * SEED_BYTES).digest()


class Turns:
    """Who is sent the next correction: the party that has been sent least, so that the links share the load.

    The first party gets no small ones, since it would wait a round trip for each that it has only just ordered.
    """

    def __init__(self, parties: int) -> None:
        self._sent = [0] * parties

    def next(self, size: int) -> int:
        sent, first = self._sent, size < _SMALL
        turn = sent.index(min(sent[first:]), first)
        sent[turn] += size
        return turn
