"""What one core does when it does nothing else: the rates to hold a profile against."""

import timeit
from collections.abc import Callable
from typing import Any

import numpy as np

from bench import data
from bench.processes import Steps, Task, serve
from mpc import Z64, Party, simulate
from mpc.prg import Prg, fresh_seed
from protocols.lattice import fourier, polynomials
from protocols.matrices.bucket_sums import MAX_BLOCK_ROWS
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


def transfers(party: Party, _: None) -> Steps:
    source, count = party.transfers(party.others[0]), 1 << 17
    return {"Random OTs, both ways at once": _best(lambda: source.pads(count, 1), 2 * count, "OT", 100)}


def measure(task: Task) -> Steps:
    rows, prg, width = min(task["rows"], MAX_BLOCK_ROWS), Prg(), _FEATURES * _BINS
    vectors, dense = prg.words(_VECTORS, rows), prg.words(width, fourier.DEGREE)
    feature, stop = np.divmod(np.arange(width), _BINS)
    buckets = (prg.words(_FEATURES, rows) % np.uint64(_BINS)).astype(np.uint16)
    selectors = Selectors(buckets, feature, np.zeros_like(stop), stop + 1, width)
    public, planes = polynomials.Public(fresh_seed(), -(-rows // fourier.DEGREE), 60), selectors.planes
    secrets, nothing = fourier.transform(polynomials.ternary(_VECTORS)), np.empty((width, 0, fourier.DEGREE))
    return {
        "Random words": _best(lambda: prg.words(rows), 8 * rows, "byte", 100),
        **simulate("bench.runners.floors:links", dict.fromkeys(data.NAMES[:2]), dealer=False)[data.NAMES[0]],
        "Dense product": _best(lambda: Z64.inner(dense[:_VECTORS], dense), _VECTORS * dense.size, "multiply-add"),
        "Bucket sums": _best(lambda: selectors.sums(vectors), _FEATURES * vectors.size, "addition"),
        "Lattice mask": _best(lambda: public.samples(secrets, vectors, 16), vectors.size, "element"),
        "Lattice hint": _best(lambda: public.add_products(planes, nothing, dense), width * rows, "cell"),
        **simulate("bench.runners.floors:transfers", dict.fromkeys(data.NAMES[:2]), dealer=False)[data.NAMES[0]],
    }


if __name__ == "__main__":
    serve(measure)
