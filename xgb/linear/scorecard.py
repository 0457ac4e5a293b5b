"""The learner `scorecard`: a column's term is the weight of evidence of the row's bucket, which stays shared.

Numbers are cut into buckets of about equal rows. Text keeps its 31 most frequent categories, and the rest join the
blanks. A bucket's weight of evidence is its log odds less those of all rows. Every bucket gets one more row, of
mean weight, whose label is the rate of all rows; so an empty one is at 0, and none is infinite.
"""

from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import Annotated, Any

import numpy as np
from msgspec import Meta, Struct

from mpc.fixed import FRACTION_BITS
from mpc.party import Party
from mpc.rings import Z64, Ring, ring
from mpc.shares import Bits, Shared, concatenate, stack
from protocols.choices import clamp, inject, inject_sums, multiplex
from protocols.convert import to_bits
from protocols.magnitudes import log_whole, proportion
from protocols.matrices.bucket_sums import MAX_BLOCK_ROWS, LatticeSums, noise_bits
from protocols.matrices.numbers import Numbers
from protocols.matrices.selectors import Selectors
from protocols.products import multiply
from protocols.truncation import extend, rescale
from xgb.data.columns import Columns
from xgb.data.questions import Feature, Questions
from xgb.data.values import LARGEST, Categories, Column
from xgb.gate import Gate, Opening
from xgb.learning.learner import Arrays, Dataset, Explainer, Groups, Model
from xgb.learning.shape import JobShape
from xgb.linear import inference, tables, terms
from xgb.linear.learner import Glm, is_shared
from xgb.linear.parameters import TERM_WIDTH
from xgb.linear.shape import PLACES, ScorecardShape
from xgb.objectives.scaling import mean
from xgb.typed import Finite

BUCKETS = TERM_WIDTH
_COUNT_PLACES, _COUNT_RING = 28, ring(58)  # for 2^27 rows
_EVIDENCE_RING = ring(FRACTION_BITS + 8)
_BLOCK_CELLS = 1 << 18


class _Column(Struct):
    """What the recipient of a scorecard is told of a column."""

    name: str
    thresholds: Annotated[tuple[Finite, ...], Meta(max_length=BUCKETS - 2)]
    categories: Annotated[tuple[str, ...], Meta(max_length=BUCKETS - 1)] | None

    def buckets(self) -> list[dict[str, Any]]:
        """Bucket 0 first. A number is in a bucket from `low` to below `high`."""
        if self.categories is not None:
            return [{"bucket": "other"}, *({"bucket": "category", "category": each} for each in self.categories)]
        edges = [None, *(float(str(np.float32(each))) for each in self.thresholds), None]
        ranges = pairwise(edges)
        return [{"bucket": "blank"}, *({"bucket": "range", "low": low, "high": high} for low, high in ranges)]


