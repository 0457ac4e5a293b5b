"""The outside of a model file: a version, a JSON header, a body and a checksum. It imports nothing heavy.

"SSXGB\\r\\n\\0" | version: u32 | header's length: u64 | header | body | SHA-256 of all that (little-endian)
"""

import hashlib
import json
import math
import struct
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from msgspec import Meta, Struct, field, to_builtins

from mpc.errors import InputError
from mpc.names import check_party_names
from xgb import limits
from xgb.data.schema import Schema
from xgb.files.output import finish_replacing
from xgb.learning.parameters import JobParameters
from xgb.learning.shape import RowCount, Width
from xgb.objectives.scaling import Scaling
from xgb.parameters import read_parameters
from xgb.typed import Count, typed

VERSION = 2
SUFFIX = ".ssxgb"
CHECKPOINTS = ".checkpoints"  # after a party's name, a folder
NOTES = "estimator.json"

_MAGIC = b"SSXGB\r\n\0"
_FRONT = struct.Struct("<8sIQ")
_CHECKSUM = hashlib.sha256().digest_size
_DTYPES = ("|b1", "|i1", "|u1", "<i2", "<u2", "<i4", "<u4", "<i8", "<u8", "<f4", "<f8")
_WIDEST_RING = 4096

# A model folder, one party's file, or that file's bytes.
type Stored = Path | bytes


class ArrayType(Struct, array_like=True, frozen=True):
    """`detail` is a ring's bits, a count of bits or a dtype, and `shape` is that of the storage."""

    name: str
    kind: Literal["shared", "bits", "array"]
    detail: Count | str
    shape: Annotated[tuple[Count, ...], Meta(max_length=8)]

    def __post_init__(self) -> None:
        last = 64 * self.shape[-1] if self.shape else -1
        details = {"shared": range(2, _WIDEST_RING + 1), "bits": range(last - 63, last + 1), "array": _DTYPES}
        sane = math.prod(filter(None, self.shape)) <= 2**40  # as an empty array's other axes must be too
        if not (
            sane and isinstance(self.detail, str) == (self.kind == "array") and self.detail in details[self.kind]
        ):
            raise ValueError("there is no such array")

    @property
    def nbytes(self) -> int:
        if isinstance(self.detail, str):
            return math.prod(self.shape) * np.dtype(self.detail).itemsize
        return math.prod(self.shape) * (8 if self.kind == "bits" else -(-self.detail // 8))


class Header(Struct, omit_defaults=True):
    """Iterations mostly look alike, so `layouts` has the distinct ones, and each the index of its own."""

    parameters: dict[str, Any]
    parties: tuple[str, ...]
    label_holder: str
    widths: tuple[Width, ...]
    rows: RowCount
    outputs: Annotated[int, Meta(ge=1, le=limits.MAX_CLASSES)]
    weighted: bool
    inherited: Count
    party: str
    run: Annotated[str, Meta(pattern=r"^[0-9A-Za-z]+\Z")]
    schema: Schema
    questions: dict[str, Any]
    scaling: Scaling | None
    record: dict[str, Any]
    layouts: list[Annotated[tuple[ArrayType, ...], Meta(max_length=32)]]
    iterations: Annotated[list[Count], Meta(min_length=1)] = field(name="rounds")
    state: Count | None = None  # the layout of a checkpoint's further arrays
    hidden: bool = False

    def __post_init__(self) -> None:
        check_party_names(self.parties)
        if not {self.party, self.label_holder} <= set(self.parties) or len(self.widths) != len(self.parties):
            raise ValueError("it does not say whose part it is, and among whom")
        if max(*self.iterations, self.state or 0) >= len(self.layouts) or self.inherited > len(self.iterations):
            raise ValueError("it counts iterations that it does not describe")
        if (self.scaling is None) == (self.party == self.label_holder):
            raise ValueError("the label holder's part has a base score, and no other")


@dataclass(frozen=True, repr=False)
class Envelope:
    """A file whose checksum is right. `parameters` are those of its header."""

    source: str
    version: int
    parameters: JobParameters
    header: Header
    body: memoryview


def part_path(folder: Path, party: str) -> Path:
    return folder / (party + SUFFIX)


def saved_parts(folder: Path) -> list[Path]:
    """The parties' files in a folder, if any, once a save that was killed has been completed."""
    finish_replacing(folder)
    return sorted(folder.glob("[!.]*" + SUFFIX))


def parts_in(model: Path) -> list[Path]:
    """The parties' files in a model folder, or the one file that `model` is."""
    if model.is_file():
        return [model]
    if found := saved_parts(model):
        return found
    if any(model.glob("*" + CHECKPOINTS)):
        raise InputError(f"{model} holds only an unfinished job; finish it with train --resume")
    raise InputError(f"there is no model in {model}")


def belongs_to_a_model(path: Path) -> bool:
    """Whether a model folder has files of this name, or the file is a part under another name."""
    if path.suffix.lower() in (SUFFIX, CHECKPOINTS) or path.name == NOTES or path.parent.suffix == CHECKPOINTS:
        return True
    with suppress(OSError), path.open("rb") as file:
        return file.read(len(_MAGIC)) == _MAGIC
    return False


def seal(header: Any, body: Iterable[Any]) -> bytes:
    text = json.dumps(to_builtins(header), separators=(",", ":")).encode()
    content = b"".join([_FRONT.pack(_MAGIC, VERSION, len(text)), text, *body])
    return content + hashlib.sha256(content).digest()


def unseal(stored: Stored, party: str = "") -> Envelope:
    """Open a file, its bytes, or the file of `party` in a folder."""
    source, content = ("the model", stored) if isinstance(stored, bytes) else _read(stored, party)
    if not content.startswith(_MAGIC):
        raise InputError(f"{source} is not an ssxgb model")
    if len(content) < _FRONT.size + _CHECKSUM:
        raise InputError(f"{source} is damaged: it was cut short")
    _, version, length = _FRONT.unpack_from(content)
    if not 1 <= version <= VERSION:
        raise InputError(f"{source} has format version {version}, and this ssxgb reads up to version {VERSION}")
    covered = memoryview(content)[:-_CHECKSUM]
    if hashlib.sha256(covered).digest() != content[-_CHECKSUM:]:
        raise InputError(f"{source} is damaged: it was cut short or altered")
    rest = covered[_FRONT.size :]
    try:
        header = typed(json.loads(rest[:length].tobytes()), Header)
        return Envelope(source, version, read_parameters(header.parameters), header, rest[length:])
    except (ValueError, RecursionError) as error:
        raise InputError(f"{source} is damaged: its header cannot be read ({error})") from None


def parties_of(model: Path) -> tuple[str, ...]:
    return unseal(parts_in(model)[0]).header.parties


def _read(path: Path, party: str) -> tuple[str, bytes]:
    try:
        if not path.is_file():
            found = parts_in(path)
            if part_path(path, party) not in found:
                others = ", ".join(each.stem for each in found)
                raise InputError(f"{path} has no part of the model for {party}, only for {others}")
            path = part_path(path, party)
        with path.open("rb") as file:
            front = file.read(len(_MAGIC))  # so that some other large file is not read to its end
            return str(path), front + file.read() if front == _MAGIC else front
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
