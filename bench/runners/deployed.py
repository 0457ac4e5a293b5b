"""Training through the command line, as two parties and a dealer that meet over TLS on loopback."""

import json
from pathlib import Path

from bench import data
from bench.deployment import DEALER, as_party, write_job
from bench.processes import Steps, Task, free_addresses, run_together, serve


def train(task: Task) -> Steps:
    names = data.NAMES[: task["parties"]]
    addresses = zip([*names, "dealer"], free_addresses(len(names) + 1), strict=True)
    write_job({name: {"address": address} for name, address in addresses}, {"params": task["parameters"]})
    commands = [DEALER]
    for name in names:
        flags = ["--data", data.table(task, "train", name), "--out", name, "--report", f"{name}.json"]
        commands.append(as_party(name, "train", *flags, *["--label", "y"] * (name == names[0])))
    run_together(commands)
    reports = [json.loads(Path(f"{name}.json").read_text()) for name in names]
    step = {
        "seconds": max(report["train_seconds"] for report in reports),
        "bytes": sum(report["bytes"] for report in reports),
        "rounds": max(report["rounds"] for report in reports),
    }
    return {"train": step}


if __name__ == "__main__":
    serve(train)
