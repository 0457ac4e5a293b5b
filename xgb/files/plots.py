"""Plots of the learning curve and of importances. They need Matplotlib, which the extra `plot` installs."""

import warnings
from collections.abc import Mapping, Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from mpc.errors import InputError
from xgb.files.output import atomic
from xgb.text import printable

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_FORMATS = (".png", ".svg", ".pdf")
_MOST_BARS = 30
# Matplotlib's own font has no Chinese, Japanese or Korean. It falls back on those of these that are installed.
_WIDE_FONTS = ("Noto Sans CJK SC", "Noto Sans CJK JP", "PingFang SC", "Hiragino Sans GB", "WenQuanYi Zen Hei")


def check(path: Path | None) -> None:
    """Refuse, before the work is done, a plot that could not be drawn."""
    if path and path.suffix.lower() not in _FORMATS:
        raise InputError(f"cannot draw {path}: the name must end in {', '.join(_FORMATS)}")
    if path and find_spec("matplotlib") is None:
        raise InputError("plots need Matplotlib: pip install 'ssxgb[plot]'")


def save(figure: Figure, path: Path) -> list[str]:
    """Write the figure, and return a note if the fonts lack some letters. SVG leaves the fonts to its viewer."""
    from matplotlib import rc_context

    kind = path.suffix[1:].lower()
    with (
        atomic(path) as file,
        rc_context({"svg.fonttype": "none"}),
        warnings.catch_warnings(record=True) as caught,
    ):
        figure.savefig(file, format=kind, dpi=150)
    lacking = kind != "svg" and any("Glyph" in str(each.message) for each in caught)
    return [f"The installed fonts lack some letters in {path}; an .svg file would show them."] * lacking


def fonts() -> list[str]:
    """For users' text."""
    from matplotlib.font_manager import get_font_names

    return ["DejaVu Sans", *(name for name in _WIDE_FONTS if name in get_font_names())]


def learning_curve(
    history: Sequence[Mapping[str, float]],
    inherited: int = 0,
    kept: int | None = None,
    iteration: str = "iteration",
) -> Figure:
    """A panel for each metric. `history` follows `inherited` iterations, and `kept` is marked if it ends later."""
    from matplotlib.figure import Figure
    from matplotlib.ticker import MaxNLocator

    names = list(dict.fromkeys(name for metrics in history for name in metrics))
    panels = list(dict.fromkeys(name.partition("-")[2] for name in names))
    if not panels:
        raise InputError("there is no learning curve to draw: no metric was opened to this party")
    figure = Figure((5.5 * len(panels), 3.8), layout="constrained")
    for axes, metric in zip(figure.subplots(1, len(panels), squeeze=False)[0], panels, strict=True):
        for rows, colour in ("train", "C0"), ("validation", "C1"):
            name = f"{rows}-{metric}"
            if points := {k: each[name] for k, each in enumerate(history, inherited + 1) if name in each}:
                axes.plot(list(points), list(points.values()), colour + ".-"[len(points) > 50 :], label=rows)
        if kept is not None and kept < inherited + len(history):
            axes.axvline(kept, color="grey", linestyle="--", label=f"kept: the first {kept}")
        axes.set_xlabel(iteration)
        axes.set_ylabel(printable(metric), parse_math=False)
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(alpha=0.25)
        axes.legend(frameon=False)
    return figure


def importances(found: Mapping[str, Mapping[str, Mapping[str, float]]], by: str = "total_gain") -> Figure:
    """Bars for the features that matter most, coloured by party. `found` has each party's importances."""
    from matplotlib.figure import Figure

    ranked = [(figures[by], party, name) for party, own in found.items() for name, figures in own.items()]
    shown = sorted(ranked, key=lambda bar: -bar[0])[:_MOST_BARS]
    figure = Figure((7, 1.4 + 0.25 * len(shown)), layout="constrained")
    axes = figure.subplots()
    for index, party in enumerate(found):
        if own := {place: value for place, (value, owner, _) in enumerate(shown) if owner == party}:
            axes.barh(list(own), list(own.values()), color=f"C{index}", label=f" {party}")  # "_x" would be hidden
    names = [printable(name)[:40] for _, _, name in shown]
    axes.set_yticks(range(len(shown)), names, parse_math=False, fontfamily=fonts())
    axes.set_ylim(len(shown) - 0.3, -0.7)
    part = f", for the first {len(shown)} of {len(ranked):,} features" if len(ranked) > len(shown) else ""
    axes.set_xlabel(by.replace("_", " ") + part)
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False, loc="lower right", prop={"family": fonts()})
    return figure
