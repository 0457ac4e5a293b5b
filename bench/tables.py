"""The results as Markdown."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise, product
from typing import Any

from bench.figures import duration, rounded, shape, size
from bench.jobs import GROWTH, INTERFACES, MODES, PROFILED, through
from bench.questions import QUESTIONS, Question
from bench.raw_data import EXPLAINED
from bench.results import Results

_SERIAL_PHASES = ("splits", "leaves")
_ONE_TIME_PHASES = ("binning", "setup", "starting workers", "other")
_PROJECTED_CORES, _PROJECTED_ROWS, _PROJECTED_LINK = 32, (10**7, 10**8), 10e9 / 8

_NOTES = """\
Times are medians, and leave out start-up and reading the tables. Training includes binning, one-time work and the
dealer. Traffic is over all links, the dealer's too; SecretFlow has no separate dealer. Memory is the peak of the
largest process, over all steps. A † marks a ratio between separate runs."""
_INTERFACES_METHOD = """\
The tables have text ids in different orders, amounts, dates, categories and blanks. The engine's time is that of
matching and the protocols. The others are all that the user waits for, and in brackets a multiple of the engine's.
The command line starts anew for each step, and reads CSV files. The estimators get one pandas frame that is
already joined, and match no ids. The standing partner is asked through `xgb.connect` with pandas frames, over TLS,
and matches an id only once.

