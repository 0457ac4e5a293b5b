"""A job between machines, on loopback: its keys and its job file, in the working folder."""

import json
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from bench import data

SSXGB = [sys.executable, "-m", "xgb"]
JOB = "job.toml"
DEALER = [*SSXGB, "dealer", "--job", JOB, "--key", "dealer.key"]


def write_job(processes: Mapping[str, Mapping[str, str]], tables: Mapping[str, Mapping[str, Any]]) -> None:
    """`processes` has the keys of each party's table and of any dealer's, and `tables` has the job's others."""
    own = {}
    for name, keys in processes.items():
        subprocess.run([*SSXGB, "keygen", name], check=True)
        own[name if name == "dealer" else f"parties.{name}"] = {**keys, "certificate": f"{name}.crt"}
    lines = [f'label_holder = "{data.NAMES[0]}"']
    for title, keys in {**own, **tables}.items():
        lines += [f"[{title}]", *(f"{key} = {json.dumps(value)}" for key, value in keys.items())]
    Path(JOB).write_text("\n".join(lines))


def as_party(name: str, command: str, *flags: object) -> list[str]:
    return [*SSXGB, command, "--job", JOB, "--as", name, "--key", f"{name}.key", *map(str, flags)]
