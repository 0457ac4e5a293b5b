"""What a command shows on standard error while it works: bars on a terminal, and plain lines elsewhere."""

import logging
import sys
import threading
from time import monotonic
from typing import Any, Self

from tqdm import tqdm

from xgb.text import printable

_LINE_SECONDS = 5.0
_LOADING_SECONDS = 4.0  # loading compiled kernels takes less
_LOADING = "Loading the kernels. The first run after installing compiles them, which takes about a minute."
_MEETING = logging.getLogger("mpc.net.meeting")  # says who has connected, and what stands in the way of the rest
_MOST_COLUMNS = 100
_WRITING = threading.RLock()  # tqdm's own is multiprocessing's, which starts a process to track it
_BAR = "{desc} {percentage:3.0f}%|{bar}| {n_fmt}/{total_fmt} [{elapsed}, {remaining} left{postfix}]"


class Display(logging.Handler):
    """Call it with `(party, event)` inside its `with` block. Progress is that of the first party to report."""

    def __init__(self, quiet: bool = False) -> None:
        super().__init__()
        self._quiet, self._followed, self._metrics = quiet, "", ""
        self._bar: tqdm | None = None
        self._step: tuple[str, int] | None = None  # the label, and what was done when it was first seen
        self._began = self._logged = 0.0

    def __enter__(self) -> Self:
        tqdm.set_lock(_WRITING)
        _MEETING.setLevel(logging.INFO)
        _MEETING.addHandler(self)
        self._expect_loading()
        return self

    def _expect_loading(self) -> None:
        self._timer = threading.Timer(_LOADING_SECONDS, self._say, [_LOADING])
        self._timer.start()

    def emit(self, record: logging.LogRecord) -> None:
        self._say(f"  {record.getMessage()}")

    def __exit__(self, *_: object) -> None:
        _MEETING.removeHandler(self)
        self._timer.cancel()
        self._end_step()

    def __call__(self, party: str, event: Any) -> None:
        self._timer.cancel()
        match event:
            case "step", label, done, total if not self._quiet and self._followed in ("", party):
                self._followed = party
                self._advance(label.capitalize(), done, total)
            case "iteration", _, metrics if metrics:
                self._metrics = describe_metrics(metrics)
            case ("loading",):
                self._expect_loading()
            case "note", text:
                self._say(f"{party}: {text}")
            case "columns", source, lines:
                self._say(f"{party} read {source}:")
                if (more := len(lines) - _MOST_COLUMNS) > 0:
                    lines = [*lines[: _MOST_COLUMNS - 10], f"... {more:,} more", *lines[-10:]]
                for line in lines:
                    self._say(f"  {line}")

    def _say(self, text: str) -> None:
        if not self._quiet:
            tqdm.write(printable(text), sys.stderr)

    def _advance(self, label: str, done: int, total: int) -> None:
        now = monotonic()
        if self._step is None or self._step[0] != label:
            self._end_step()
            self._step, self._began, self._logged = (label, done), now, now
            if sys.stderr.isatty():
                self._bar = tqdm(desc=label, total=total, initial=done, bar_format=_BAR, leave=False, miniters=1)
        if self._bar is not None:
            self._bar.total = total
            self._bar.set_postfix_str(printable(self._metrics), refresh=False)
            self._bar.update(done - self._bar.n)
        elif (done == total > 1) or (now - self._logged >= _LINE_SECONDS and done > self._step[1]):
            left = (now - self._began) * (total - done) / max(done - self._step[1], 1)
            details = [f"{tqdm.format_interval(left)} left" * (done < total), self._metrics]
            self._say(", ".join([f"{label} {done:,}/{total:,}", *filter(None, details)]))
            self._logged = now
        if done == total:
            self._end_step()

    def _end_step(self) -> None:
        if self._bar is not None:
            self._bar.close()
        self._bar = self._step = None


def describe_metrics(metrics: dict[str, float]) -> str:
    return ", ".join(f"{name} {value:.6g}" for name, value in metrics.items())
