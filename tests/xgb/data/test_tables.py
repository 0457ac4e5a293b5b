import datetime
import pickle
import subprocess
import sys
import uuid
import zipfile
from compression import zstd
from decimal import Decimal

import duckdb
import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pyreadstat
import pytest
from scipy import sparse

from mpc.errors import InputError
from xgb import limits
from xgb.data import cells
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
        (CLEAN + "\n(3 rows affected)\n", {"skip_footer": 1}),
        (CLEAN.replace("rate\n", "rate\nin 2020\n"), {"skip_rows": 1}),
        ("Loans, by job\n\n" + CLEAN.replace(",", ";").replace(".", ",") + "end\n", {"skip_footer": 1}),
        (CLEAN.replace("\n", "\r\n", 2), {}),
        (CLEAN.replace("1.5", "1.5,,"), {}),
        (CLEAN.replace("b c", '   "b c"  '), {}),
        (CLEAN.replace(",", "\x01"), {"separator": r"\x01"}),
        (CLEAN.replace("b c,", '"b c",NA').replace(",", "  "), {"separator": " "}),
        (",age,job,rate\n0,30,文员,1.5\n1,41,b c,\n2,52,文员,-2.25\n", {}),
        ('"","age","job","rate"\n"1",30,文员,1.5\n"2",41,b c,NA\n"3",52,文员,-2.25\n', {"drop": "column 1"}),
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
        (",a,b\n0,1,2\n7,1,2\n", "column 1 has no name"),
        (CLEAN + "1,x,2\n" * 200 + "1,x,2,3,4,5,6,7\n", "line 205 has more fields"),
        ('a,b\n"x\n\ny",1\n\n\n2,"z"z\n', "line 7: unbalanced quotes"),
        (CLEAN + "\n(3 rows)\nend\n", "line 6 has 1 field, .*--skip-footer 2"),
        ("a,b\n1,é\n".encode() + b"2,\xe9\n", "line 3 is not utf-8 text"),
        ("1,2,3\n2,2,3\n1,3,1\n", "line 1 looks like data.*--no-header"),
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


@pytest.mark.parametrize("name", ["a.csv", "a.parquet", "a.xlsx", "a.dta", "a.sas7bdat", "a.gz", "a.zst", "a.zip"])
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


@pytest.mark.parametrize(
    ("written", "cell"),
    [
        (r'"5\" disk"', '5" disk'),
        (r'"a, \"b\""', 'a, "b"'),
        (r'"5\""', '5"'),
        ('"5"" disk"', '5" disk'),
        ('5" disk', '5" disk'),
        ('"c:\\"', "c:\\"),
        ('"x\n\n\ny"', "x\n\n\ny"),
        ("'x'", "'x'"),
        ("#x", "#x"),
    ],
)
def test_quotes(read, written, cell):
    table = read("a,b\n" + "x,1\n" * 150 + f'{written},2\n"z",3\n')
    assert table.cells("a")[-2:].to_list() == [cell, "z"]
    assert table.place(151) == f"line {153 + cell.count(chr(10))}"


def test_headers_that_are_absent_or_numbers(read):
    assert understood(read("1,,a\n\n2,,b\n", no_header=True)) == {"f0": [1, 2], "f1": [None] * 2, "f2": ["a", "b"]}
    assert understood(read("Title\n1,2\n", no_header=True, skip_rows=1)) == {"f0": [1], "f1": [2]}
    assert read("8,9,10\n0.5,1,2\n").names == ("8", "9", "10")
    counted = read(",a\n1,5\n2,7\n")
    assert understood(counted) == {"a": [5, 7]}
    assert "only counts the rows" in counted.notes[0]


def test_a_dropped_column_never_fails_a_file(read, tmp_path):
    assert understood(read(b"a,b,c,c,\n1,\xe9,x,y,z\n", drop=("b", "c", "column 5"))) == {"a": [1]}
    odd = {
        "lists": [[1]],
        "wide": pa.array([Decimal(7)], pa.decimal256(60, 0)),
        "bytes": [b"\xff"],
        "zone": pa.array([0], pa.timestamp("us", "+05:45")),
    }
    pq.write_table(pa.table({"a": [1], **odd}), tmp_path / "a.parquet")
    duckdb.sql(f"copy (select 1 a, interval 1 day span) to '{tmp_path}/b.parquet'")
    memory = {"a": [1], "complex": np.array([1j]), "block": np.ones((1, 2))}
    for data in tmp_path / "a.parquet", tmp_path / "b.parquet", memory:
        others = read_table(data).names[1:]
        assert understood(read_table(data, ReadOptions(drop=others))) == {"a": [1]}
        with pytest.raises(InputError, match=f"column '{others[0]}'"):
            understood(read_table(data))


def test_an_unknown_column_lists_those_found(read):
    with pytest.raises(InputError, match="no column 'kennung'; it has 'age', 'job', 'rate'"):
        read(CLEAN).require("kennung")


