import json

import numpy as np
import pytest

from mpc.errors import InputError
from xgb.data.columns import Columns, Schema
from xgb.data.read_options import ReadOptions
from xgb.data.tables import read_table


def table(values, **options):
    return read_table({"x": values}, ReadOptions(**options))


def stored(columns):
    return Schema.from_json(json.loads(json.dumps(columns.schema.to_json())))


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (["1,234.5", "1e3", " 7 ", "NA", "none", "-inf"], [1234.5, 1000, 7, np.nan, np.nan, -np.inf]),
        (["1.234,5", "1\xa0000", "0,25"], [1234.5, 1000, 0.25]),
        (["(5)", "5-", "−5", "５"], [-5, -5, -5, 5]),
        (["$1,200.50", "-$3"], [1200.5, -3]),
        (["50%", "25 %", ""], [0.5, 0.25, np.nan]),
        (["TRUE", "false"], [1, 0]),
        (["1970-01-02", "1970/1/3 12:00", "1970-01-02T00:00:00+06:00", "1970年1月4日"], [1, 2.5, 0.75, 3]),
        (["2 Jan 1970", "January 3, 1970 6:00 PM", "04.01.1970", "1970-02"], [1, 2.75, 3, 31]),
        (["01/02/1970", "13/01/1970"], [31, 12]),
        (["01/02/1970", "1/13/1970"], [1, 12]),
    ],
)
def test_text_that_means_numbers(values, expected):
    np.testing.assert_array_equal(Columns.infer(table(values))["x"], expected)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (["1", "2", "oops"], "row 3, column 'x': 'oops' is not a number"),
        (["1", "2"] + ["unknown"] * 9, "'unknown' is not a number"),
        (["2024-01-01", "2024-02-30"], "'2024-02-30' is not a date"),
        (["12", "1,234"], "'1,234' is ambiguous; pass --decimal"),
        (["01/02/2024"], "ambiguous; pass --day-first"),
    ],
)
def test_nothing_is_guessed(values, message):
    with pytest.raises(InputError, match=message):
        Columns.infer(table(values))


def test_a_point_in_a_semicolon_file_needs_evidence(tmp_path):
    path = tmp_path / "a.csv"
    for other, expected in ("0,5", 1250), ("0.5", 1.25):
        path.write_text(f"a;b\n1.250;{other}\n")
        assert Columns.infer(read_table(path))["a"].tolist() == [expected]
    path.write_text("a;b\n1.250;1\n")
    with pytest.raises(InputError, match="ambiguous"):
        Columns.infer(read_table(path))


def test_spellings_of_a_category_merge_unless_it_is_declared():
    values = ["Né e", "né  e.", "Ne\u0301 e", "None", "n/a"]
    merged = Columns.infer(table(values))["x"]
    assert (merged.names, merged.codes.tolist()) == (("None", "Né e"), [1, 1, 1, 0, -1])
    assert len(Columns.infer(table(values, categorical="x"))["x"].names) == 3
    for codes in [1, 2], [1.0, 2.0], ["1.0", "2"]:
        assert Columns.infer(table(codes, categorical="x"))["x"].names == ("1", "2")


@pytest.mark.parametrize(
    ("training", "options"),
    [
        (["1,234", "0,5"], {}),
        (["1,234", "1,000.5"], {}),
        (["1.234", "2"], {"decimal": ","}),
        (["01/02/2024", "13/02/2024"], {}),
        (["01/02/2024"], {"day_first": False}),
        (["secret", "1"], {"missing": "secret"}),
        ([None, "2024-01-01"], {}),
    ],
)
def test_one_row_reads_as_it_did_in_training(training, options):
    columns = Columns.infer(table(training, **options))
    np.testing.assert_array_equal(Columns.read(table(training[:1]), stored(columns))["x"], columns["x"][:1])


def test_prediction_matches_columns_by_name():
    data = {
        "y": [0] * 3,
        "job_code": ["a", "b", "7"],
        "gone": [1] * 3,
        "blank": [None] * 3,
        "n\x1b": [1, None, 3],
    }
    columns = Columns.infer(read_table(data, ReadOptions(drop="gone")), exclude=["y"])
    assert columns.describe() == [
        "job_code: 3 categories",
        "blank: no values, so not used",
        "'n\\x1b': numbers, 1 missing",
    ]
    assert columns.take([2, 0])["job_code"].codes.tolist() == [0, 1]
    later = Columns.read(read_table({"n\x1b": [1], "new": [1], "blank": ["x"], "Job Code": [7]}), stored(columns))
    assert list(later) == list(columns)
    assert later["job_code"].names == ("7",)
    with pytest.raises(InputError, match="no column 'job_code'"):
        Columns.read(table([1]), columns.schema)
    with pytest.raises(InputError, match="no column 'X'"):
        Columns.read(table([1]), Columns.infer(read_table({"x": [1], "X": [2]})).schema)


@pytest.mark.parametrize("damaged", [None, {"version": 2}, {"version": 1, "missing": [], "columns": [{}]}])
def test_a_damaged_schema_is_refused(damaged):
    with pytest.raises(InputError, match="damaged"):
        Schema.from_json(damaged)
