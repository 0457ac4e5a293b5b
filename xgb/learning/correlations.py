"""Pearson's coefficients among all parties' numeric columns, and the variance inflation factors that follow.

An owner standardises its columns, with blanks at the mean. Then a coefficient is a mean of products.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial, reduce
from itertools import accumulate, combinations
from typing import Annotated

import numpy as np
from msgspec import Meta

from mpc.errors import InputError
from mpc.party import Party
from mpc.rings import Z64, ring
from mpc.shares import Shared, concatenate
from protocols.blocks import interleaved
from protocols.matrices.selectors import Selectors
from protocols.matrices.single_use import private_sums
from protocols.products import matmul
from protocols.truncation import extend, rescale
from xgb import limits
from xgb.agreement import agree
from xgb.data.questions import padded
from xgb.data.values import LARGEST, Categories
from xgb.disclosures import CORRELATIONS
from xgb.gate import Gate
from xgb.learning.evaluation import distinct_rows, rows_apart
from xgb.learning.learner import Dataset
from xgb.typed import Count, from_peer

_PLACES = 16  # of a standardised value, so a coefficient errs by less than 2^-16
_OPENED_PLACES = 22  # of a coefficient. The whole sum would tell more of single rows.
_ROWS_FOR_A_COLUMN = 10  # each column of its own gives a recipient one equation in each of the others'
_BLOCK_ELEMENTS, _GROUP = 1 << 19, 32
_MOST_INFLATION = 1e5  # beyond it, the coefficients are too coarse to tell from infinity


@dataclass(frozen=True, eq=False, repr=False)
class Correlations:
    """`columns` has each one's party and name. `vif` is infinite for a column that the others determine."""

    columns: list[tuple[str, str]]
    matrix: np.ndarray
    vif: np.ndarray


def _standardised(party: Party, data: Dataset) -> dict[str, np.ndarray]:
    """int32, with a mean square of 4^_PLACES. In float32, numbers far from 0 would lose their spread."""
    found, columns, fewest = {}, data.columns, min(limits.MIN_ROWS, distinct_rows(data) / 2)
    for name in (each.name for each in columns.schema.columns if each.used):
        if isinstance(columns[name], Categories):
            continue
        column = columns.unrounded(name)
        values = column[present := np.abs(column) <= LARGEST]
        if distinct_rows(data, present) < fewest or rows_apart(data, column, present) < limits.MIN_CELL_ROWS:
            party.report(
                ("note", f"column {name!r} is left out of the correlations, which would show its few values")
            )
            continue
        values -= values.mean()
        values /= np.abs(values).max()  # so that no square underflows
        found[name] = np.zeros(data.rows, np.int32)
        found[name][present] = np.rint(values * (2**_PLACES / np.sqrt(values @ values / data.rows)))
    return found


