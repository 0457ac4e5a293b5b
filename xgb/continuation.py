"""What a job takes over from the model that it continues."""

from typing import Any

from xgb.files.envelope import Stored, unseal

_NOT_INHERITED = ("validation_fraction", "early_stopping_rounds", "early_stopping_tolerance")


def inherited_parameters(start: Stored | None, party: str) -> dict[str, Any]:
    """The model's parameters, but for those that are about one job's validation."""
    saved = {} if start is None else unseal(start, party).parameters.to_dict()
    return {name: value for name, value in saved.items() if name not in _NOT_INHERITED}
