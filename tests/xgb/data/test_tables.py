import datetime
import pickle

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pytest

from mpc.errors import InputError
from xgb import limits
from xgb.data.columns import Columns
from xgb.data.read_options import ReadOptions
from xgb.data.tables import read_table
from xgb.data.values import Categories

CLEAN = "age,job,rate\n30,文员,1.5\n41,b c,\n52,文员,-2.25\n"
EXPECTED = {"age": [30, 41, 52], "job": ["文员", "b c", "文员"], "rate": [1.5, None, -2.25]}


def understood(table):
    return {
        name: [[*column.names, None][code] for code in column.codes]
        if isinstance(column, Categories)
        else [None if np.isnan(value) else value for value in column.tolist()]
        for name, column in Columns.infer(table).items()
    }


@pytest.fixture
def read(tmp_path):
    def read(text, **options):
        (tmp_path / "a.csv").write_bytes(text.encode() if isinstance(text, str) else text)
        return read_table(tmp_path / "a.csv", ReadOptions(**options))

    return read


@pytest.mark.parametrize(
    ("text", "options"),
    [
        (CLEAN, {}),
        (CLEAN.rstrip(), {}),
        ("\ufeff" + CLEAN.replace("\n", "\r\n"), {}),
        (CLEAN.replace("\n", "\r"), {}),
        (CLEAN.replace("\n", "\n\n \n"), {}),
        (CLEAN.replace("\n", ",\n") + ",,,\n", {}),
        (CLEAN.replace(",", "\t"), {}),
        (CLEAN.replace(",", ";").replace(".", ","), {}),
        (CLEAN.replace("b c", '"b c"').replace(",", " , "), {}),
        (CLEAN.replace("c,", "c,N/A"), {}),
        (CLEAN.replace("c,", "c,-999"), {"missing": "-999"}),
        ("Loans by job\n\n" + CLEAN, {}),
        ("a,b,c\n" + CLEAN, {"header_line": 2}),
        (CLEAN.replace("rate\n", "rate\nyears,,%\n"), {"skip_rows": 1}),
        (CLEAN + "123,Total,\n", {"skip_footer": 1}),
        (CLEAN.encode("gbk"), {"encoding": "gbk"}),
        (CLEAN.encode("utf-16"), {"encoding": "utf-16"}),
    ],
)
def test_files_as_people_save_them(read, text, options):
    assert understood(read(text, **options)) == EXPECTED


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("\n \n", "is empty"),
        ("a,b\n", "has no rows"),
        ("a,a\n1,2\n", "more than one column named 'a'"),
        (",a,b\n0,1,2\n", "column 1 has no name"),
        (CLEAN + "1,x\n2,y,3\n", "line 5 has 2 fields"),
        (CLEAN + "1,x,2,3\n", "line 5 has 4 fields"),
        (CLEAN + '1,x,"2\n3,y,4\n', "line 5: unbalanced quotes"),
        (CLEAN.partition("\n")[2], "line 1 looks like data"),
        (CLEAN + "123,Total,\n", "line 5 looks like a row of totals"),
        (CLEAN.replace("rate\n", "rate\n-,,-\n"), "line 2 holds only dashes"),
        (CLEAN.replace("rate\n", "rate\nyears,,%\n"), "--skip-rows 1"),
        (CLEAN.encode("gbk"), "--encoding"),
        (CLEAN.encode("utf-16"), "--encoding"),
        ('a,b\n1,"x\ny"\n\n2,z\nten,z\n', "line 6, column 'a': 'ten' is not a number"),
    ],
)
def test_faulty_files_are_refused_with_the_cause(read, text, message):
    with pytest.raises(InputError, match=f"a.csv.*{message}"):
        understood(read(text))


