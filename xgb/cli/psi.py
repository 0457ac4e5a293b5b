"""ssxgb psi"""

from argparse import Namespace
from collections.abc import Mapping
from typing import Any

from mpc.errors import InputError
from xgb import local
from xgb.cli import flags
from xgb.cli.display import Display
from xgb.cli.parser import command
from xgb.cli.summary import check_outputs, conclude, counted, say
from xgb.jobs import PsiOutcome, PsiRequest


def add(commands: Any) -> None:
    parser = command(
        commands, "psi", run, "--party NAME=FILE --party NAME=FILE --id COLUMN [--out FILE] [options]"
    )
    flags.add_tables(parser)
    parser.add_argument("--out", type=flags.path, metavar="FILE", help="write the common ids here, as CSV")
    flags.add_report(parser)


def run(given: Namespace) -> None:
    """Find the ids that all parties have, by private set intersection."""
    files = flags.files(given.party)
    if not given.id:
        raise InputError("name the id column with --id")
    check_outputs([given.out, given.report], files.values())
    requests = {
        name: PsiRequest(flags.source(given, file, name, files), None if index else given.out)
        for index, (name, file) in enumerate(files.items())
    }
    with Display(given.quiet) as display:
        outcomes = local.psi(requests, display)
    summarise(given, outcomes)


def summarise(given: Namespace, outcomes: Mapping[str, PsiOutcome]) -> None:
    common = len(next(iter(outcomes.values())).common)
    say(f"Common     {counted(common, 'id')}" + (f", written to {given.out}" if given.out else ""))
    conclude(outcomes, given.report, common=common, rows={name: each.rows for name, each in outcomes.items()})
