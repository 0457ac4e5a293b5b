import csv

import polars as pl

from xgb.files.export import write_csv


def test_text_stays_text_and_numbers_keep_every_digit(tmp_path):
    texts = {
        "=1+1": "'=1+1",
        "@SUM(A1)": "'@SUM(A1)",
        "-2+cmd|x": "'-2+cmd|x",
        "a\x1b[2Jb\r\n": "a\\x1b[2Jb\\r\\n",
        "-1": "-1",
        "+8613800000000": "+8613800000000",
        '客户, "甲"': '客户, "甲"',
    }
    numbers = [k / 7e9 for k in range(len(texts))]
    write_csv(pl.DataFrame({"=id": list(texts), "x": numbers}), tmp_path / "out.csv")
    header, *rows = csv.reader((tmp_path / "out.csv").read_text().splitlines())
    assert header == ["'=id", "x"]
    assert [(text, float(x)) for text, x in rows] == list(zip(texts.values(), numbers, strict=True))
