"""Keeping the audit record: what a process says of each task, and having all parties sign it."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import mpc
from mpc.errors import InputError, PeerError
from mpc.links import DEALER
from mpc.net.identity import has_signed, load_key, sign
from xgb.agreement import agree
from xgb.files.audit import AuditWriter, State, Statement, signable
from xgb.run.job_file import JobFile


class Minutes:
    """Of one task at a time. `processes` all take part. A record that cannot be kept is refused at once."""

    def __init__(self, job: JobFile, name: str, key: Path, processes: Collection[str]) -> None:
        self._job, self._name, self._key = job, name, load_key(key, name, job.endpoints[name].certificate)
        self._fingerprints = {each: job.fingerprints[each] for each in processes}
        self._record = AuditWriter(job.records[name], name, job.certificates[name], self._key)
        self._record.head()
        self.begin("")

    def begin(self, task: str, model: str = "", consent: Mapping[str, tuple[str, ...]] | None = None) -> None:
        self.task, self.model, self._asked, self._matched = task, model, 0, 0
        self._consent = {key: names for key, names in (consent or {}).items() if names}
        self._disclosed: tuple[str, ...] = ()

    def hear(self, event: Any) -> None:
        match event:
            case "asked", rows:
                self._asked += rows
            case "matched", rows:
                self._matched += rows
            case "disclosed", *_, sentence:
                self._disclosed += (sentence,)

    def _statement(self, state: State, refusal: str = "") -> Statement:
        head, job = self._record.head(), self._job
        return Statement(
            time=datetime.now(UTC).replace(microsecond=0),
            task=self.task,
            state=state,
            job=job.digest,
            fingerprints=self._fingerprints,
            signers=(DEALER,) if self._name == DEALER else job.parties,
            record=head.record,
            last=head.last,
            model=self.model,
            rows=self._asked,
            matched=self._matched or None
            if len(job.parties) == 2
            else None,  # in a left join, a third may not know
            consent=self._consent,
            disclosed=self._disclosed,
            refusal=refusal,
        )

    def sign(self, party: mpc.Party, state: State, refusal: str = "") -> dict[str, Statement]:
        """Enter all parties' statements, which hold only what all know. Two rounds."""
        statements = agree(party, self._statement(state, refusal), Statement)
        signatures = agree(party, sign(self._key, message := signable(statements)), bytes)
        for peer in party.others:
            named = statements[peer].fingerprints.get(peer) == self._fingerprints[peer]
            if not (named and has_signed(self._job.certificates[peer], message, signatures[peer])):
                raise PeerError(peer, "did not sign the audit record")
        self._record.append(statements, signatures)
        self._asked = self._matched = 0
        return statements

    @contextmanager
    def failing(self) -> Iterator[None]:
        """If the block fails in a task, this process records that by itself."""
        try:
            yield
        except BaseException:
            with suppress(InputError):  # the first error is the one to show
                if self.task:
                    self.sign_alone("failed")
            raise

    def sign_alone(self, state: State) -> None:
        statements = {self._name: self._statement(state)}
        self._record.append(statements, {self._name: sign(self._key, signable(statements))})
