"""Choosing a file's reader by its extension. Each reader is imported only when it is needed."""

import io
import zipfile
from compression import bz2, gzip, lzma, zlib, zstd
from pathlib import Path, PurePath

import polars as pl

from mpc.errors import InputError
from xgb.data import parquet
from xgb.data.read_options import ReadOptions
from xgb.data.sheets import Sheet
from xgb.text import listing

_COMPRESSED = {".gz": gzip.decompress, ".bz2": bz2.decompress, ".xz": lzma.decompress, ".zst": zstd.decompress}
_DAMAGED = EOFError, ValueError, RuntimeError, zlib.error, lzma.LZMAError, zstd.ZstdError, zipfile.BadZipFile
_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_STATISTICAL = {".sas7bdat": "sas7bdat", ".xpt": "xport", ".dta": "dta", ".sav": "sav", ".zsav": "sav"}
_SVMLIGHT = (
    "an svmlight file; load it with sklearn.datasets.load_svmlight_file and pass the matrix to an estimator"
)
_CONVERT = "save the table as Parquet or CSV"
_REFUSED = {
    ".arff": "an ARFF file; save it as CSV from Weka, or load it with scipy.io.arff.loadarff and write CSV",
    ".tar": "a tar archive; unpack it",
    ".tgz": "a tar archive; unpack it",
    **dict.fromkeys((".7z", ".rar", ".lz4"), "compressed in a way that cannot be read; unpack it"),
    **dict.fromkeys((".json", ".jsonl", ".ndjson"), f"JSON; {_CONVERT}"),
    **dict.fromkeys(
        (".arrow", ".avro", ".feather", ".h5", ".npy", ".npz", ".orc", ".pickle", ".pkl", ".rdata", ".rds"),
        f"in a format that cannot be read; {_CONVERT}",
    ),
    **dict.fromkeys((".svm", ".svmlight", ".libsvm"), _SVMLIGHT),
}


def read(source: str, path: Path, options: ReadOptions, head: int = 0) -> Sheet | pl.DataFrame | pl.LazyFrame:
    """A sheet of cells, or a frame where the format has its own names and types."""
    if path.is_dir() or path.suffix.lower() in parquet.SUFFIXES:
        return parquet.scan(source, path)
    suffix, data = _head(source, path, head) if head else _unpacked(source, path)
    if not data:
        raise InputError(f"{source} is empty")
    if suffix in _REFUSED:
        raise InputError(f"{source} is {_REFUSED[suffix]}")
    if suffix in parquet.SUFFIXES:
        return parquet.scan(source, data).collect()
    if suffix in _STATISTICAL:
        return _statistical(source, data, _STATISTICAL[suffix], options)
    if suffix in _WORKBOOKS:
        from xgb.data import workbooks

        return workbooks.read(source, data, options)
    from xgb.data import delimited

    return delimited.read(source, data, options)


def _head(source: str, path: Path, size: int) -> tuple[str, bytes]:
    if (suffix := path.suffix.lower()) in (*_COMPRESSED, ".zip", *_WORKBOOKS, *_STATISTICAL):
        raise InputError(f"{source} cannot be read in part")
    with path.open("rb") as file:
        return suffix, file.read(size).rpartition(b"\n")[0]


def _unpacked(source: str, path: Path) -> tuple[str, bytes]:
    """The extension and the bytes of the file, or of the one inside it."""
    suffix, data = path.suffix.lower(), path.read_bytes()
    try:
        if suffix in _COMPRESSED:
            return PurePath(path.stem).suffix.lower(), _COMPRESSED[suffix](data)
        if suffix != ".zip":
            return suffix, data
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            # macOS adds hidden files of its own.
            names = [name for name in archive.namelist() if name.rpartition("/")[2][:1] not in ("", ".")]
            if len(names) == 1:
                return PurePath(names[0]).suffix.lower(), archive.read(names[0])
    except _DAMAGED as error:
        raise InputError(f"cannot unpack {source}: {error}") from None
    raise InputError(f"{source} must hold one file, but holds {listing(names) or 'none'}")


def _statistical(source: str, data: bytes, kind: str, options: ReadOptions) -> pl.DataFrame:
    """A SAS, Stata or SPSS file. Values keep their codes, not their labels."""
    try:
        import pyreadstat
    except ImportError:
        raise InputError(
            f"{source} is a SAS, Stata or SPSS file; to read those, run: pip install 'ssxgb[stats]'"
        ) from None
    encoding = None if options.encoding == "utf-8" else options.encoding  # the file names its own
    try:
        return getattr(pyreadstat, f"read_{kind}")(io.BytesIO(data), encoding=encoding, output_format="polars")[0]
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeError) as error:
        raise InputError(f"cannot read {source}: {error}") from None
