"""The start of training: holding rows out, binning the columns, and agreeing on the public shape."""

import hashlib
import secrets
from collections.abc import Callable
from dataclasses import replace
from typing import Annotated

import numpy as np
from msgspec import Meta, Struct

from mpc.errors import InputError
from mpc.party import Party
from xgb import limits
from xgb.agreement import agree
from xgb.data.columns import Columns
from xgb.data.questions import Questions
from xgb.data.values import BLANK_ROW
from xgb.learning.learner import Dataset, Model, Training
from xgb.learning.parameters import JobParameters
from xgb.learning.shape import JobShape, Width


class _Facts(Struct):
    """What a party says of its rows. Only the label holder has `outputs`."""

    width: Width
    nonce: str
    outputs: Annotated[int, Meta(ge=0, le=limits.MAX_CLASSES)] = 0
    weighted: bool = False
    weighted_validation: bool = False


def draws(seed: int, purpose: str, index: int, positions: range | np.ndarray) -> np.ndarray:
    """A public number in [0, 1) for each position, by SplitMix64 (Steele, Lea and Flood, 2014).

    It is a hash of the arguments, so it is the same in every mode, on every shard, and after a resume.
    """
    key = int.from_bytes(hashlib.sha256(f"{seed} {purpose} {index}".encode()).digest()[:8], "little")
    places = np.arange(positions.start, positions.stop) if isinstance(positions, range) else positions
    x = places.view(np.uint64) * 0x9E3779B97F4A7C15 + key
    x = (x ^ (x >> 30)) * 0xBF58476D1CE4E5B9
    x = (x ^ (x >> 27)) * 0x94D049BB133111EB
    return ((x ^ (x >> 31)) >> 11) / 2.0**53


def held_out(parameters: JobParameters, rows: int) -> np.ndarray:
    """bool (rows,): the rows that `validation_fraction` keeps out of training."""
    order = np.argsort(draws(parameters.random_state, "validation", 0, range(rows)), kind="stable")
    chosen = np.zeros(rows, bool)
    chosen[order[: round(parameters.validation_fraction * rows)]] = True
    return chosen


def begin[S: JobShape](
    party: Party, training: Training, kind: type[S], cut: Callable[..., Questions] = Questions.fit
) -> tuple[Training, Model[S], bool]:
    """The training with its rows settled, the model so far, and whether the validation rows have weights.

    A learner may `cut` the columns into buckets in its own way.
    """
    training = _held_out(training) if training.parameters.validation_fraction else training
    data, validation, start = training.data, training.validation, training.start
    if not data.rows or (validation and not validation.rows):
        raise InputError(f"there are no {'validation' if data.rows else 'training'} rows")
    rows = training.parameters.training_rows(data.places.joined) if data.places else data.rows
    bins = training.parameters.max_bin or (start.shape.bins if start else training.parameters.bins(rows))
    parameters = replace(training.parameters, max_bin=bins)
    if data.labels and not training.resume:
        parameters.as_objective().check_labels(data.labels, lambda row, problem: InputError(problem))
    if start is not None:
        _check_start(parameters, start)
    with party.links.phase("binning"):
        constrained = [name for name, sign in training.constraints.items() if sign]
        questions = start.questions if start else cut(_binned(data), bins, constrained, training.width)
    for feature in questions.features:
        if feature.shortfall:
            party.report(("note", f"column {feature.name!r} {feature.shortfall}"))
    validation = validation and validation.in_union()
    training = replace(training, parameters=parameters, data=data.in_union(), validation=validation)
    with party.links.phase("setup"):
        shape, run, weighted_validation = _agree_on_shape(party, training, questions.width, kind)
        if start is not None:
            return training, replace(start, run=run, shape=shape), weighted_validation
        scaling = shape.objective.fit_scaling(data.labels) if data.labels else None
    return (
        training,
        Model(party.name, run, shape, data.columns.schema, questions, scaling, ()),
        weighted_validation,
    )


def _binned(data: Dataset) -> Columns:
    """Hidden matches are binned by all of a party's own rows, and a blank one if the join has such."""
    if (places := data.places) is None or places.required or places.matched == places.joined:
        return data.columns
    return data.columns.spread(np.append(np.arange(data.rows), BLANK_ROW))


def _held_out(training: Training) -> Training:
    data, fraction = training.data, training.parameters.validation_fraction
    if training.validation is not None:
        raise InputError("validation_fraction and separate validation rows are both given; choose one")
    if data.places and not data.labels:  # the label holder alone splits its rows
        return replace(training, validation=data)
    groups = np.arange(data.rows) if data.groups is None else data.groups
    chosen = held_out(training.parameters, int(groups.max(initial=-1)) + 1)[groups]
    if chosen.all() or not chosen.any():
        raise InputError(f"validation_fraction={fraction} of {data.rows} rows leaves a side empty")
    return replace(training, data=data.take(np.flatnonzero(~chosen)), validation=data.take(np.flatnonzero(chosen)))


def _check_start(parameters: JobParameters, start: Model) -> None:
    for name in "learner", *parameters.fixed_by_model:
        if (then := getattr(start.shape.parameters, name)) != (now := getattr(parameters, name)):
            raise InputError(f"the saved model has {name}={then}, and cannot go on with {name}={now}")


def _agree_on_shape[S: JobShape](
    party: Party, training: Training, width: int, kind: type[S]
) -> tuple[S, str, bool]:
    """Also returns a name for the run, and whether the validation rows have weights. One round."""
    data, validation, start, parameters = training.data, training.validation, training.start, training.parameters
    own = _Facts(width, secrets.token_hex(16))
    if labels := data.labels:
        objective = parameters.as_objective()
        own.outputs = objective.outputs(len(labels.classes))
        own.weighted = objective.training_weights(labels) is not None
        own.weighted_validation = bool(validation and validation.labels and validation.labels.weights is not None)
    terms = {"the number of rows": data.rows, "the number of validation rows": validation and validation.rows}
    facts = agree(party, own, _Facts, terms)
    holders, widths = [name for name in facts if facts[name].outputs], tuple(each.width for each in facts.values())
    if len(holders) != 1:
        raise InputError(f"exactly one party must hold the label, but {' and '.join(holders) or 'none'} do")
    if not any(widths):
        raise InputError("no party has a feature column")
    held, inherited = facts[holders[0]], 0
    if start is not None:
        inherited = start.shape.inherited if training.resume else len(start.iterations)
    rest = data.rows, held.outputs, held.weighted, inherited, data.places is not None
    shape = kind(parameters, party.names, holders[0], widths, *rest)
    if start and (shape != start.shape if training.resume else shape.label_holder != start.shape.label_holder):
        raise InputError("the saved model was trained with other parameters, rows or label holder")
    run = hashlib.sha256(" ".join(each.nonce for each in facts.values()).encode()).hexdigest()[:32]
    return shape, run, held.weighted_validation