"""


def markdown(results: Results) -> str:
    sections = [
        *(_answer(results, question) for question in QUESTIONS),
        _online(results),
        _interfaces(results),
        _growth(results),
        *(_breakdown(results, results.find(name), mode) for name, mode in PROFILED),
        _floors(results),
        _projection(results, *PROFILED[-1]),
        _runs(results),
    ]
    return "\n\n".join(["# Benchmark results", _NOTES, *filter(None, sections)]) + "\n"


def _section(title: str, header: str, rows: Iterable[Sequence[str]], text: str = "") -> str:
    lines = [f"| {' | '.join(row)} |" for row in rows]
    table = "\n".join([f"| {header} |", "|---" * (header.count("|") + 1) + "|", *lines])
    return "\n\n".join(filter(None, [f"## {title}", text, table])) if lines else ""


def _answer(results: Results, question: Question) -> str:
    """A column that is the same in every row goes above the table, and an empty one is left out."""
    names = [name for base in question.jobs for name in results.jobs if name.split()[0] == base]
    rows = [row for name in names for row in _rows(results, question, name)]
    specs = [results.jobs[name]["spec"] for name in names]
    shapes = "".join(f"- {spec['title']}: {shape(spec)}\n" for spec in specs).rstrip()
    each, last = " a tree" * question.a_tree, question.more.replace("peak_", "").capitalize()
    unit = question.against or MODES[question.base].title
    headers = ["Job", "Step", "System", f"Time{each}", f"× {unit}", f"Traffic{each}", last]
    columns = [set(column) for column in zip(*rows, strict=True)]
    kept = [k for k, cells in enumerate(columns) if (len(cells) > 1 if k < 2 else any(cells))]
    header = " | ".join(headers[k] for k in kept)
    return _section(question.title, header, ([row[k] for k in kept] for row in rows), shapes)


def _rows(results: Results, question: Question, name: str) -> Iterator[list[str]]:
    spec, modes = results.jobs[name]["spec"], results.jobs[name]["modes"]
    tasks = dict.fromkeys(task for mode in modes.values() for task in mode["steps"])
    for task, mode in product([question.step] if question.step else tasks, question.modes):
        if step := results.step(name, mode, task):
            trees = step.get("trees", spec["parameters"]["n_estimators"]) if question.a_tree else 1
            time, traffic, rounds = _costs(step, trees)
            ratio = ""
            if base := results.step(name, peer := question.base or mode, question.against or task):
                apart = modes[mode]["run"] != modes[peer]["run"]
                ratio = rounded(step["seconds"] / base["seconds"]) + " †" * apart
            more = {
                "rounds": rounds,
                "peak_memory": size(step["peak_memory"]) if "peak_memory" in step else "",
                "accuracy": ", ".join(f"{key} {value:.4g}" for key, value in step.get("accuracy", {}).items()),
            }
            yield [spec["title"], task, MODES[mode].title, time, ratio, traffic, more[question.more]]


def _costs(step: dict[str, Any], parts: int = 1) -> list[str]:
    return [
        duration(step["seconds"] / parts),
        size(step["bytes"] / parts) if "bytes" in step else "",
        f"{step['rounds'] / parts:,.0f}" if "rounds" in step else "",
    ]


def _online(results: Results) -> str:
    rows, shapes = [], ""
    for name, job in results.jobs.items():
        if job["spec"]["kind"] != "online":
            continue
        shapes += f"- {job['spec']['title']}: {shape(job['spec'])}; {job['spec']['test_rows']:,} requests\n"
        clear = results.step(name, "http-xgboost", "one client")
        for mode, measured in job["modes"].items():
            one, many = measured["steps"]["one client"], measured["steps"]["many clients"]
            apart = clear and measured["run"] != job["modes"]["http-xgboost"]["run"]
            rows.append(
                [
                    job["spec"]["title"],
                    MODES[mode].title,
                    duration(one["seconds"]),
                    rounded(one["seconds"] / clear["seconds"]) + " †" * bool(apart) if clear else "",
                    rounded(one["p99"] / one["seconds"]),
                    rounded(many["per_second"]),
                    rounded(many["per_second"] / one["per_second"]),
                    " → ".join(map(size, many["memory"])),
                ]
            )
    text = (
        f"{shapes}\nEach request has one row, and its score is checked against the whole table's. The rows are "
        "the partner's. Memory is that of all serving processes, before and after the requests of 32 clients."
    )
    header = "Job | System | Median | × XGBoost | p99 ÷ median | 32 clients, a second | × one client | Memory"
    return _section("Online scoring", header, rows, text)


def _interfaces(results: Results) -> str:
    """A table for each job: a row for each step, and a column for each interface on each back end."""

    def cell(name: str, title: str, interface: str, dealer: bool) -> str:
        mode, engine, modes = through(interface, dealer), through("engine", dealer), results.jobs[name]["modes"]
        if not (step := results.step(name, mode, title)):
            return ""
        if mode == engine or not (base := results.step(name, engine, title)):
            return duration(step["seconds"])
        apart = " †" * (modes[mode]["run"] != modes[engine]["run"])
        return f"{duration(step['seconds'])} ({rounded(round(step['seconds'] / base['seconds'], 1))}×{apart})"

    columns, sections = list(product((True, False), INTERFACES)), []
    header = " | ".join(INTERFACES[each] + ", no dealer" * (not dealer) for dealer, each in columns)
    method = _INTERFACES_METHOD
    for name, job in results.jobs.items():
        if (spec := job["spec"])["kind"] == "interfaces":
            titles = dict.fromkeys(title for mode in job["modes"].values() for title in mode["steps"])
            rows = [[title, *(cell(name, title, each, dealer) for dealer, each in columns)] for title in titles]
            text = f"{method}- {shape(spec)}; {spec['test_rows']:,} to score and evaluate, {EXPLAINED} to explain"
            sections.append(
                _section(f"Through each interface: {spec['title'].lower()}", f"Step | {header}", rows, text)
            )
            method = ""
    return "\n\n".join(sections)


def _growth(results: Results) -> str:
    rows = []
    for what, names in GROWTH.items():
        for small, large in pairwise(names):
            if (before := results.step(small, "ss")) and (after := results.step(large, "ss")):
                ratios = [f"{rounded(after[key] / before[key])}×" for key in ("seconds", "bytes", "peak_memory")]
                rows.append([what, shape(results.jobs[small]["spec"]), *ratios])
    return _section("Growth", "Ten times the | From | Time | Traffic | Memory", rows)


def _breakdown(results: Results, name: str, mode: str) -> str:
    if not (step := results.step(name, mode)):
        return ""
    phases = sorted(step["phases"].items(), key=lambda item: -item[1]["seconds"])
    rows = [[phase, f"{cost['seconds'] / step['seconds']:.0%}", *_costs(cost)] for phase, cost in phases]
    text = "Times are the label holder's, and include its waits for the others."
    title = f"{results.jobs[name]['spec']['title']}, by phase: {MODES[mode].title}"
    return _section(title, "Phase | Share | Time | Traffic | Rounds", rows, text)


def _floors(results: Results) -> str:
    jobs = [job for job in results.jobs.values() if job["spec"]["kind"] == "floors"]
    steps = max(jobs, key=lambda job: job["spec"]["rows"])["modes"]["machine"]["steps"] if jobs else {}
    rows = [
        [name, step["unit"], duration(each := step["seconds"] / step["amount"]), rounded(1e-6 / each)]
        for name, step in steps.items()
    ]
    text = "The best of five, each alone on one core. Loopback is a Unix socket pair between two processes."
    return _section("Floors", "Piece | Unit | Time for one | Millions a second", rows, text)


def _projection(results: Results, name: str, mode: str) -> str:
    """Amdahl's law. Only the work and the traffic on rows grow with the rows, and only that work is shared out."""
    if not (step := results.step(name, mode)):
        return ""
    spec, phases = results.jobs[name]["spec"], step["phases"]

    def per_tree(key: str, names: Iterable[str]) -> float:
        return sum(phases[phase][key] for phase in names) / step["trees"]

    on_rows = phases.keys() - {*_SERIAL_PHASES, *_ONE_TIME_PHASES}
    serial, parallel = per_tree("seconds", _SERIAL_PHASES), per_tree("seconds", on_rows)
    rows = []
    for count in _PROJECTED_ROWS:
        scale = count / spec["rows"]
        times = [duration(serial + parallel * scale / cores) for cores in (1, _PROJECTED_CORES)]
        traffic = per_tree("bytes", _SERIAL_PHASES) + per_tree("bytes", on_rows) * scale
        rows.append([f"{count:,}", *times, size(traffic), duration(traffic / _PROJECTED_LINK)])
    text = (
        f"Measured on {shape(spec)}: a tree takes {duration(serial + parallel)}, of which "
        f"{serial / (serial + parallel):.1%} is serial, the choice of splits and leaves.\n\n"
        "**The table is a projection, not a measurement.** It is for one tree, without one-time work. It assumes "
        "that each party and the dealer has that many cores, and that the work on rows divides evenly among them. "
        "Where the traffic takes longer than the work, the links set the pace."
    )
    header = f"Rows | One core each | {_PROJECTED_CORES} cores each | Traffic | That traffic at 10 Gbit/s"
    return _section("Projection", header, rows, text)


def _runs(results: Results) -> str:
    used = sorted({mode["run"] for job in results.jobs.values() for mode in job["modes"].values()})
    rows = [
        [f"`{run['command']}`", run["date"], run["hardware"], ", ".join(map(" ".join, run["versions"].items()))]
        for run in (results.runs[index] for index in used)
    ]
    return _section("Runs", "Command | Date | Hardware | Versions", rows)
