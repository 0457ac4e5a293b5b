"""ssxgb audit"""

from argparse import Namespace
from typing import TYPE_CHECKING, Any

from mpc.errors import InputError
from xgb.cli import flags
from xgb.cli.parser import command
from xgb.cli.summary import say
from xgb.text import counted

if TYPE_CHECKING:
    from xgb.files.audit import Entry


def add(commands: Any) -> None:
    option = command(commands, "audit", run, "[--job FILE] [--as NAME] [RECORD ...] [options]").add_argument
    option("records", nargs="*", type=flags.path, metavar="RECORD", help="default: the job's on this machine")
    option("--job", default="job.toml", type=flags.path, metavar="FILE", help="the job file (default %(default)s)")
    option("--as", dest="me", metavar="NAME", help="take this process's record, from where the job file puts it")
    option("--certificate", action="append", metavar="NAME=FILE", help="a certificate that a process had earlier")


def run(given: Namespace) -> None:
    """Show and verify the record of what ran and what was disclosed.

    Several parties' records are also held against each other. --quiet shows only the verdict.
    """
    from mpc.net.identity import fingerprint, load_certificate
    from xgb.files.audit import compare, head_of, verify
    from xgb.run.job_file import read_job

    job = read_job(given.job, current=False)
    if given.me not in (None, *job.records):
        raise InputError(f"{given.me!r} is not one of the job's processes, {', '.join(job.records)}")
    paths = [*([job.records[given.me]] if given.me else []), *given.records]
    if not (paths := paths or [path for path in job.records.values() if path.exists() or head_of(path).exists()]):
        raise InputError(f"there is no audit record at {' or '.join(map(str, job.records.values()))}")
    known = list(job.certificates.items())
    for name, _, file in (each.partition("=") for each in given.certificate or ()):
        if not file:
            raise InputError(f"--certificate takes NAME=FILE, as in bob=old.crt, not {name!r}")
        known.append((name, load_certificate(flags.path(file), current=False)))
    records = [verify(path, {(name, fingerprint(each)): each for name, each in known}) for path in paths]
    compare(records)
    for record in records:
        seen = None
        for entry in () if given.quiet else record.entries:
            own = entry.statements[record.head.owner]
            if seen != (seen := (own.job, own.fingerprints)):
                say(f"Job file   {own.job}", *(f"{name:10} {each}" for name, each in own.fingerprints.items()))
            say(*_lines(entry, record.head.owner))
        say(f"Verified   {record.path}: {record.head.owner}'s record, {counted(len(record.entries), 'line')}")


def _lines(entry: Entry, owner: str) -> list[str]:
    own = entry.statements[owner]
    refusals = [f"{name} refused: {each.refusal}" for name, each in entry.statements.items() if each.refusal]
    facts = [f"{own.task or 'a task'} {'refused' if refusals else own.state}"]
    facts += [f"model {own.model}"] * bool(own.model) + [counted(own.rows, "row")] * bool(own.rows)
    facts += [f"of which {own.matched or 0:,} matched"] * (own.matched not in (None, own.rows))
    details = [*refusals, *own.disclosed]
    if own.state == "began" and own.consent:
        details.append("May open " + "; ".join(f"{key} to {', '.join(to)}" for key, to in own.consent.items()))
    for name, other in entry.statements.items():
        if own.state in ("running", "finished") and (other.model, other.rows) != (own.model, own.rows):
            details.append(f"{name} states model {other.model} and {counted(other.rows, 'row')}")
    heading = f"{entry.number:<4} {own.time:%Y-%m-%d %H:%M:%S} UTC  {', '.join(facts)}"
    return [f"{heading}; signed by {', '.join(entry.statements)}", *(f"       {line}" for line in details)]
