"""ssxgb check, and ssxgb dealer"""

from argparse import Namespace
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from mpc.errors import InputError
from mpc.links import DEALER
from mpc.net.probe import Route
from xgb import limits
from xgb.cli import flags
from xgb.cli.parser import command
from xgb.cli.serve import until_stopped, wait_for_ever
from xgb.cli.session import add_joining, dealing, session
from xgb.cli.summary import say, size
from xgb.tasks.check import Check
from xgb.text import counted

if TYPE_CHECKING:
    from xgb.run.job_file import JobFile


def add(commands: Any) -> None:
    parser = command(commands, Check.name, run_check, "--job FILE [--as NAME --key FILE] [options]")
    add_joining(parser, Check)
    option = parser.add_argument
    option("--rows", type=int, metavar="N", help="estimate for this many rows")
    option("--columns", type=int, metavar="N", help="and this many feature columns, of all parties together")
    option("--id", action="append", metavar="COLUMN", help="a column of --data that is an id")
    option("--label", metavar="COLUMN", help="the column of --data that is the label")
    flags.add_read_options(parser)

    parser = command(commands, DEALER, run_dealer, "--job FILE --key FILE [options]")
    parser.add_argument("--job", required=True, type=flags.path, metavar="FILE", help="the job file")
    parser.add_argument("--key", required=True, type=flags.path, metavar="FILE", help="the dealer's private key")
    parser.add_argument("--forever", action="store_true", help="serve any number of commands, also at once")
    flags.add_workers(parser)


def run_dealer(given: Namespace) -> None:
    """Be the dealer of a job, for whichever one command the parties run, or for all until it is stopped."""
    with dealing(given) as dealer:
        work = flags.workers(given, DEALER, dealer.endpoints) if "workers" in given else {}
        if getattr(given, "forever", False):
            with until_stopped(), dealer.dealing(**work):
                wait_for_ever()
            return
        dealer.deal(**work)
    _show_routes(dealer.routes)
    say(f"Finished   {', '.join(name for name in dealer.endpoints if name != DEALER)} have all that they need")


def run_check(given: Namespace) -> None:
    """Check a job file and its links, and estimate what training will cost.

    With --as and --key, all parties run this at once, and any dealer runs ssxgb dealer.
    """
    from xgb.run.job_file import read_job

    if given.job is None:
        raise InputError("name the job file with --job")
    _show_job(job := read_job(given.job))
    if given.me == DEALER and given.key is not None:
        return run_dealer(given)
    routes: list[Route] = []
    if given.me is None and given.key is None and given.data is None:
        rows, widths = _assumed(given, job)
    else:
        with session(given) as parties:
            rows, widths = _assumed(given, job)
            read = parties.run()[given.me]
        rows, widths, routes = rows or read.rows, widths or read.widths, read.routes
    _show_routes(routes)
    if rows:
        _show_estimates(job, rows, widths, routes)
    else:
        say("Estimate   needs --rows and --columns, or --data at every party")


def _assumed(given: Namespace, job: JobFile) -> tuple[int, tuple[int, ...]]:
    """The rows and the widths of numeric columns without blanks, dealt evenly to the parties."""
    if given.rows is None and given.columns is None:
        return 0, ()
    if min(given.rows or 0, given.columns or 0) < 1:
        raise InputError("an estimate needs both --rows and --columns, each at least 1")
    from xgb.data.questions import padded

    limits.check_size("the job", given.rows, columns := -(-given.columns // len(job.parties)))
    rows = (parameters := job.parameters({}, {})).training_rows(given.rows)
    return rows, tuple(
        job.widths.get(name, padded(columns * parameters.column_width(rows))) for name in job.parties
    )


def _show_job(job: JobFile) -> None:
    say(f"Job        mode {job.mode}; {job.label_holder} holds the label")
    for name, endpoint in job.endpoints.items():
        say(f"Process    {name}, {f'at {endpoint.address}' if endpoint.address else 'which only dials out'}")
        say(f"           {job.fingerprints[name]}")
    given = [f"{key} to {', '.join(names)}" for key, names in job.listed.items() if names]
    say(f"Consent    {'; '.join(given) or 'to nothing'}")


def _show_routes(routes: Sequence[Route]) -> None:
    for route in routes:
        say(
            f"Link       {route.sender} to {route.receiver}: bandwidth {route.rate * 8e-6:,.1f} Mbit/s, "
            f"latency {route.round_trip * 1e3:,.2f} ms there and back"
        )


def _show_estimates(job: JobFile, rows: int, widths: tuple[int, ...], routes: Sequence[Route]) -> None:
    """One for each back end that these parties could use, the job's own first."""
    from xgb.learners import learner_of

    parameters = job.parameters({}, {})
    learner, objective = learner_of(parameters), parameters.as_objective()
    if objective.most_classes > 2 and parameters.num_class is None:
        raise InputError(f"an estimate for {objective.name} needs num_class under [params]")
    shape = learner.shape(
        parameters, job.parties, job.label_holder, widths, rows, objective.outputs(parameters.num_class or 1)
    )
    say(
        f"Estimate   for training {counted(parameters.iterations, parameters.iteration)} "
        f"on {counted(rows, 'row')}, {counted(shape.width, 'candidate split')}, of which "
        + ", ".join(map("{0[0]} {0[1]:,}".format, zip(job.parties, widths, strict=True)))
    )
    own, choice = DEALER in job.endpoints, parameters.traits.shared and len(job.parties) == 2
    for dealer in (own, not own) if choice else (own,):
        cost, memory = learner.estimate(shape, dealer), sum(learner.memory(shape, dealer).values())
        links = (
            f"{_duration(_link_seconds(cost.traffic, cost.rounds, routes, dealer))} on these links"
            if routes
            else "the links' time"
        )
        say(
            *[f"Back end   {'with' if dealer else 'without'} a dealer"] * choice,
            f"Traffic    about {size(cost.traffic)} on all links, in {counted(cost.rounds, 'round')} of messages",
            f"Memory     about {size(memory)} at each party",
            f"Time       about {_duration(cost.seconds)} on one core of each machine, plus {links}",
        )


def _link_seconds(traffic: int, rounds: int, routes: Sequence[Route], dealer: bool) -> float:
    """The routes into the parties share the traffic about equally, and the slowest sets the pace."""
    between = [route for route in routes if DEALER not in (route.sender, route.receiver)]
    used = between + [route for route in routes if dealer and route.sender == DEALER]
    sending = traffic / (len(used) if dealer else len(used) / 2) / min(route.rate for route in used)
    return sending + rounds * max(route.round_trip for route in between) / 2


def _duration(seconds: float) -> str:
    unit, name = (3600, "h") if seconds >= 7200 else (60, "min") if seconds >= 120 else (1, "s")
    return f"{seconds / unit:,.1f} {name}"
