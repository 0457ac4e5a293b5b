"""A process's record of what it ran and disclosed: a line of JSON for each entry, chained by SHA-256.

An entry has one statement by each party, and each party's signature over all of them. A statement names the end of
its author's own record, so the others vouch for that too. A chain cannot show that its end was cut off, so the
file NAME.head beside it says, with a signature, where it ends.
"""

import fcntl
import hashlib
import os
import secrets
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any, BinaryIO, Literal, NoReturn

import msgspec
from cryptography.x509 import Certificate
from msgspec import Struct
from msgspec.structs import replace

from mpc.errors import InputError
from mpc.net.identity import fingerprint, has_signed, sign
from xgb.files.output import atomic, writing
from xgb.text import counted

VERSION = 2
_HEAD_BYTES = 2048  # it is written in place, at one size

State = Literal["began", "running", "finished", "refused", "failed"]
_JOINT = ("began", "running", "finished")  # which no party can enter alone


class Statement(Struct, omit_defaults=True, forbid_unknown_fields=True):
    """One process's account. `job` is its job file's SHA-256.

    `rows` are those that the label holder has submitted since the task's last entry, of which some `matched`.
    """

    time: datetime
    task: str
    state: State
    job: str
    fingerprints: dict[str, str]  # of all the session's processes
    signers: tuple[str, ...]
    record: str  # the id of its own record, and the hash of that record's last line
    last: str
    model: str = ""
    rows: int = 0
    matched: int | None = None
    consent: dict[str, tuple[str, ...]] = msgspec.field(default_factory=dict)
    disclosed: tuple[str, ...] = ()
    refusal: str = ""


class Entry(Struct, forbid_unknown_fields=True):
    version: int
    number: int
    previous: str
    statements: dict[str, Statement]
    signatures: dict[str, bytes]
    seal: bytes = b""  # the owner's signature over all the rest


class Head(Struct, forbid_unknown_fields=True):
    """`last` is the hash of the last line, or the record's id if there is none."""

    version: int
    owner: str
    fingerprint: str
    record: str
    last: str
    number: int = 0
    size: int = 0
    seal: bytes = b""

    def after(self, line: bytes) -> Head:
        return replace(self, last=_hash(line), number=self.number + 1, size=self.size + len(line))


def signable(value: Any) -> bytes:
    return msgspec.json.encode(value, order="deterministic")


def head_of(path: Path) -> Path:
    return path.with_name(path.name + ".head")


def _hash(line: bytes) -> str:
    return hashlib.sha256(line).hexdigest()


class AuditWriter:
    """Any number of threads and processes may append to one record."""

    def __init__(self, path: Path, owner: str, certificate: Certificate, key: Any) -> None:
        self._path, self._owner, self._certificate, self._key = path, owner, certificate, key
        self._fingerprint = fingerprint(certificate)

    def head(self) -> Head:
        with self._locked() as (_, head):
            return head

    def append(self, statements: dict[str, Statement], signatures: dict[str, bytes]) -> None:
        with self._locked() as (file, head):
            line = self._sealed(Entry(VERSION, head.number + 1, head.last, statements, signatures)) + b"\n"
            file.write(line)
            file.flush()
            os.fsync(file.fileno())
            with open(head_of(self._path), "r+b") as beside:
                beside.write(self._sealed(head.after(line)).ljust(_HEAD_BYTES))

    def _sealed[Sealed: (Entry, Head)](self, value: Sealed) -> bytes:
        return signable(replace(value, seal=sign(self._key, signable(replace(value, seal=b"")))))

    def _is_own(self, head: Head, file: BinaryIO) -> bool:
        """A new head must not vouch for a forged one. One under a former key follows a line under that key."""
        if head.fingerprint == self._fingerprint:
            return has_signed(self._certificate, signable(replace(head, seal=b"")), head.seal)
        file.seek(0)
        with suppress(ValueError, KeyError, msgspec.DecodeError):
            for line in file.read(head.size).splitlines()[-1:]:
                own = msgspec.json.decode(line, type=Entry).statements[self._owner]
                return own.fingerprints[self._owner] == head.fingerprint
        return not head.size

    @contextmanager
    def _locked(self) -> Iterator[tuple[BinaryIO, Head]]:
        path = self._path
        try:
            file = open(path, "a+b", opener=lambda name, flags: os.open(name, flags, 0o600))  # noqa: SIM115
        except OSError as error:
            raise InputError(
                f"cannot write the audit record {path}: {error.strerror}; "
                f"name another place with the key audit in {self._owner}'s table of the job file"
            ) from None
        with writing(path), file:
            fcntl.flock(file, fcntl.LOCK_EX)
            size = file.seek(0, os.SEEK_END)
            if not size and not head_of(path).exists():
                new = Head(VERSION, self._owner, self._fingerprint, record := secrets.token_hex(16), record)
                with atomic(head_of(path)) as beside:
                    beside.write(self._sealed(new).ljust(_HEAD_BYTES))
            head = _read_head(path)
            if size < head.size or head.owner != self._owner:
                problem = "was cut short" if size < head.size else f"is {head.owner}'s"
                raise InputError(
                    f"the audit record {path} {problem}; move it and its .head away to begin a new one"
                )
            if not self._is_own(head, file):
                raise InputError(f"{head_of(path)} was altered; move it and its record away to begin a new one")
            file.seek(head.size)
            for line in file.readlines():  # of a process that died before it moved the head
                if line.endswith(b"\n"):
                    head = head.after(line)
                else:
                    file.truncate(head.size)
            yield file, replace(head, fingerprint=self._fingerprint)


