"""From a path to the text of one table: a file, a workbook's sheet or a HEPData record's table."""

import gzip
import io
import re
import tarfile
import warnings
import zipfile
import zlib
from collections.abc import Collection, Iterator
from functools import cached_property
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import Any, Literal, NamedTuple

from replicafit._core import is_number
from replicafit.data.columns import quoted
from replicafit.readers.cells import decode, read_text
from replicafit.readers.hepdata_files import METADATA
from replicafit.readers.namelist import starts_group
from replicafit.support.errors import ArgumentError, FormatError, ReplicafitError
from replicafit.support.naming import find, listing
from replicafit.support.yaml_text import Entry, parse_documents

type Format = Literal["table", "hepdata-yaml", "hepdata-json", "hepdata-csv", "xfitter"]
UNPACKED_LIMIT = 500_000_000
HEAD = 200_000
SUBMISSION = "submission.yaml"
_ARCHIVES = (".zip", ".gz", ".tgz", ".tar")


class Document(NamedTuple):
    where: str
    suffix: str
    text: str

    @property
    def format(self) -> Format:
        head = self.text[:HEAD]
        if self.suffix == ".json" or re.match(r'\s*\{\s*"', head):
            return "hepdata-json"
        if self.suffix in (".yaml", ".yml") or re.search(
            r"\n(in)?dependent_variables:", f"\n{head}"
        ):
            return "hepdata-yaml"
        if "#:" in head and any(map(METADATA.match, head.split("\n"))):
            return "hepdata-csv"
        return "xfitter" if starts_group(head) else "table"


def choose(table: str | None, names: Collection[str], where: str) -> str:
    if table is None and len(names) != 1:
        raise ArgumentError(
            f"{where} holds the tables {listing(names, 100)}. Choose one, as in "
            f"table={next(iter(names), '')!r}."
        )
    return next(iter(names)) if table is None else find(table, names, where, "table")


def _check_unpacked(size: int, path: Path) -> None:
    if size > UNPACKED_LIMIT:
        raise FormatError(f"{path} unpacks to more than the limit, {UNPACKED_LIMIT // 10**6} MB")


def _check_zip(archive: zipfile.ZipFile, path: Path) -> None:
    _check_unpacked(sum(entry.file_size for entry in archive.infolist()), path)
    if {e.compress_type for e in archive.infolist()} - {zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED}:
        raise FormatError(f"{path} uses a compression other than deflate")


def _unpack(path: Path) -> Iterator[tuple[str, bytes]]:
    """Into memory alone, so that no name in the archive can lead anywhere."""
    if path.suffix.lower() == ".zip":
        with zipfile.ZipFile(path) as archive:
            _check_zip(archive, path)
            yield from ((e.filename, archive.read(e)) for e in archive.infolist() if not e.is_dir())
        return
    with (open if path.suffix.lower() == ".tar" else gzip.open)(path, "rb") as file:
        _check_unpacked(len(content := file.read(UNPACKED_LIMIT + 1)), path)
    with tarfile.open(fileobj=io.BytesIO(content), mode="r:") as bundle:
        _check_unpacked(sum(abs(member.size) for member in bundle), path)
        for member in bundle:
            if member.isfile() and (inner := bundle.extractfile(member)):
                yield member.name, inner.read()


def is_record(path: Path) -> bool:
    return path.name == SUBMISSION or path.suffix.lower() in _ARCHIVES or path.is_dir()


