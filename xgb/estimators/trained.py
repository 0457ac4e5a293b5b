"""A fitted estimator's model: the parties' parts in the model format, and what scikit-learn needs beside them."""

import json
from contextlib import ExitStack
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from msgspec import Struct, to_builtins

from mpc.errors import InputError
from xgb.estimators.classes import Classes
from xgb.estimators.layout import Layout
from xgb.files.claims import claimed
from xgb.files.envelope import NOTES, SUFFIX, part_path, parties_of, saved_parts, unseal
from xgb.files.output import check_writable, replace_together
from xgb.learning.parameters import JobParameters
from xgb.text import quoted
from xgb.typed import typed

VERSION = 2  # of estimator.json, and of pickles


class _Notes(Struct):
    """estimator.json: the `Layout`, and the classes as values of a NumPy type."""

    version: int
    run: str
    names: tuple[str, ...]
    named: bool
    owned: dict[str, tuple[str, ...]]
    numbered: bool = False
    ids: tuple[str, ...] = ()
    classes: list[Any] | None = None
    dtype: str | None = None

    def values(self, count: int) -> np.ndarray:
        dtype = np.dtype(self.dtype or "V")
        if dtype.kind not in "biufUO" or len(set(self.classes or ())) != count:
            raise ValueError("it has other classes than the model")
        return np.array(self.classes, str if dtype.kind == "U" else dtype)


@dataclass(frozen=True, eq=False, repr=False)
class Trained:
    """`parts` are the bytes of the parties' model files. `base_margin` names that column, if training had one."""

    parts: dict[str, bytes]
    parameters: JobParameters
    rounds: int
    layout: Layout
    classes: Classes | None
    base_margin: str | None

    def save(self, folder: Path, overwrite: bool) -> None:
        with ExitStack() as claims:
            for party in sorted(self.parts):
                claims.enter_context(claimed(folder, party))
            earlier = saved_parts(folder)
            if earlier and not overwrite:
                raise InputError(f"{folder} already holds a model; choose another folder, or pass overwrite=True")
            files = {path.name: b"" for path in earlier} | {
                party + SUFFIX: part for party, part in self.parts.items()
            }
            check_writable(folder / NOTES)
            replace_together(folder, files | {NOTES: self._notes()})

    def _notes(self) -> bytes:
        notes = _Notes(VERSION, unseal(self.parts[self.layout.holder]).header.run, **asdict(self.layout))
        if self.classes:
            notes.classes, notes.dtype = self.classes.values.tolist(), self.classes.values.dtype.str
        return json.dumps(to_builtins(notes)).encode()

    @classmethod
    def load(cls, folder: Path, only: str | None = None) -> Trained:
        """Read a folder from `save` or from the command line: all parties' parts, or the `only` one's."""
        if folder.is_file():
            raise InputError(f"{folder} is a file; give the folder that holds all the parties' parts")
        envelopes = {party: unseal(folder, party) for party in ([only] if only else parties_of(folder))}
        headers = {party: envelope.header for party, envelope in envelopes.items()}
        if len({(each.run, each.label_holder) for each in headers.values()}) > 1:
            raise InputError(f"the parts in {folder} come from different runs")
        holder = next(iter(headers.values())).label_holder
        if holder not in headers:
            raise InputError(f"the model in {folder} has the label holder {holder}, not {only}")
        header, parameters = headers[holder], envelopes[holder].parameters
        owned = {name: tuple(each.name for each in headers[name].schema.columns) for name in (holder, *headers)}
        ids = tuple(header.record.get("ids", ())) if only else ()
        layout = Layout((*ids, *(name for names in owned.values() for name in names)), True, owned, ids=ids)
        classes = Classes.named(header.scaling.classes) if header.scaling and header.scaling.classes else None
        try:
            if notes := _notes(folder / NOTES, header.run):
                theirs = {name: notes.owned[name] for name in owned}
                layout = Layout(notes.names, notes.named, theirs, notes.numbered, notes.ids if only else ())
                classes = classes and replace(classes, values=notes.values(len(classes.names)))
        except (LookupError, TypeError, ValueError, OverflowError, RecursionError, OSError) as error:
            raise InputError(f"{folder / NOTES} is damaged, or cannot be read: {error}") from None
        if len(set(layout.used)) < len(layout.used):
            raise InputError(f"two parties in {folder} have a column of one name; score it with ssxgb predict")
        parts = {party: part_path(folder, party).read_bytes() for party in owned}
        return cls(parts, parameters, len(header.iterations), layout, classes, header.record.get("base_margin"))


def check_version(what: str, version: Any) -> None:
    if version not in range(1, VERSION + 1):
        raise InputError(f"{what} has format version {quoted(version)}, and this ssxgb reads up to {VERSION}")


def _notes(path: Path, run: str) -> _Notes | None:
    """None if there are none, or if the command line has since put another model in the folder."""
    if not path.exists():
        return None
    stored = json.loads(path.read_bytes())
    check_version("it", stored["version"])
    return typed(stored, _Notes) if stored["run"] == run else None