def _read_head(path: Path) -> Head:
    try:
        with open(head_of(path), "rb") as file:
            head = msgspec.json.decode(file.read(_HEAD_BYTES), type=Head)
    except OSError, ValueError, msgspec.DecodeError:
        raise InputError(
            f"{head_of(path)}, which says where the audit record ends, is missing or damaged"
        ) from None
    if head.version != VERSION:
        raise InputError(f"{path} has format version {head.version}, and this ssxgb reads version {VERSION}")
    return head


@dataclass(frozen=True, repr=False)
class Verified:
    path: Path
    head: Head
    entries: list[Entry]
    hashes: set[str]


def verify(path: Path, certificates: Mapping[tuple[str, str], Certificate]) -> Verified:
    """Raises InputError at the first fault. `certificates` are by process and fingerprint."""
    try:
        with open(path, "rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH)
            head, lines = _read_head(path), file.readlines()
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    where, owner, last, entries = "its head", head.owner, head.record, []
    hashes = {last}

    def fail(problem: str) -> NoReturn:
        raise InputError(f"{path} fails the audit: {where} {problem}")

    def check(name: str, mark: str | None, value: Any, signature: bytes) -> None:
        if (certificate := certificates.get((name, mark or ""))) is None:
            fail(f"was altered, or {name} signed it with a former certificate: give that with --certificate")
        if not has_signed(certificate, signable(value), signature):
            fail(f"was altered: {name}'s signature does not fit")

    check(owner, head.fingerprint, replace(head, seal=b""), head.seal)
    for number, line in enumerate(lines, 1):
        where = f"line {number:,}"
        try:
            entry = msgspec.json.decode(line, type=Entry)
        except ValueError, msgspec.DecodeError:
            fail("was altered or cut short: it is not an entry")
        if (own := entry.statements.get(owner)) is None or signable(entry) + b"\n" != line:
            fail("was altered")
        for name, statement in entry.statements.items():
            check(name, statement.fingerprints.get(name), entry.statements, entry.signatures.get(name, b""))
        check(owner, own.fingerprints.get(owner), replace(entry, seal=b""), entry.seal)
        if entry.number != number:
            fail(f"has entry {entry.number:,}: entries were removed or reordered")
        if (
            entry.previous != last
            or own.last not in hashes
            or (number == head.number and _hash(line) != head.last)
        ):
            fail("does not follow from the lines before it: the record was rewritten")
        if own.state in _JOINT and entry.statements.keys() != set(own.signers):
            fail("lacks a party's signature")
        hashes.add(last := _hash(line))
        entries.append(entry)
    if len(entries) < head.number:
        where = "its end"
        fail(f"was cut off: it has {counted(len(entries), 'line')} of {head.number:,}")
    return Verified(path, head, entries, hashes)


def compare(records: Sequence[Verified]) -> None:
    """Hold each record to what its owner has signed in the others. That shows what an owner's key can hide."""
    for record in records:
        owner, known = record.head.owner, {signable(each.statements) for each in record.entries}
        for other, entry in ((each, entry) for each in records for entry in each.entries):
            signed = entry.statements.get(owner)
            if signed and signed.record == record.head.record and signable(entry.statements) not in known:
                why = (
                    "was cut, or its process died as it signed"
                    if signed.last in record.hashes
                    else "was rewritten"
                )
                raise InputError(
                    f"{record.path} fails the audit: it {why}; it lacks what {owner} signed in line "
                    f"{entry.number:,} of {other.path}"
                )
