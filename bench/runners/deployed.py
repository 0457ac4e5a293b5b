"""Training through the command line, as two parties and a dealer that meet over TLS on loopback."""

import json
import subprocess
import sys
from pathlib import Path

from bench import data
from bench.processes import Steps, Task, free_addresses, run_together, serve

_SSXGB = [sys.executable, "-c", "import sys; from xgb.cli import main; sys.exit(main())"]


def train(task: Task) -> Steps:
    names = data.NAMES[: task["parties"]]
    lines = ['mode = "ss"', f'label_holder = "{names[0]}"']
    for name, address in zip([*names, "dealer"], free_addresses(len(names) + 1), strict=True):
        subprocess.run([*_SSXGB, "keygen", name], check=True)
        section = name if name == "dealer" else f"parties.{name}"
        lines += [f"[{section}]", f'address = "{address}"', f'certificate = "{name}.crt"']
    lines += ["[params]", *(f"{name} = {json.dumps(value)}" for name, value in task["parameters"].items())]
    Path("job.toml").write_text("\n".join(lines))

    commands = [[*_SSXGB, "dealer", "--job", "job.toml", "--key", "dealer.key"]]
    for name in names:
        command = f"train --job job.toml --as {name} --key {name}.key --out {name} --report {name}.json"
        label = ["--label", "y"] if name == names[0] else []
        commands.append([*_SSXGB, *command.split(), "--data", str(data.table(task, "train", name)), *label])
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
