"""An estimator's place in a job file. Connections outlive estimators, so clones share them and the matched ids."""

import atexit
import os
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mpc.errors import InputError
from xgb.run.connection import Listener
from xgb.run.job_file import JobFile, read_job
from xgb.run.member import FilePath
from xgb.run.remote import Standing
from xgb.run.task import Outcome, Request

_idle: defaultdict[tuple[Any, ...], list[Standing]] = defaultdict(list)  # each thread at work has one of its own


@dataclass(frozen=True, eq=False, repr=False)
class Seat:
    """The label holder's."""

    job: JobFile
    party: str
    key: Path

    @classmethod
    def of(cls, job: FilePath | None, party: str | None, key: FilePath | None) -> Seat | None:
        """None for a simulation."""
        if job is None and party is None and key is None:
            return None
        if job is None or party is None or key is None:
            raise InputError("job, as_party and key go together: give all three, or none for a simulation")
        read = read_job(Path(job).expanduser().absolute())
        if party != read.label_holder:
            raise InputError(f"an estimator is the label holder's, so as_party must be {read.label_holder!r}")
        return cls(read, party, Path(key).expanduser().absolute())

    def run[R: Outcome](
        self, requests: Mapping[str, Request[R]], dealer: bool, listener: Listener
    ) -> dict[str, R]:
        idle = _idle[self.job.files, self.job.digest, *self.job.fingerprints.values(), self.key, bool(dealer)]
        try:
            connection = idle.pop()
        except IndexError:
            connection = Standing(self.job, self.party, self.key, dealer)  # it meets the others for its first task
        connection.on_report = listener
        try:
            return connection.run(requests)
        finally:
            connection.on_report = None
            idle.append(connection)


@atexit.register
def disconnect() -> None:
    while _idle:
        for connection in _idle.popitem()[1]:
            with suppress(InputError):
                connection.__exit__()


os.register_at_fork(after_in_child=_idle.clear)