@pytest.mark.parametrize("name", ["a.csv", "a.parquet", "a.xlsx"])
def test_missing_and_garbled_files(tmp_path, name):
    with pytest.raises(InputError, match="No such file"):
        read_table(tmp_path / name)
    (tmp_path / name).write_bytes(bytes(range(256)))
    with pytest.raises(InputError, match=name):
        read_table(tmp_path / name)


def test_rows_with_every_value_missing_keep_their_place(read):
    assert understood(read("a\n1\n\n2\n\n")) == {"a": [1, None, 2]}
    assert read("a,b\n1,\n,\n,2\n").rows == 3
    assert read("a,b\n1,1\n,\n2,2\n", keep_empty_rows=True).rows == 3
    assert "line 3" in read("a,b\n1,1\n,\n2,2\n").notes[0]


def test_tables_in_memory():
    frame = pd.DataFrame(EXPECTED)
    for data in (
        EXPECTED,
        pl.DataFrame(EXPECTED),
        frame,
        frame.convert_dtypes(),
        frame.astype({"job": "category"}),
    ):
        assert understood(read_table(data)) == EXPECTED
    assert understood(read_table(frame.to_numpy())) == {f"f{i}": v for i, v in enumerate(EXPECTED.values())}
    assert understood(read_table(pd.DataFrame({"a": pd.Categorical([2, None])}))) == {"a": ["2", None]}
    noon = pd.to_datetime(["1970-01-02 13:00+01:00", None])
    for data in pd.DataFrame({"a": noon}), pl.DataFrame({"a": noon}):
        assert understood(read_table(data)) == {"a": [1.5, None]}
    for bad in np.ones(3), {"a": [1], "b": [1, 2]}, {"a": [[1], [1, 2]]}, np.ones((2, 2), complex):
        with pytest.raises(InputError):
            understood(read_table(bad))


def test_a_workbook_keeps_precision_dates_and_line_numbers(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["notes"])
    sheet = book.create_sheet("data")
    day = datetime.date(1970, 1, 3)
    for row in [], ["Title"], ["a", "b", "c"], [2.0**-40, day, "x"], [1, None, 7], [2, day, "y"]:
        sheet.append(row)
    book.save(tmp_path / "a.xlsx")
    table = read_table(tmp_path / "a.xlsx")
    assert understood(table) == {"a": [2.0**-40, 1, 2], "b": [2, None, 2], "c": ["x", "7", "y"]}
    assert table.place(0) == "line 4"
    with pytest.raises(InputError, match="no sheet 'other'"):
        read_table(tmp_path / "a.xlsx", ReadOptions(sheet="other"))


def test_a_parquet_data_set_is_read_by_rows_in_any_process(tmp_path):
    (folder := tmp_path / "set [1]").mkdir()
    frame = pl.DataFrame(EXPECTED)
    frame[2:].write_parquet(folder / "part-1.parquet")
    frame[:2].write_parquet(folder / "part-0.parquet")
    (folder / "_SUCCESS").touch()
    (folder / ".part-0.crc").write_text("x")
    table = pickle.loads(pickle.dumps(read_table(folder)))
    assert understood(table) == EXPECTED
    assert Columns.infer(table).take(slice(1, 3)).take([1, 0])["age"].tolist() == [52, 41]
    assert table.take([2, 0]).place(0) == "row 3"


def test_a_folder_without_parts_is_named(tmp_path):
    (tmp_path / "_SUCCESS").touch()
    with pytest.raises(InputError, match="a folder with no Parquet files"):
        read_table(tmp_path)


def test_names_are_not_patterns(tmp_path):
    data = {"*": [1], "^a.*$": [2], "a": [3]}
    pl.DataFrame(data).write_parquet(tmp_path / "a.parquet")
    assert understood(read_table(data)) == understood(read_table(tmp_path / "a.parquet")) == data


def test_too_many_columns(read):
    with pytest.raises(InputError, match="the limit is 10,000"):
        read(",".join(f"c{i}" for i in range(limits.MAX_COLUMNS + 1)))