class Record:
    """A whole HEPData record: an archive, or a folder, with its tables as files."""

    def __init__(self, path: Path, encoding: str) -> None:
        self.path = path.parent if path.name == SUBMISSION else path
        self.encoding = encoding

    @cached_property
    def _files(self) -> dict[str, bytes | Path]:
        if self.path.is_dir():
            return {file.name: file for file in sorted(self.path.iterdir()) if file.is_file()}
        files: dict[str, bytes | Path] = {}
        try:
            for inner, content in _unpack(self.path):
                name = PurePosixPath(inner).name
                if not name.startswith(".") and files.setdefault(name, content) != content:
                    raise FormatError(f"{self.path} holds two files called {name!r}")
        except ReplicafitError:
            raise
        except (
            *(OSError, EOFError, ValueError, RuntimeError),
            *(zipfile.BadZipFile, tarfile.TarError, zlib.error),
        ) as error:
            raise FormatError(f"cannot read {self.path} as a record's archive: {error}") from None
        return files

    def _document(self, name: str) -> Document:
        where, file = f"{self.path}/{name}", self._files.get(name)
        if file is None:
            raise FormatError(f"{self.path} lacks the file {name!r}, which {SUBMISSION} names")
        if isinstance(file, Path):
            text = read_text(file, self.encoding)
        else:
            text = decode(io.BytesIO(file), where, self.encoding)
        return Document(where, PurePosixPath(name).suffix.lower(), text)

    @cached_property
    def _tables(self) -> dict[str, str]:
        """The file of each table. A record that was downloaded as CSV has no list of them."""
        if SUBMISSION not in self._files:
            tables = (PurePosixPath(name) for name in self._files)
            return {t.stem: t.name for t in tables if t.suffix in (".csv", ".yaml", ".json")}
        where, _, text = self._document(SUBMISSION)
        entries = (entry for entry in parse_documents(text, where) if isinstance(entry, Entry))
        return {
            entry["name"]: PurePosixPath(entry["data_file"]).name
            for entry in entries
            if isinstance(entry.get("name"), str) and isinstance(entry.get("data_file"), str)
        }

    def table(self, name: str | None) -> Document:
        if not self._tables:
            raise FormatError(f"{self.path} is not a HEPData record: it holds no table")
        return self._document(self._tables[choose(name, self._tables, str(self.path))])


def _cell_text(cell: Any) -> str:
    """A cell that shows 2% holds 0.02, and only its format tells it from an absolute error."""
    if isinstance(cell.value, int | float):
        if "%" in re.sub(r'"[^"]*"|\\.', "", cell.number_format or ""):
            return f"{100 * cell.value:.15g}%"
        return repr(cell.value) + "%" * ("%" in (cell.number_format or ""))
    text = "" if cell.value is None else " ".join(str(cell.value).split())
    return quoted(text) if re.search(r'[",; ]', text) else text


def _has_numbers(sheet: Any) -> bool:
    return any(is_number(str(cell)) for row in islice(sheet.values, HEAD) for cell in row)


def _sheet(path: Path, name: str | None) -> Document:
    """As lines of cells between tabs, numbered as the sheet's rows are."""
    try:
        from openpyxl import load_workbook
    except ImportError:
        raise ArgumentError(f"{path} needs openpyxl: install replicafit's extra [xlsx]") from None
    try:
        with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
            _check_zip(zipfile.ZipFile(file), path)
            book = load_workbook(file, read_only=True, data_only=True)
            for sheet in book.worksheets:
                sheet.reset_dimensions()  # Some programs state a wrong size.
            sheets = {s.title: s for s in book.worksheets if name is not None or _has_numbers(s)}
            if not sheets:
                raise FormatError(f"{path} is empty: no sheet has a row of numbers")
            name, lines, size, width = choose(name, sheets, str(path)), [], 0, 0
            for row in sheets[name].rows:
                width = max(width, len(row))
                lines.append("\t".join([*map(_cell_text, row), *[""] * (width - len(row))]))
                _check_unpacked(size := size + len(lines[-1]) + 100, path)
    except ReplicafitError:
        raise
    except Exception as error:  # openpyxl passes on whatever its parsers raise.
        raise FormatError(f"cannot read {path} as a workbook: {error}") from None
    return Document(f"{path}, sheet {name!r}", ".xlsx", "\n".join(lines))


def has_tables(path: Path) -> bool:
    return is_record(path) or path.suffix.lower() in (".xlsx", ".xlsm")


def open_document(path: Path, table: str | None, encoding: str) -> Document:
    if is_record(path):
        return Record(path, encoding).table(table)
    if has_tables(path):
        return _sheet(path, table)
    if path.suffix.lower() in (".xls", ".ods", ".root"):
        raise FormatError(f"{path}: this format is not read. Save the table as .csv or .xlsx.")
    return Document(str(path), path.suffix.lower(), read_text(path, encoding))
