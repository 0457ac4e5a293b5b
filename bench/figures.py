"""Numbers and jobs in words, for the tables and the charts alike."""

from typing import Any


def rounded(value: float) -> str:
    """Three significant digits, with no exponent."""
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def duration(seconds: float) -> str:
    unit, name = next(pair for pair in _TIMES if seconds >= pair[0] or pair is _TIMES[-1])
    return f"{rounded(seconds / unit)} {name}" if seconds else "0 s"


def size(count: float) -> str:
    unit, name = next(pair for pair in _SIZES if count >= pair[0] or pair is _SIZES[-1])
    return f"{rounded(count / unit)} {name}"


def shape(spec: dict[str, Any]) -> str:
    if learner := spec["parameters"].get("learner"):
        said = f"{spec['rows']:,} × {spec['features']:,}, learner {learner}"
    elif spec["kind"] in ("train", "online", "interfaces"):
        trees, depth, bins = map(spec["parameters"].get, ("n_estimators", "max_depth", "max_bin"))
        said = f"{spec['rows']:,} × {spec['features']:,}, {bins or 'default'} bins, depth {depth}, {trees} tree"
        said += "s" * (trees > 1) + f"; {spec['test_rows']:,} to score" * spec["scored"]
    elif spec["kind"] == "psi" and spec["few_ids"]:
        said = f"{spec['few_ids']:,} ids against {spec['rows']:,}"
    else:
        said = f"{spec['rows']:,} {'ids a side' if spec['kind'] == 'psi' else 'elements'}"
    return said + ("; {:g} Mbit/s, {:g} ms".format(*spec["link"]) if spec["link"] else "")


_TIMES = ((1, "s"), (1e-3, "ms"), (1e-6, "µs"), (1e-9, "ns"))
_SIZES = ((1e12, "TB"), (1e9, "GB"), (1e6, "MB"), (1e3, "kB"), (1, "B"))
