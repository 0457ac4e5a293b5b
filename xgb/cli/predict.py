"""ssxgb predict"""

from argparse import Namespace
from collections.abc import Mapping
from typing import Any

from xgb import local
from xgb.cli import flags
from xgb.cli.display import Display
from xgb.cli.parser import command
from xgb.cli.summary import check_outputs, conclude, counted, say
from xgb.envelope import parts_in
from xgb.jobs import PredictOutcome, PredictRequest, Source


def add(commands: Any) -> None:
    parser = command(
        commands, "predict", run, "--model FOLDER --party NAME=FILE --party NAME=FILE --out FILE [options]"
    )
    option = parser.add_argument
    option("--model", required=True, type=flags.path, metavar="FOLDER", help="the folder that train wrote")
    flags.add_tables(parser)
    option("--out", required=True, type=flags.path, metavar="FILE", help="where to write the scores, as CSV")
    option("--to", metavar="PARTY", help="who gets the scores (default: the label holder)")
    option("--margins", action="store_true", help="write margins, before the link function")
    option("--rounds", type=int, metavar="K", help="use only the first K boosting rounds")
    option("--base-margin", metavar="COLUMN", help="the column of base margins, if its name differs from training")
    flags.add_report(parser)


def run(given: Namespace) -> None:
    """Score new rows, and open the scores to one party."""
    files = flags.files(given.party)
    check_outputs([given.out, given.report], [*files.values(), *parts_in(given.model)])
    requests = {name: request(given, flags.source(given, file, name, files)) for name, file in files.items()}
    with Display(given.quiet) as display:
        outcomes = local.predict(requests, display)
    summarise(given, outcomes)


def request(given: Namespace, source: Source) -> PredictRequest:
    return PredictRequest(source, given.model, given.to, given.rounds, given.base_margin, given.out, given.margins)


def summarise(given: Namespace, outcomes: Mapping[str, PredictOutcome]) -> None:
    first = next(iter(outcomes.values()))
    outcome = outcomes.get(first.to, first)
    where = f", written to {given.out}" if outcome.margins is not None else ""
    say(f"Scores     {counted(outcome.matched, 'row')} for {outcome.to}{where}")
    if unmatched := outcome.rows - outcome.matched:
        say(f"Unmatched  {unmatched:,} of {counted(outcome.rows, 'id')}, which another party lacks: no score")
    conclude(
        outcomes, given.report, to=outcome.to, rows=outcome.rows, matched=outcome.matched, unmatched=unmatched
    )
