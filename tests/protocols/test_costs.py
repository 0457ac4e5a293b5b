"""The tables in docs/engine.md are the declared costs. These tests hold the code to them."""

from pathlib import Path

import numpy as np
import pytest

import protocols
from mpc import Z64, Z128
from mpc.links import DEALER
from tests.protocols.catalogue import CALLS, ELEMENTS, NOISE_BITS, fixed_matrix, operands, selectors
from tests.sharing import NAMES
from tests.taps import record


def table(heading):
    section = (Path(__file__).parents[2] / "docs/engine.md").read_text().split(f"# {heading}\n")[1].split("\n#")[0]
    rows = [line.strip("| ").split(" | ") for line in section.splitlines() if line.startswith("|")]
    return {name: cells for name, *cells in rows[2:]}


def measure(parties, prepare):
    """The rounds, the bytes between parties and the dealer's bytes, of the call that `prepare(party)` returns."""

    def play(party, _):
        assert party.supply  # takes the seed
        call, links = prepare(party), party.links
        before = len(links.binary)
        with links.phase("call"):
            call()
        sizes = [(peer == DEALER, len(data)) for peer, data in links.binary[before:]]
        return links.costs["call"].rounds, *(sum(n for dealt, n in sizes if dealt == kind) for kind in (0, 1))

    rounds, between, dealt = zip(*record(play, dict.fromkeys(NAMES[:parties])).results.values(), strict=True)
    return max(rounds), sum(between), sum(dealt)


def measure_call(name, parties, ring):
    zeros = np.zeros((2, ELEMENTS), int)
    return measure(parties, lambda party: lambda: CALLS[name](party, *operands(party, ring, zeros)))


def test_the_table_lists_every_protocol():
    assert list(table("Costs")) == list(CALLS)
    assert {name.split("`")[1] for name in CALLS} >= set(protocols.__all__)


@pytest.mark.parametrize("name", CALLS)
def test_rounds_and_bytes(name):
    cells = [float(cell.replace(",", "")) for cell in table("Costs")[name]]
    for ring, (rounds, total, dealt) in [(Z64, cells[:3]), (Z128, cells[3:])]:
        for n in (2, 3, 4):
            between = (total - dealt) * n * (n - 1) / 2
            assert measure_call(name, n, ring) == (rounds, between * ELEMENTS, dealt * ELEMENTS)


@pytest.mark.parametrize("kind", ["DenseSums", "LatticeSums", "FixedBits"])
@pytest.mark.parametrize("n", [2, 3, 4])
def test_rounds_and_bytes_of_fixed_matrices(kind, n):
    rows, v, block = 192, 3, selectors(np.zeros(192))

    def set_up(party):
        return fixed_matrix(kind, party, block, party.public(np.zeros((v, rows), int)))

    def rounding(party):
        return lambda: protocols.rescale(party, party.public(np.zeros((v, 64 * n), int)), NOISE_BITS)

    def declared(step):
        names = {"n": n, "rows": rows, "v": v, "q": 64 * n, "s": 8}
        return tuple(
            eval(cell.strip("`"), names) for cell in table("Costs of fixed matrices")[f"`{kind}`, {step}"]
        )

    assert measure(n, lambda party: lambda: set_up(party)) == declared("set-up")
    extra = measure(n, rounding) if kind == "LatticeSums" else 0
    assert tuple(np.subtract(measure(n, set_up), extra)) == declared("use")
