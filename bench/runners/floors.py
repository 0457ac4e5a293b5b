"""What one core does when it does nothing else: the rates to hold a profile against."""

import timeit
from collections.abc import Callable
from typing import Any

import numpy as np

from bench import data
from bench.processes import Steps, Task, serve
from mpc import Z64, Party, simulate
from mpc.prg import Prg, fresh_seed
from protocols.matrices import lattice
from protocols.matrices.selectors import Selectors

_FEATURES, _BINS, _VECTORS = 16, 16, 8


def _best(work: Callable[[], Any], amount: int, unit: str, number: int = 3) -> dict[str, Any]:
    return {"seconds": min(timeit.repeat(work, number=number, repeat=5)) / number, "amount": amount, "unit": unit}


def links(party: Party, _: None) -> Steps:
    large, small = np.zeros(4 << 20, np.uint8), np.zeros(8, np.uint8)
    return {
        "Loopback, both ways at once": _best(lambda: party.exchange(large), 2 * len(large), "byte"),
        "Loopback, small messages": _best(lambda: party.exchange(small), 1, "round", 500),
    }


def measure(task: Task) -> Steps:
    rows, prg, width = min(task["rows"], lattice.MAX_ROWS), Prg(), _FEATURES * _BINS
    vectors, dense = prg.words(_VECTORS, rows), prg.words(width, lattice.DEGREE)
    feature, stop = np.divmod(np.arange(width), _BINS)
    buckets = (prg.words(_FEATURES, rows) % np.uint64(_BINS)).astype(np.uint16)
    selectors = Selectors(buckets, feature, np.zeros_like(stop), stop + 1, width)
    public, planes = lattice.PublicMatrix(fresh_seed(), 0, rows), selectors.planes
    secrets = lattice.Secrets((prg.words(_VECTORS, lattice.DEGREE) % np.uint64(3)).astype(np.int64) - 1)
    return {
        "Random words": _best(lambda: prg.words(rows), 8 * rows, "byte", 100),
        **simulate("bench.runners.floors:links", dict.fromkeys(data.NAMES[:2]), dealer=False)[data.NAMES[0]],
        "Dense product": _best(lambda: Z64.inner(dense[:_VECTORS], dense), _VECTORS * dense.size, "multiply-add"),
        "Bucket sums": _best(lambda: selectors.sums(vectors), _FEATURES * vectors.size, "addition"),
        "Lattice mask": _best(lambda: public.mask(secrets, vectors, 16, prg), vectors.size, "element"),
        "Lattice hint": _best(lambda: public.hint(planes), width * rows, "cell"),
    }


if __name__ == "__main__":
    serve(measure)
