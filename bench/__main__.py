"""Measure jobs, add them to DIR/results.json, and redraw results.md and the charts from that file.

For the models' quality on raw tables, see python -m bench.quality.
"""

import argparse
import math
import multiprocessing
import os
import shutil
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any

from bench import data
from bench.figures import duration
from bench.jobs import GROUPS, JOBS, MODES, SLOW_LINK, Job
from bench.measure import RunnerError, measure, prepared, warm_compile_cache
from bench.results import Results
from bench.tables import markdown
from mpc.errors import InputError

_BANK_FILES = (*(f"{part}_{name}.csv" for part in ("train", "test") for name in data.NAMES[:2]), data.ENCODED)
_BANK_HELP = """UCI's Bank Marketing data, split 80/20 and in the same row order everywhere: train_alice.csv and
test_alice.csv with the first 8 columns and the label y, train_bob.csv and test_bob.csv with the other 8, and for
the peers encoded.npz, with text as integer codes: arrays a, b and y, and at, bt and yt for the test rows. Without
it, the bank jobs run on synthetic data of the same shape"""


def _at_least(least: float, kind: type = float) -> Callable[[str], Any]:
    def number(text: str) -> Any:
        if not least <= kind(text) < math.inf:
            raise argparse.ArgumentTypeError(f"must be at least {least}")
        return kind(text)

    return number


def parse(argv: list[str] | None) -> argparse.Namespace:
    groups = " ".join(f"{group.capitalize()}: {', '.join(jobs)}." for group, jobs in GROUPS.items())
    parser = argparse.ArgumentParser("python -m bench", description=__doc__)
    add = parser.add_argument
    add("jobs", nargs="*", metavar="JOB", help=f"a job or a whole group; with none, only redraw. {groups}")
    add("--modes", nargs="+", choices=MODES, metavar="MODE", help=f"of each job's modes, only: {', '.join(MODES)}")
    add("--secretflow", metavar="PYTHON", help="a Python 3.10 with secretflow-lite 1.13, for the modes sf-*")
    add("--bank", type=Path, metavar="FOLDER", help=_BANK_HELP)
    add("--bandwidth", type=_at_least(0.1), metavar="MBIT/S", help="slow every link to this, each way (100)")
    add("--latency", type=_at_least(0), metavar="MS", help="slow every link to this round trip (20)")
    add("--rows", type=_at_least(100, int), help="use this many rows, elements or ids, on synthetic data")
    add("--trees", type=_at_least(1, int), help="train this many rounds")
    add(
        "--repeat",
        type=_at_least(1, int),
        default=3,
        help="default 3; SecretFlow, Ray, ss-cold and interfaces run once",
    )
    add("--out", type=Path, default=Path("bench-results"), metavar="DIR", help="default bench-results")
    arguments = parser.parse_args(argv)
    for name in arguments.jobs:
        if name not in JOBS and name not in GROUPS:
            parser.error(f"there is no job {name!r}; see --help")
    for name in _BANK_FILES if arguments.bank else ():
        if not (arguments.bank / name).is_file():
            parser.error(f"--bank: {arguments.bank} has no {name}")
    if arguments.secretflow:
        if not (python := shutil.which(arguments.secretflow)):
            parser.error(f"--secretflow: {arguments.secretflow} is not a program")
        arguments.secretflow = os.path.abspath(python or "")  # not resolved: a virtual environment's is a link
    return arguments


def chosen(arguments: argparse.Namespace) -> Iterator[tuple[str, Job]]:
    """The jobs as asked for. One that differs from the standard says so in its name, and is stored apart."""
    for name in dict.fromkeys(name for given in arguments.jobs for name in GROUPS.get(given, [given])):
        job, changes = JOBS[name], []
        if job.bank and (arguments.rows or not arguments.bank):
            job = replace(job, bank=False, title=job.title.replace("Bank", "Synthetic, in the bank's shape"))
            changes.append("synthetic")
        if arguments.rows:
            job = replace(job, rows=arguments.rows, test_rows=min(job.test_rows, arguments.rows))
            changes.append(f"{arguments.rows} rows")
        if arguments.trees and "n_estimators" in job.parameters:
            job = replace(job, parameters=job.parameters | {"n_estimators": arguments.trees})
            changes.append(f"{arguments.trees} trees")
        if (arguments.bandwidth or arguments.latency is not None) and job.kind in ("train", "psi"):
            latency = SLOW_LINK[1] if arguments.latency is None else arguments.latency
            if (link := (arguments.bandwidth or SLOW_LINK[0], latency)) != job.link:
                job = replace(job, link=link)
                changes.append("{:g} Mbit/s, {:g} ms".format(*link))
        modes = tuple(
            mode
            for mode in job.modes
            if mode in (arguments.modes or MODES)
            and (arguments.secretflow or not mode.startswith("sf-"))
            and (MODES[mode].fits_slow_links or not job.link)
        )
        if modes:
            yield name + f" ({', '.join(changes)})" * bool(changes), replace(job, modes=modes)


def command(arguments: argparse.Namespace) -> str:
    """The command line, without this machine's paths."""
    words = ["python -m bench", *arguments.jobs]
    words += ["--modes", *arguments.modes] if arguments.modes else []
    words += ["--secretflow PYTHON"] * bool(arguments.secretflow) + ["--bank FOLDER"] * bool(arguments.bank)
    for option in "bandwidth", "latency", "rows", "trees", "repeat":
        if (value := getattr(arguments, option)) is not None:
            words.append(f"--{option} {value:.10g}")
    return " ".join(words)


def _measure_all(arguments: argparse.Namespace, results: Results, path: Path) -> int:
    """Returns how many measurements failed. Each of the others is saved at once."""
    if not (jobs := dict(chosen(arguments))):
        raise InputError("none of these jobs has a mode to run; the modes sf-* need --secretflow and fast links")
    warm_compile_cache()
    results.begin_run(command(arguments))
    failures = 0
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as aside:
        for name, job in jobs.items():
            with prepared(job, arguments.bank, aside) as task:
                for mode in job.modes:
                    print(f"{name}, {mode}: ", end="", file=sys.stderr, flush=True)
                    try:
                        steps = measure(task, MODES[mode], arguments.repeat, arguments.secretflow, aside)
                    except RunnerError as error:
                        failures += 1
                        print(f"failed\n{error}", file=sys.stderr)
                        continue
                    results.add(name, job, mode, steps)
                    results.save(path)
                    times = (f"{title} {duration(step['seconds'])}" for title, step in steps.items())
                    print(", ".join(times), file=sys.stderr)
    return failures


def main(argv: list[str] | None = None) -> int:
    arguments = parse(argv)
    path = arguments.out / "results.json"
    try:
        if not arguments.jobs and not path.exists():
            raise InputError(f"there is no {path} to redraw; name a job, such as bank, or see --help")
        results = Results.load(path)
        arguments.out.mkdir(parents=True, exist_ok=True)
        failures = _measure_all(arguments, results, path) if arguments.jobs else 0
    except (InputError, OSError) as error:
        print(f"python -m bench: {error}", file=sys.stderr)
        return 2
    from bench.charts import draw  # only now, or its memory would count in the runners' peaks

    (arguments.out / "results.md").write_text(text := markdown(results), encoding="utf-8")
    draw(results, arguments.out)
    print(text, end="")
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
