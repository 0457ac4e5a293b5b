"""The `ssxgb` command. Each command's module has `add`, which declares its flags and the function that runs it.

Nothing here imports Numba or Polars until a command needs them, so that help is quick.
"""

import atexit
import gc
import io
import os
import sys
from collections.abc import Sequence

from mpc.errors import InputError, PeerError
from xgb.text import cause_of, printable

_TASKS = {"demo", "screen", "train", "evaluate", "predict", "importance", "reveal", "psi"}


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command, and return the exit code."""
    atexit.register(gc.freeze)  # or Python takes Numba and Polars apart before it exits, object by object
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        _run(sys.argv[1:] if arguments is None else arguments)
        sys.stdout.flush()
    except KeyboardInterrupt as interrupt:
        print("ssxgb: interrupted", *interrupt.args, sep="; ", file=sys.stderr)
        return 130
    except BrokenPipeError:  # whoever read the output has gone
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (InputError, PeerError, OSError, MemoryError) as error:
        print(f"ssxgb: error: {printable(cause_of(error))}", file=sys.stderr)
        return 2 if isinstance(error, InputError) else 1
    return 0


def _simulates(arguments: Sequence[str]) -> bool:
    """A guess, made before the parser is imported. A wrong one only costs time."""
    flags = {each.partition("=")[0] for each in arguments}
    return not (_TASKS.isdisjoint(arguments[:1]) or flags & {"--job", "--help", "-h"})


def _run(arguments: Sequence[str]) -> None:
    if _simulates(arguments):
        from mpc.host import start_host

        start_host("xgb.run.connection:load_kernels")
    from xgb.cli import (
        audit,
        check,
        demo,
        evaluate,
        importance,
        inspect,
        predict,
        psi,
        reveal,
        screen,
        serve,
        session,
        setup,
        split,
        train,
    )
    from xgb.cli.parser import Parser, ShowVersion

    parser = Parser(
        prog="ssxgb", description="XGBoost on columns that several organisations keep from each other."
    )
    parser.add_argument("--version", action=ShowVersion, nargs=0, help="show the version and exit")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND")
    for module in (
        demo,
        screen,
        train,
        evaluate,
        predict,
        importance,
        reveal,
        psi,
        split,
        inspect,
        setup,
        check,
        serve,
        audit,
    ):
        module.add(commands)
    try:
        given = parser.parse_args(arguments or ["--help"])
    except InputError as error:
        if (failed := commands.choices.get(arguments[0])) and (
            failed.get_default("kind") or arguments[0] == "dealer"
        ):
            session.excuse(failed, arguments, error)
        raise
    if "run" not in given:
        parser.error("name a command")
    given.run(given)