def _by_dealer(pair: Party, own: np.ndarray, counts: Mapping[str, int]) -> Shared:
    def product(block: np.ndarray) -> Shared:
        x, y = (pair.input(name, block, (counts[name], block.shape[1])) for name in pair.names)
        return matmul(pair, x, y.rearranged(np.transpose))

    step = max(_BLOCK_ELEMENTS // max(counts.values()), 1)
    calls = [partial(product, own[:, first : first + step]) for first in range(0, own.shape[1], step)]
    return reduce(Shared.__add__, interleaved(pair, calls))


def _by_bit_planes(pair: Party, own: np.ndarray, counts: Mapping[str, int]) -> Shared:
    """Each bit of the second party's columns selects rows, so the products are histograms of the first's."""
    (first, second), rows = pair.names, own.shape[1]
    bits = _PLACES + 2 + rows.bit_length() // 2  # a standardised value is below the root of the row count
    weights = np.append(1 << np.arange(bits - 1), -1 << (bits - 1))
    sums, parts = ring((rows * (2**_PLACES + 1)).bit_length() + 2), []

    def selectors(some: range, block: range) -> Selectors:
        values = own[some.start : some.stop, None, block.start : block.stop]
        planes = (values >> np.arange(bits, dtype=np.int32)[:, None] & 1).astype(np.uint16).reshape(-1, len(block))
        ones = np.ones(len(planes), np.int64)
        return Selectors(planes, np.arange(len(planes)), ones, 2 * ones, padded(len(planes)))

    for start in range(0, counts[second], _GROUP):
        some = range(counts[second])[start : start + _GROUP]
        shape = counts[first], rows, padded(len(some) * bits)
        found = private_sums(
            pair, first, lambda k: own[:, k.start : k.stop], partial(selectors, some), shape, sums
        )
        parts.append(
            (extend(pair, found[:, : len(some) * bits], Z64).reshape(-1, len(some), bits) * weights).sum(2)
        )
    return concatenate(parts, 1)


def correlate(party: Party, gate: Gate, data: Dataset, aliases: Mapping[str, str]) -> Correlations | None:
    """At the recipients, who get the other parties' columns under their `aliases`."""
    rows, distinct, found = data.rows, distinct_rows(data), _standardised(party, data)
    counts = agree(party, len(found), Count)
    total = sum(counts.values())
    if not 0 < total <= min(distinct // _ROWS_FOR_A_COLUMN, limits.MAX_CORRELATED):
        raise InputError(
            f"correlations take from 1 to {limits.MAX_CORRELATED:,} numeric columns, and {_ROWS_FOR_A_COLUMN} "
            f"rows for each, or they would show single rows; there are {total:,} columns and {distinct:,} rows"
        )
    own, names = np.array(list(found.values()), np.int32).reshape(-1, rows), list(found)
    spans = {
        name: slice(stop - counts[name], stop)
        for name, stop in zip(counts, accumulate(counts.values()), strict=True)
    }
    shift = 2 * _PLACES + rows.bit_length() - _OPENED_PLACES
    upper = Z64.zeros((total, total))  # this party's share of the sums of products, which are below 2^60
    for first, second in combinations((name for name in counts if counts[name]), 2):
        if pair := party.among([first, second]):
            sums = (_by_dealer if pair.has_dealer else _by_bit_planes)(pair, own, counts)
            upper[spans[first], spans[second]] = rescale(pair, sums, shift).data
    blocks = (own[:, k : k + 4096].astype(np.float64) for k in range(0, rows, 4096))
    within = np.triu(sum(block @ block.T for block in blocks), 1)
    upper[spans[party.name], spans[party.name]] = Z64.encode(np.rint(np.ldexp(within, -shift)).astype(np.int64))
    shared, matrix, labels = Shared(Z64, upper[np.triu_indices(total, 1)], party.leads), np.eye(total), []
    opening = gate.open(CORRELATIONS)
    for to in opening.to:
        if (opened := opening.reveal(party, shared, to)) is None:
            opening.send(party, to, [aliases[name] for name in names])
            party.links.flush()
            continue
        matrix[np.triu_indices(total, 1)] = (np.ldexp(opened, shift - 2 * _PLACES) / rows).clip(-1, 1)
        for name, count in counts.items():
            kind = Annotated[list[str], Meta(min_length=count, max_length=count)]
            heard = (
                names
                if name == to
                else from_peer(name, party.links.receive_json(name), kind, "its columns' names")
            )
            labels += [(name, each) for each in heard]
    if party.name not in opening.to:
        return None
    matrix += np.triu(matrix, 1).T
    return Correlations(labels, matrix, _inflation(matrix))


def _inflation(matrix: np.ndarray) -> np.ndarray:
    """The diagonal of the inverse."""
    values, vectors = np.linalg.eigh(matrix)
    factors = (vectors**2 / np.maximum(values, 1e-9)).sum(1)
    return np.where(factors > _MOST_INFLATION, np.inf, factors)
