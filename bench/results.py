"""The results file, to which every run adds. A new measurement replaces the last of its job and mode."""

import json
import os
import platform
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

import cpuinfo

from bench.jobs import Job
from bench.processes import Steps
from mpc.errors import InputError

VERSION = 1


@dataclass
class Results:
    """`jobs[name]` has the job's `spec`, and for each of its `modes` the `steps` and a place in `runs`."""

    runs: list[dict[str, Any]] = field(default_factory=list)
    jobs: dict[str, dict[str, Any]] = field(default_factory=dict)

    @classmethod
    def load(cls, path: Path) -> Results:
        if not path.exists():
            return cls()
        try:
            stored = json.loads(path.read_bytes())
            if stored["version"] == VERSION:
                return cls(stored["runs"], stored["jobs"])
        except ValueError, TypeError, KeyError:
            pass
        raise InputError(f"{path} is not a results file of version {VERSION}; choose another --out")

    def save(self, path: Path) -> None:
        draft = path.with_suffix(".part")
        draft.write_text(json.dumps({"version": VERSION, **asdict(self)}, indent=1) + "\n")
        draft.replace(path)

    def begin_run(self, command: str) -> None:
        memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
        processor = cpuinfo.get_cpu_info().get("brand_raw", platform.machine())
        self.runs.append(
            {
                "command": command,
                "date": datetime.now(UTC).date().isoformat(),
                "hardware": f"{processor}, {os.cpu_count()} cores, {memory / 2**30:.0f} GiB, {platform.system()}",
                "versions": {"Python": platform.python_version()}
                | {name: version(name) for name in ("ssxgb", "numba", "numpy")},
            }
        )

    def add(self, name: str, job: Job, mode: str, steps: Steps) -> None:
        """Record a measurement of the current run. Those of another job of the same name are dropped."""
        spec = json.loads(json.dumps({key: value for key, value in asdict(job).items() if key != "modes"}))
        if self.jobs.get(name, {}).get("spec") != spec:
            self.jobs[name] = {"spec": spec, "modes": {}}
        for step in steps.values():
            self.runs[-1]["versions"] |= step.pop("versions", {})
        self.jobs[name]["modes"][mode] = {"run": len(self.runs) - 1, "steps": steps}

    def find(self, name: str) -> str:
        """The name under which a job is stored: without the bank's data, its stand-in has to do."""
        return name if name in self.jobs else f"{name} (synthetic)"

    def step(self, name: str, mode: str, step: str = "train") -> dict[str, Any] | None:
        return self.jobs.get(name, {}).get("modes", {}).get(mode, {}).get("steps", {}).get(step)