class Scorecard(Glm):
    """Its recipe is the shared `evidence` (terms - 1, BUCKETS), own buckets' `shares` of the rows, and `rare`."""

    shape: type[JobShape] = ScorecardShape

    def questions(
        self, columns: Mapping[str, Column], bins: int, constrained: Collection[str], width: int | None
    ) -> Questions:
        features = [_coarse(name, columns[name], bins) for name in columns]
        return terms.with_width(features, len(features), width)

    def recipe(self, party: Party, model: Model, data: Dataset, present: Bits | None) -> Arrays:
        buckets = model.questions.buckets(data.columns, data.rows)
        own = buckets[:, data.places.positions] if data.places else buckets
        shares = np.array([np.bincount(each, minlength=BUCKETS) / len(each) for each in own]).reshape(-1, BUCKETS)
        evidence = _evidence(party, model.shape, _counts(party, model, data, buckets, present))
        rare = [terms.is_rare(data, each != share.argmax()) for each, share in zip(own, shares, strict=True)]
        return {"evidence": evidence, "shares": shares, "rare": np.array(rare, bool)}

    def recipe_is_sound(self, model: Model) -> bool:
        recipe, features = model.iterations[0], model.questions.features
        return (
            is_shared(recipe.get("evidence"), (model.shape.terms - 1, BUCKETS), _EVIDENCE_RING)
            and isinstance(shares := recipe.get("shares"), np.ndarray)
            and terms.has_rare(model, len(features))
            and shares.shape == (len(features), BUCKETS)
            and bool((np.abs(shares) <= 1).all())
            and len(features) * TERM_WIDTH <= model.questions.width
            and all(each.bucket_count <= BUCKETS for each in features)
        )

    def free_terms(self, model: Model) -> int:
        return len(model.questions.features)

    def matrix(self, party: Party, model: Model, recipe: Arrays, columns: Columns, training: bool) -> Numbers:
        shape, shift = model.shape, PLACES - FRACTION_BITS
        found = _looked_up(party, model, recipe["evidence"], columns, summed=False)

        def part(rows: slice) -> Shared:
            ones = party.public(np.full((1, rows.stop - rows.start), 1 << PLACES), shape.ring)
            return concatenate([ones, extend(party, found[:, rows], shape.ring) << shift])

        return Numbers(shape.terms, columns.rows, shape.ring, _EVIDENCE_RING.bits + shift, part)

    def sums(self, party: Party, gate: Gate, model: Model, columns: Columns, ring: Ring) -> Shared:
        intercept, table = _margins(party, model)
        narrow = table.narrow(min(ring.bits, model.shape.objective.margin_ring.bits))
        return extend(party, _looked_up(party, model, narrow, columns, summed=True), ring) + intercept.narrow(
            ring.bits
        )

    def explainer(self, party: Party, gate: Gate, model: Model, groups: Groups) -> Explainer:
        return partial(_contributions, party, model, groups)

    def importance(self, party: Party, opening: Opening, model: Model) -> dict[str, dict[str, float]]:
        """The coefficients of its columns' weights of evidence."""
        opened = inference.own_estimates(party, opening, model, np.eye(model.shape.terms), 0)
        slots = {each.name: k for k, each in enumerate(model.questions.features)}
        return {name: tables.figures(opened, k) for name, k in tables.without_rare(party, model, slots).items()}

    def export(self, party: Party, opening: Opening, model: Model) -> dict[str, Any] | None:
        """A row's points are the base's, and one bucket's for each column."""
        shape, to = model.shape, opening.to[0]
        found = inference.estimates(party, model, np.eye(shape.terms) * party.leads)
        opened = inference.opened(party, opening, found, to, 0)
        evidence = opening.reveal(party, model.iterations[0]["evidence"], to)
        own = [_Column(each.name, each.thresholds, each.categories) for each in model.questions.features]
        heading, said = tables.heading(party, opening, model), tables.gathered(party, opening, own, list[_Column])
        if opened is None or said is None:
            return None
        (base, slope), evidence = shape.parameters.points, np.ldexp(evidence, -FRACTION_BITS)
        names = "party", "column", "bucket", "low", "high", "category", "points", "evidence", *tables.FIGURES
        blank = dict.fromkeys(names)
        table = [
            blank | {"bucket": "base", "points": base + slope * float(opened[0, 0])} | tables.figures(opened, 0)
        ]
        for owner, columns in said.items():
            some, first = tables.of_party(opened, shape, owner, range(len(columns))), shape.span(owner).start - 1
            for k, column in enumerate(columns):
                about = blank | {"party": owner, "column": column.name} | tables.figures(some, k)
                for bucket, value in zip(column.buckets(), evidence[first + k].tolist(), strict=False):
                    points = slope * about["coefficient"] * value + 0.0
                    table.append(about | bucket | {"points": points, "evidence": value})
        return heading | {"table": table}


