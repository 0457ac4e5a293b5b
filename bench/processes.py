"""Starting programs, and what passes between the launcher and a runner. SecretFlow's Python 3.10 imports this."""

import json
import socket
import subprocess
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

TASK, STEPS, SCORES = "task.json", "steps.json", "scores.npy"

Task = dict[str, Any]
Steps = dict[str, dict[str, Any]]


def serve(measure: Callable[[Task], Steps]) -> None:
    """Be a runner."""
    steps = measure(json.loads(Path(TASK).read_text()))
    Path(STEPS).write_text(json.dumps(steps))


def free_addresses(count: int) -> list[str]:
    with ExitStack() as stack:
        listeners = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [f"127.0.0.1:{listener.getsockname()[1]}" for listener in listeners]


def run_together(commands: Sequence[Sequence[str]]) -> None:
    """Run the commands side by side until all have finished, or one fails."""
    with ExitStack() as stack:
        processes = []
        for command in commands:
            processes.append(stack.enter_context(subprocess.Popen(command)))
            stack.callback(processes[-1].kill)
        while not any(codes := [process.poll() for process in processes]) and None in codes:
            time.sleep(0.1)
    if any(codes):
        raise SystemExit(f"the processes' exit codes were {codes}")
