from unittest import mock

import numpy as np
import pytest

from xgb.data.columns import Columns
from xgb.data.drift import compare, profile
from xgb.data.questions import Questions
from xgb.data.tables import read_table

KINDS = {
    "income": lambda rng, n: rng.lognormal(10.5, 1, n).round(),
    "turnover": lambda rng, n: rng.lognormal(10, 4, n),
    "age": lambda rng, n: rng.integers(18, 90, n) * 1.0,
    "standard": lambda rng, n: rng.normal(size=n),
    "mostly zero": lambda rng, n: rng.lognormal(5, 1, n) * (rng.random(n) < 0.15),
    "mostly -999": lambda rng, n: np.where(rng.random(n) < 0.7, -999, rng.uniform(1, 9, n)),
    "mostly blank": lambda rng, n: np.where(rng.random(n) < 0.7, np.nan, rng.uniform(10, 90, n)),
    "flag": lambda rng, n: (rng.random(n) < 0.2) * 1.0,
    "count": lambda rng, n: rng.poisson(0.7, n) * 1.0,
    "job": lambda rng, n: rng.choice(["cook", "nurse", "pilot"], n),
    "town": lambda rng, n: np.char.mod("town %d", rng.zipf(1.5, n) % 200),
}
VERSIONS = pytest.mark.parametrize("profiled", [True, False], ids=["version 2", "version 1"])


def draw(kind, rows=2000, seed=1):
    return KINDS[kind](np.random.default_rng(seed), rows)


def judge(trained, profiled=True):
    columns = Columns.infer(read_table({"x": trained}))
    with mock.patch("xgb.data.questions.LEAST_CATEGORY_ROWS", 5 if profiled else 1):  # as version 1 did
        questions = Questions.fit(columns, 32)
    profiles = profile(questions, columns, {}) if profiled else {}
    return lambda batch: compare(questions, profiles, Columns.read(read_table({"x": batch}), columns.schema))["x"]


@VERSIONS
@pytest.mark.parametrize("kind", KINDS)
def test_more_of_the_same_passes_at_any_size(kind, profiled):
    for trained in 60, 3000:
        drift = judge(draw(kind, trained, 0), profiled)
        assert not any(drift(draw(kind, rows, seed)).certain for rows in (1, 20, 50, 900) for seed in range(5))


@VERSIONS
def test_ordinary_drift_passes(profiled):
    days = np.datetime64("2020-01-01") + (np.arange(2000) % 365).astype("timedelta64[D]")
    cases = [
        (draw("income", seed=0), draw("income") * 1.5),
        (draw("income", seed=0), np.sort(draw("income"))[-200:]),
        (draw("income", seed=0), draw("income") * 3),
        (draw("age", seed=0), draw("age").clip(70)),
        (draw("age", seed=0), np.where(np.arange(2000) % 3, draw("age"), np.nan)),
        (draw("standard", seed=0), draw("standard") + 2),
        (draw("standard", seed=0), np.full(100, 1e-9)),
        (draw("flag", seed=0), np.ones(100)),
        (draw("job", seed=0), np.where(np.arange(2000) % 3, draw("job"), "poet")),
        (days, days + np.timedelta64(3650, "D")),
        (2015 + np.arange(2000) % 6, np.full(100, 2030)),
        (np.ones(100), np.full(100, np.nan)),
    ]
    assert [judge(trained, profiled)(batch).change for trained, batch in cases] == [""] * len(cases)


@VERSIONS
@pytest.mark.parametrize(
    ("kind", "factor"),
    [("income", 100), ("income", 1e-3), ("age", 12), ("age", 0.01), ("standard", 1e-3), ("mostly zero", 100)],
)
def test_other_units_are_found(kind, factor, profiled):
    drift = judge(draw(kind, seed=0), profiled)(draw(kind) * factor)
    assert drift.certain
    assert "other units" in drift.change


@pytest.mark.parametrize("factor", [10, 12, 0.1, 100])
@pytest.mark.parametrize("power", [1, 1.5])
def test_other_units_are_found_where_they_overlap_the_old(factor, power):
    drift = judge(draw("income", seed=0) ** power)(draw("income") ** power * factor)
    assert drift.certain
    assert "other units" in drift.change


@VERSIONS
def test_blanks_and_unseen_categories_are_found_but_a_few_rows_prove_nothing(profiled):
    most = np.arange(200) % 5 < 3
    blank, unseen = np.where(most, np.nan, draw("age", 200)), np.where(most, "poet", draw("job", 200))
    for kind, batch, words in ("age", blank, "blank in 60%"), ("job", unseen, "not know, for 60%"):
        drift = judge(draw(kind, seed=0), profiled)
        assert drift(batch).certain
        assert words in drift(batch).change
        assert not any(drift(batch[most][:rows]).certain for rows in (1, 19))


def test_a_profile_also_shows_a_gappy_column_gone_blank_or_filled_with_zeros():
    drift = judge(draw("mostly blank", seed=0))
    assert "blank in 100%" in drift(np.full(200, np.nan)).change
    assert "far from" in drift(np.nan_to_num(draw("mostly blank"))).change


def test_a_long_sorted_batch_is_judged_as_a_whole():
    batch = draw("age", 50_000)
    batch[:15_000] = np.nan
    drift = judge(draw("age", seed=0))
    assert not drift(batch).change
    assert drift(np.where(np.isnan(batch), 40, np.nan)).certain


def test_the_stability_index():
    drift = judge(np.repeat([1, 2], [500, 500]))
    assert drift(np.repeat([1, 2], [50, 50])).index == 0
    assert drift(np.repeat([1, 2], [80, 20])).index == pytest.approx(0.3 * np.log(1.6) - 0.3 * np.log(0.4))
    drift = judge(draw("standard", seed=0))
    assert drift(draw("standard")).index < 0.03
    assert drift(draw("standard") + 0.5).index == pytest.approx(0.25, abs=0.06)  # the shift squared
    assert judge(draw("age"), profiled=False)(draw("age")).index is None
