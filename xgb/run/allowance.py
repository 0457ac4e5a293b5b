"""The job file's [limits]: what a standing partner lets the label holder do without asking."""

from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, date, datetime, time
from typing import Any

import msgspec
from msgspec import Struct

from mpc.errors import InputError, Refusal
from xgb.parameters import SPECS
from xgb.text import nearest, quoted
from xgb.typed import Count, typed


class Allowance(Struct):
    """`params` has [least, most] for a number, and for anything else the values that are allowed."""

    rows_per_day: Count | None = None
    jobs_per_day: Count | None = None
    min_rows: Count = 100
    max_rows: Count | None = None
    expires: Any = None  # once `checked`, the last moment
    params: dict[str, Any] = msgspec.field(default_factory=dict)

    def checked(self) -> Allowance:
        params = {name: _range(name, given) for name, given in self.params.items()}
        return msgspec.structs.replace(self, expires=_last_moment(self.expires), params=params)

    def check_time(self) -> None:
        if self.expires is not None and datetime.now(UTC) > self.expires:
            raise Refusal(f"the agreement has ended: expires is {self.expires:%Y-%m-%d %H:%M} UTC under [limits]")

    def check_enough(self, rows: int, what: str = "rows") -> None:
        """All parties hear a refusal, and not all may know the count."""
        if rows < self.min_rows:
            raise Refusal(f"there are too few {what}: min_rows is {self.min_rows:,} under [limits]")

    def check_submitted(self, rows: int) -> None:
        if self.max_rows is not None and rows > self.max_rows:
            raise Refusal(f"there are too many rows: max_rows is {self.max_rows:,} under [limits]")

    def check_parameters(
        self, asked: Mapping[str, Any], written: Mapping[str, Any], *implied: Mapping[str, Any]
    ) -> None:
        """Each must be as `written` in the job file, or as the limits allow, or as `implied` if no range binds it.

        A number that is unset asks for nothing, but an unset `max_bin` asks for more buckets with more rows.
        """
        for name, value in asked.items():
            allowed = self.params.get(name)
            bound = allowed and _is_number(name) and (value is not None or name == "max_bin")
            usual = any(each.get(name, SPECS[name].default) == value for each in implied)
            if (name, value) in written.items() or (usual and not bound):
                continue
            if allowed is None:
                raise Refusal(
                    f"{name}={value} is not the job file's, and {name} has no range under [limits.params]"
                )
            if value not in allowed and not (
                _is_number(name) and value is not None and allowed[0] < value < allowed[1]
            ):
                raise Refusal(f"{name}={value} is outside {name} = {allowed} under [limits.params]")


def _is_number(name: str) -> bool:
    return SPECS[name].kind in (int, float) and not SPECS[name].choices


def _range(name: str, given: Any) -> list[Any]:
    if name not in SPECS:
        meant = nearest(name.lower(), SPECS)
        raise InputError(
            f"unknown key {quoted(f'limits.params.{name}')}" + f"; did you mean {meant}?" * bool(meant)
        )
    where = f"limits.params.{name}"
    values = [SPECS[name].read(where, each) for each in typed(given, list[Any], where)]
    if _is_number(name) and (len(values) != 2 or values[0] > values[1]):
        raise InputError(f"{where} must be a range, [least, most]")
    return values


def _last_moment(given: Any) -> datetime | None:
    """A day counts to its end. Times are in UTC unless they say otherwise."""
    if given is None:
        return None
    with suppress(InputError, OverflowError):
        moment = typed(given, datetime)
        return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    with suppress(InputError):
        return datetime.combine(typed(given, date), time.max, UTC)
    raise InputError(f"limits.expires must be a date, such as 2030-12-31, not {quoted(given)}")
