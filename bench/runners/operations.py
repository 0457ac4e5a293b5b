"""Single protocols on shared fixed-point arrays, with the dealer's time and bytes."""

from collections.abc import Callable
from functools import partial
from typing import Any

from bench import data
from bench.processes import Steps, Task, serve
from bench.runners.simulated import reap_parties
from mpc.simulation import simulate

_DIVISION_BITS = 42  # the widest operands that the 64-bit ring divides


def play(party: Any, task: Task) -> Steps:
    # The kernels load here, in the parties, so the launcher stays small.
    import protocols
    from mpc import Shared, from_fixed, ring, to_fixed

    operations: dict[str, Callable[..., Any]] = {
        "multiply": protocols.multiply_fixed,
        "compare": protocols.less_than,
        "divide": partial(protocols.divide, bits=_DIVISION_BITS),
        "sigmoid": lambda party, x, _: protocols.sigmoid(party, x),
    }
    x, y = (
        party.input(owner, to_fixed(values), values.shape, ring(task["ring"]))
        for owner, values in zip(party.names, data.operands(task["rows"]), strict=True)
    )
    steps = {}
    for name, operation in operations.items():
        warm_up = slice(None if name in data.WARMED_UP_WHOLE else data.WARM_UP_ELEMENTS)
        operation(party, x[warm_up], y[warm_up])
        party.announce(None)
        with party.links.phase(name):
            result = operation(party, x, y)
        cost, found = party.links.costs[name], party.reveal(result)
        accuracy = data.error(name, from_fixed(found) if isinstance(result, Shared) else found)
        steps[name] = {"seconds": cost.seconds, "bytes": cost.bytes, "rounds": cost.rounds, "accuracy": accuracy}
    return steps


def measure(task: Task) -> Steps:
    first, second = simulate("bench.runners.operations:play", dict.fromkeys(data.NAMES[:2], task)).values()
    for name, step in first.items():
        step["seconds"] = max(step["seconds"], second[name]["seconds"])
        step["bytes"] += second[name]["bytes"]
    return first


if __name__ == "__main__":
    serve(measure)
    reap_parties()