def _coarse(name: str, column: Column, bins: int) -> Feature:
    (fine,) = Questions.fit({name: column}, bins).features
    if isinstance(column, Categories):
        counts = dict(zip(column.names, column.counts().tolist(), strict=True))
        kept = sorted(fine.categories or (), key=lambda each: -counts[each])[: BUCKETS - 1]
        return replace(
            fine, categories=tuple(sorted(kept)), blanks=fine.blanks or len(kept) < len(fine.categories or ())
        )
    present = np.sort(column[~np.isnan(column)].clip(-LARGEST, LARGEST).astype(np.float32))
    starts = np.flatnonzero(present[1:] != present[:-1]) + 1  # of each distinct value but the least
    if len(starts) >= bins:  # each cut goes to the first start at or after its quantile, or else to the last
        targets = -(-len(present) * np.arange(1, bins) // bins)
        starts = np.unique(starts[starts.searchsorted(targets).clip(max=len(starts) - 1)])
    return replace(fine, thresholds=tuple((present[starts] + np.float32(0)).tolist()))


def _counts(
    party: Party, model: Model[ScorecardShape], data: Dataset, buckets: np.ndarray, present: Bits | None
) -> Shared:
    """The weights of the positive rows and of the others, in each bucket and last in all: (2, width + 1)."""
    shape, vectors = model.shape, None
    if labels := data.labels:
        weights = shape.objective.training_weights(labels)
        weights = np.ones(len(labels.values)) if weights is None else weights / mean(weights)
        vectors = np.rint(np.ldexp(weights * [labels.values == 1, labels.values != 1], _COUNT_PLACES)).astype(
            np.int64
        )
        vectors = vectors[:, data.places.rows] if data.places else vectors
    shared = party.input(shape.label_holder, vectors, (2, data.rows), _COUNT_RING)
    shared = shared if present is None else inject(party, present, shared)
    feature, bucket = np.divmod(np.arange(len(buckets) * BUCKETS), BUCKETS)
    selectors = Selectors(buckets, feature, bucket, bucket + 1, model.questions.width)
    blocks = [range(data.rows)[first : first + MAX_BLOCK_ROWS] for first in range(0, data.rows, MAX_BLOCK_ROWS)]
    noise = noise_bits(data.rows, len(party.names), 16 * shape.width)  # with room for digits
    sums = LatticeSums(party, shape.widths, list(map(selectors.take, blocks)), _COUNT_RING, noise)
    return sums(2, [partial(shared.__getitem__, np.s_[:, block.start : block.stop]) for block in blocks])


def _evidence(party: Party, shape: ScorecardShape, counts: Shared) -> Shared:
    rate = proportion(party, counts[0, -1:], counts[:, -1:].sum(0), _COUNT_PLACES, _COUNT_RING)
    prior = stack([rate, (1 << _COUNT_PLACES) - 1 - rate]) + 1
    logs = log_whole(party, concatenate([counts[:, :-1] + prior, prior], 1), _EVIDENCE_RING)
    odds, most = logs[0] - logs[1], shape.largest << FRACTION_BITS
    return party.refresh(clamp(party, odds[:-1] - odds[-1:], -most, most).reshape(-1, BUCKETS))


def _looked_up(
    party: Party, model: Model[ScorecardShape], table: Shared, columns: Columns, summed: bool
) -> Shared:
    """Each row's entry of a table (terms - 1, BUCKETS), for each column or else `summed` over them."""
    span, buckets = model.shape.span(party.name), model.questions.buckets(columns, columns.rows)
    bits, axis, parts = to_bits(party, table), int(summed), []
    values = bits.like(np.expand_dims(np.moveaxis(bits.data, 0, 1), axis))
    step = max(_BLOCK_CELLS // len(table) // 64, 1) * 64
    for first in range(0, columns.rows, step):
        own = buckets[:, first : first + step]
        flags = np.zeros((len(table), BUCKETS, own.shape[1]), bool)
        flags[span.start - 1 : span.stop - 1, 0] = True  # of the padding
        flags[span.start - 1 :][: len(own)] = own[:, None] == np.arange(BUCKETS, dtype=np.uint16)[:, None]
        marks: Bits = party.input_bits(np.expand_dims(flags, axis))
        parts.append(multiplex(party, marks, values, table.ring))
    return concatenate(parts, 1)


def _margins(party: Party, model: Model[ScorecardShape]) -> tuple[Shared, Shared]:
    """What the intercept adds to a margin, and what each bucket does, in 64 bits."""
    wide = ring(Z64.bits + 2)
    weights, evidence = (
        extend(party, x, wide) for x in (model.iterations[-1]["weights"], model.iterations[0]["evidence"])
    )
    products = multiply(party, evidence, weights[1:, None], _EVIDENCE_RING.bits)
    flat = rescale(party, concatenate([weights[:1] << FRACTION_BITS, products.reshape(-1)]), PLACES, Z64)
    return flat[:1], flat[1:].reshape(-1, BUCKETS)


def _contributions(party: Party, model: Model[ScorecardShape], groups: Groups, columns: Columns) -> Shared:
    """Each column's margin less its mean over the training rows, summed by group."""
    (intercept, table), wide = _margins(party, model), ring(Z64.bits + PLACES)
    own = model.shape.span(party.name).start - 1 + np.arange(len(groups.own))
    shares, members = np.zeros(table.shape, np.int64), np.zeros((groups.count, len(table)), bool)
    shares[own], members[groups.own, own] = terms.fixed(model.iterations[0]["shares"]), True
    weighed = multiply(
        party, Shared(wide, wide.encode(shares), party.leads), extend(party, table, wide), PLACES + 2
    )
    means = rescale(party, weighed.sum(1), PLACES, Z64)
    found = _looked_up(party, model, table - means[:, None], columns, summed=False)
    bias = intercept + means.sum(0) + np.zeros((1, columns.rows), int)
    return concatenate([inject_sums(party, party.input_bits(members), found), bias])[None]
