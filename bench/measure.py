"""Take one job's measurement in one mode."""

import json
import os
import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory

from bench import data, online_data, raw_data
from bench.jobs import Job, Mode
from bench.processes import SCORES, STEPS, TASK, Steps, Task

_ENVIRONMENT = os.environ | {"PYTHONPATH": str(Path(__file__).resolve().parents[1])}
_MAXRSS_UNIT = 1 if sys.platform == "darwin" else 1024
_WRITERS = {
    "train": data.write_tables,
    "psi": data.write_ids,
    "online": online_data.write,
    "interfaces": raw_data.write,
}


class RunnerError(Exception):
    """A runner failed. The message is the end of its output."""


def warm_compile_cache() -> None:
    code = "import mpc.roles, xgb.run.connection as connection; connection.load_kernels()"
    subprocess.run([sys.executable, "-c", code], env=_ENVIRONMENT, check=True)


@contextmanager
def prepared(job: Job, bank: Path | None, aside: Executor) -> Iterator[Task]:
    """The job as a runner's task, with its inputs on disk.

    Work on arrays goes `aside`, to another process, because a child's peak memory starts from its parent's.
    """
    with TemporaryDirectory(prefix="ssxgb-bench-") as folder:
        task = asdict(job) | {"data": str(bank.resolve()) if job.bank and bank else folder}
        if job.kind in _WRITERS and not job.bank:
            aside.submit(_WRITERS[job.kind], task).result()
        yield task


def measure(task: Task, mode: Mode, repeat: int, secretflow: str | None, aside: Executor) -> Steps:
    """Each step as it went in the repeat with the median time, the slower of two, with all the times."""
    runner = mode.runners[task["kind"]]
    command = [secretflow if secretflow and runner == "secretflow" else sys.executable]
    task = task | {"parameters": task["parameters"] | mode.parameters, "options": mode.options}
    repeats = [
        _run_once([*command, "-m", f"bench.runners.{runner}"], task, aside)
        for _ in range(repeat if mode.repeated else 1)
    ]
    return {name: median([steps[name] for steps in repeats]) for name in repeats[0]}


def median(steps: list[dict]) -> dict:
    ordered = sorted(steps, key=lambda step: step["seconds"])
    return ordered[len(ordered) // 2] | {"all_seconds": [step["seconds"] for step in steps]}


def _run_once(command: list[str], task: Task, aside: Executor) -> Steps:
    with TemporaryDirectory(prefix="ssxgb-bench-") as name:
        folder, log = Path(name), Path(name, "log")
        (folder / TASK).write_text(json.dumps(task))
        with (
            log.open("wb") as output,
            subprocess.Popen(command, cwd=folder, env=_ENVIRONMENT, stdout=output, stderr=output) as process,
        ):
            _, status, usage = os.wait4(process.pid, 0)  # its peak is that of the largest process that it reaped
        if status:
            raise RunnerError(log.read_text(errors="replace")[-3000:] or f"it ended with status {status}")
        steps = json.loads((folder / STEPS).read_text())
        peak = max(usage.ru_maxrss * _MAXRSS_UNIT, *(step.pop("peak_memory", 0) for step in steps.values()))
        first = next(iter(steps.values()))
        first["peak_memory"] = peak
        if (folder / SCORES).exists():
            first["accuracy"] = aside.submit(data.accuracy, task, folder / SCORES).result()
        return steps
