"""The plots of an evaluation. They need Matplotlib, and draw nothing but what the report has."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from xgb import limits
from xgb.files.plots import fonts
from xgb.text import printable

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_CHANCE: dict[str, Any] = {"color": "grey", "linestyle": "--", "linewidth": 1}
_MOST_NUMBERED = 20  # classes, beyond which a cell has no room for its count


def of_two_classes(metrics: Mapping[str, Any]) -> Figure:
    """The ROC, KS, lift and calibration curves, each through its ten points."""
    from matplotlib.figure import Figure
    from matplotlib.ticker import PercentFormatter

    def column(table: str, name: str) -> np.ndarray:
        return np.array([tenth[name] for tenth in metrics[table]])

    figure = Figure((9, 7.4), layout="constrained")
    roc, ks, lift, calibration = panels = figure.subplots(2, 2).ravel()
    rows, positives, negatives = (
        np.append(0, column("lift", name).cumsum()) for name in ("rows", "positives", "negatives")
    )
    rows, top = rows / rows[-1], "rows, from the highest score down"

    roc.plot(negatives, positives, "o-", markersize=4, label="by tenths")
    roc.plot([0, 1], [0, 1], **_CHANCE, label="chance")
    roc.set(title=f"ROC: AUC {metrics['auc']:.3f}", xlabel="false positive rate", ylabel="true positive rate")

    widest = np.abs(positives - negatives).argmax()
    ks.plot(rows, positives, "o-", markersize=4, label="positives")
    ks.plot(rows, negatives, "o-", markersize=4, label="negatives")
    ks.vlines(rows[widest], negatives[widest], positives[widest], **_CHANCE, label="widest gap at a tenth")
    ks.set(title=f"KS {metrics['ks']:.3f}", xlabel=top, ylabel="share of the class")

    lift.bar(rows[1:], column("lift", "lift"), 0.08, color="C0", alpha=0.35, label="in the tenth")
    lift.plot(rows[1:], column("lift", "cumulative_lift"), "o-", markersize=4, label="cumulative")
    lift.axhline(1, **_CHANCE)
    lift.set(title="Lift", xlabel=top, ylabel="rate of positives, over that of all rows")

    predicted, observed = column("calibration", "predicted"), column("calibration", "observed")
    most = max(predicted.max(), observed.max())
    calibration.plot(predicted, observed, "o-", markersize=4, label="by tenths")
    calibration.plot([0, most], [0, most], **_CHANCE, label="perfect")
    calibration.set(
        title=f"Calibration: log loss {metrics['logloss']:.3f}",
        xlabel="mean prediction",
        ylabel="rate of positives",
    )

    for axes in ks, lift:
        axes.xaxis.set_major_formatter(PercentFormatter(1))
    for axes in panels:
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(alpha=0.25)
        axes.legend(frameon=False, loc="upper right" if axes is lift else "lower right")
    return figure


def of_several_classes(metrics: Mapping[str, Any]) -> Figure:
    """The confusion matrix. Cells of a few rows are left white."""
    from matplotlib.figure import Figure

    counts, names = np.array(metrics["confusion"], float), [printable(name)[:30] for name in metrics["classes"]]
    side, most = min(4 + 0.4 * len(names), 20), np.nan_to_num(counts).max()
    figure = Figure((side + 1, side), layout="constrained")
    axes = figure.subplots()
    figure.colorbar(axes.imshow(counts, "Blues", vmin=0, vmax=max(most, 1)), label="rows", shrink=0.7)
    style: dict[str, Any] = {"parse_math": False, "fontfamily": fonts(), "fontsize": min(10, 1000 / len(names))}
    axes.set_xticks(range(len(names)), names, rotation=45, ha="right", rotation_mode="anchor", **style)
    axes.set_yticks(range(len(names)), names, **style)
    for (row, column), count in np.ndenumerate(counts) if len(names) <= _MOST_NUMBERED else ():
        text = f"<{limits.MIN_CELL_ROWS}" if np.isnan(count) else f"{count:,.0f}"
        axes.text(column, row, text, ha="center", va="center", color="white" if count > most / 2 else "black")
    title = f"Accuracy {metrics['accuracy']:.3f}, log loss {metrics['logloss']:.3f}"
    axes.set(title=title, xlabel="predicted class", ylabel="actual class")
    return figure