@pytest.mark.parametrize("suffix", [".csv.gz", ".CSV.ZIP", ".zip", ".tsv.bz2", ".csv.xz", ".csv.zst"])
def test_compressed_files(tmp_path, suffix):
    path, frame = tmp_path / f"a{suffix}", pd.DataFrame(EXPECTED)
    if path.suffix == ".zst":  # for which pandas may want another package
        path.write_bytes(zstd.compress(frame.to_csv(index=False).encode()))
    else:
        frame.to_csv(path, index=False)
    assert understood(read_table(path)) == EXPECTED
    path.write_bytes(path.read_bytes()[:-12])
    with pytest.raises(InputError, match=r"cannot (unpack|read)"):
        read_table(path)


def test_an_archive_holds_one_file_of_any_format(tmp_path):
    with zipfile.ZipFile(path := tmp_path / "a.zip", "w") as archive:
        archive.writestr("data/a.parquet", pd.DataFrame(EXPECTED).to_parquet())
        archive.writestr("__MACOSX/data/._a.parquet", "x")
    assert understood(read_table(path)) == EXPECTED
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("b.csv", CLEAN)
    with pytest.raises(InputError, match=r"must hold one file, but holds 'data/a.parquet', 'b.csv'"):
        read_table(path)


@pytest.mark.parametrize(("suffix", "kind"), [("dta", "dta"), ("sav", "sav"), ("xpt", "xport")])
def test_sas_stata_and_spss(tmp_path, monkeypatch, suffix, kind):
    frame = pd.DataFrame(EXPECTED | {"day": [datetime.date(1970, 1, 3)] * 3})
    getattr(pyreadstat, f"write_{kind}")(frame, path := tmp_path / f"a.{suffix}")
    assert understood(read_table(path)) == EXPECTED | {"day": [2] * 3}
    monkeypatch.setitem(sys.modules, "pyreadstat", None)
    with pytest.raises(InputError, match=r"pip install 'ssxgb\[stats\]'"):
        read_table(path)


@pytest.mark.parametrize(
    ("name", "advice"),
    [
        ("a.arff", "loadarff"),
        ("a.libsvm", "load_svmlight_file"),
        ("a.jsonl", "JSON; save"),
        ("a.pkl", "as Parquet"),
        ("a.csv.lz4", "unpack it"),
    ],
)
def test_other_formats_are_refused_with_advice(tmp_path, name, advice):
    (tmp_path / name).write_text(CLEAN)
    with pytest.raises(InputError, match=advice):
        read_table(tmp_path / name)


@pytest.mark.parametrize("layout", [sparse.csr_matrix, sparse.coo_array, sparse.csc_array])
def test_what_a_sparse_matrix_does_not_store_is_missing(layout):
    matrix = layout(sparse.coo_array(([0, 2, 3], ([0, 1, 1], [0, 1, 1])), shape=(2, 3)))
    assert understood(read_table(matrix)) == {"f0": [0, None], "f1": [None, 5], "f2": [None, None]}


def test_types_in_parquet(tmp_path):
    ids = [uuid.UUID(int=1), uuid.UUID(int=2**127 + 5)]
    columns = {
        "binary": [b"sixteen letters.", "é".encode() * 8],
        "uuid": pa.array([each.bytes for each in ids], pa.uuid()),
        "decimal": pa.array([Decimal(10**20), Decimal("7.50")], pa.decimal128(38, 10)),
        "json": pa.array(["1", "a"], pa.json_()),
        "time": pa.array([0, 43_200], pa.timestamp("s", "+05:30")),
        "single": np.float32([-999.9, 1]),
    }
    pq.write_table(pa.table(columns), tmp_path / "a.parquet")
    table = read_table(tmp_path / "a.parquet", ReadOptions(missing="-999.9", drop=tuple(columns)[:4]))
    assert [cells.text(table.cells(name)).to_list() for name in table.names[:4]] == [
        ["sixteen letters.", "é" * 8],
        list(map(str, ids)),
        [str(10**20), "7.5"],
        ["1", "a"],
    ]
    assert understood(table) == {"time": [0, 0.5], "single": [None, 1]}


def test_errors_and_dashes_in_a_workbook_cost_no_digits(tmp_path):
    book, small, day = openpyxl.Workbook(), 2.0**-40, datetime.date(1970, 1, 3)
    for row in ["a", "b", "c", "d"], [small, "#NAME?", day, "007"], ["-", small, "#NAME?", "x"]:
        book.active.append(row)
    book.save(tmp_path / "a.xlsx")
    table = read_table(tmp_path / "a.xlsx", ReadOptions(categorical="d"))
    assert understood(table) == {"a": [small, None], "b": [None, small], "c": [2, None], "d": ["007", "x"]}


@pytest.mark.parametrize("kind", ["parquet", "csv"])
def test_only_irregular_text_loads_duckdb(tmp_path, kind):
    getattr(pl.DataFrame(EXPECTED).with_columns(said=pl.lit('a, "b"')), f"write_{kind}")(tmp_path / f"a.{kind}")
    code = (
        "import sys, xgb.cli, xgb.data.tables as t; t.read_table(sys.argv[1]); assert 'duckdb' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code, tmp_path / f"a.{kind}"], check=True)


def test_tables_in_memory():
    frame = pd.DataFrame(EXPECTED)
    for data in (
        EXPECTED,
        pl.DataFrame(EXPECTED),
        frame,
        frame.convert_dtypes(),
        frame.astype({"job": "string[python]"}),
        pd.concat([frame[:1], frame[1:]]),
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
