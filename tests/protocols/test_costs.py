"""The tables in docs/engine.md are the declared costs. These tests hold the code to them."""

import math
import re
from pathlib import Path

import numpy as np
import pytest

import protocols
from mpc import Z64, Z128
from mpc.links import DEALER
from protocols.truncation import denoise
from tests.protocols.catalogue import CALLS, ELEMENTS, NOISE_BITS, fixed_matrix, operands, selectors
from tests.sharing import OT, cast
from tests.taps import record


def table(heading):
    section = (Path(__file__).parents[2] / "docs/engine.md").read_text().split(f"# {heading}\n")[1].split("\n#")[0]
    rows = [line.strip("| ").split(" | ") for line in section.splitlines() if line.startswith("|")]
    return {name: cells for name, *cells in rows[2:]}


def measure(setup, prepare):
    """The rounds, the bytes between parties, and the dealer's bytes or else the OTs, of `prepare(party)()`."""
    taken = []

    def play(party, _):
        call, links = prepare(party), party.links
        if setup == OT:
            extension = party.transfers(*party.others).extension
            extension.take = lambda count, take=extension.take: taken.append(count) or take(count)
        else:
            party.supply.mask(Z64, ())  # takes the seed
        with links.phase("call"):
            call()
        sizes = [(peer == DEALER, size) for cost, peer, size in links.by_phase if cost is links.costs["call"]]
        return links.costs["call"].rounds, *(sum(n for dealt, n in sizes if dealt == kind) for kind in (0, 1))

    rounds, between, dealt = zip(*record(play, **cast(setup)).results.values(), strict=True)
    return max(rounds), sum(between), sum(dealt) + sum(taken)


def measure_call(name, setup, ring):
    zeros = np.zeros((2, ELEMENTS), int)
    return measure(setup, lambda party: lambda: CALLS[name](party, *operands(party, ring, zeros)))


def row_of(name, setup):
    """A row of a table: for each ring, the rounds, an element's bytes, and the dealer's bytes or the OTs."""
    cells = []
    for ring in Z64, Z128:
        rounds, between, more = measure_call(name, setup, ring)
        cells += [rounds, (between + more * (setup != OT)) / ELEMENTS, more / ELEMENTS]
    return [f"{cell:,.1f}".removesuffix(".0") for cell in cells]


TABLES = {2: "With a dealer", OT: "Without a dealer"}


@pytest.mark.parametrize("heading", TABLES.values())
def test_the_table_lists_every_protocol(heading):
    assert list(table(heading)) == list(CALLS)
    assert {name.split("`")[1] for name in CALLS} >= set(protocols.__all__)


@pytest.mark.parametrize("name", CALLS)
@pytest.mark.parametrize("setup", TABLES)
def test_rounds_and_bytes(name, setup):
    assert row_of(name, setup) == table(TABLES[setup])[name]


@pytest.mark.parametrize("name", [name for name in CALLS if not re.match("`(sigmoid|exp|soft|log|div|rec)", name)])
def test_more_parties_add_only_bytes_between_them(name):
    fewest = 3 if re.match("`(multiply_fixed|truncate|rescale|extend)", name) else 2
    rounds, between, dealt = measure_call(name, fewest, Z64)
    for n in range(fewest + 1, 5):
        assert measure_call(name, n, Z64) == (rounds, between * math.comb(n, 2) / math.comb(fewest, 2), dealt)


@pytest.mark.parametrize("kind", ["DenseSums", "LatticeSums", "FixedBits"])
@pytest.mark.parametrize("n", [2, 3, 4])
def test_rounds_and_bytes_of_fixed_matrices(kind, n):
    rows, v, block = 192, 3, selectors(np.zeros(192))

    def set_up(party):
        return fixed_matrix(kind, party, block, party.public(np.zeros((v, rows), int)))

    def rounding(party):
        return lambda: denoise(party, party.public(np.zeros((v, 64 * n), int)), NOISE_BITS, Z64)

    def declared(step):
        names = {"n": n, "rows": rows, "v": v, "q": 64 * n, "s": 8}
        return tuple(eval(cell.strip("`"), names) for cell in table("Fixed matrices")[f"`{kind}`, {step}"])

    assert measure(n, lambda party: lambda: set_up(party)) == declared("set-up")
    extra = measure(n, rounding) if kind == "LatticeSums" else 0
    assert tuple(np.subtract(measure(n, set_up), extra)) == declared("use")
