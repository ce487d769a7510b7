"""Text tables, workbooks and Parquet as one thing: column names, then batches of rows."""

import csv
import io
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from statistics import mode
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute
import pyarrow.csv
import pyarrow.parquet
import python_calamine

from monitor.core.errors import InputError
from monitor.data.columns import DATE, is_time_name
from monitor.data.numbers import AMBIGUOUS, decimal_mark, marks
from monitor.data.reading import Reading
from monitor.data.text import decode, distinct

WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".xlsb", ".ods")
PARQUET = (".parquet", ".pq")
COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd"}
MAX_COLUMNS, MAX_CELLS = 10_000, 10**9
HEAD_BYTES, HEAD_ROWS, HEAD_CELLS = 2**20, 200, 20_000  # what is looked at to learn a text table's form
BLOCK_BYTES = 2**23
MAX_CELL_LINES = 10  # More is a quote that was never closed.
LONE_NUMBER, NO_PAIR_OF_INTEGERS = re.compile(r"-?\d+(,\d+([eE][-+]?\d+)?)?"), re.compile(r"-0,|-?\d+,0\d")

Rows = list[list[str]]


class Sheet(NamedTuple):
    names: list[str]
    batches: Iterator[list[pa.Array]]  # Text is binary.
    decimal: str | None
    first_rows: Rows  # of data, as text
    height: int = 0  # where it is known beforehand


@contextmanager
def blaming(path: Path) -> Iterator[None]:
    """Whatever goes wrong in reading a file is told with its name."""
    try:
        yield
    except (
        InputError,
        OSError,
        UnicodeError,
        csv.Error,
        pa.ArrowException,
        python_calamine.CalamineError,
    ) as error:
        cause = getattr(error, "strerror", None) or str(error)
        raise InputError(f"{path}: {cause[:600]}") from error


def open_sheet(path: Path, reading: Reading, headless: list[str] | None = None) -> Sheet:
    """`headless` names the columns of a table that turns out to have no header."""
    if not path.is_file():
        raise InputError("it is not a regular file" if path.exists() else "there is no such file")
    if path.suffix.lower() in PARQUET:
        return _parquet(path, reading)
    if path.suffix.lower() in WORKBOOKS:
        text = _workbook_text(path, reading.sheet)
        return _text(lambda: pa.BufferReader(text), "utf-8", reading, headless)
    compression = COMPRESSIONS.get(path.suffix.lower())
    return _text(lambda: pa.input_stream(path, compression), reading.encoding, reading, headless)


def text_rows(batch: list[pa.Array]) -> Rows:
    columns = [[texts[code] for code in codes] for texts, codes in map(distinct, batch)]
    return list(map(list, zip(*columns, strict=True)))


def _parquet(path: Path, reading: Reading) -> Sheet:
    file = pyarrow.parquet.ParquetFile(path, pre_buffer=False, buffer_size=2**18)
    names = ["" if name.startswith("__index_level_") else name.strip() for name in file.schema_arrow.names]
    _limit_width(names)

    def simple(column: pa.Array) -> pa.Array:
        column = column.dictionary_decode() if pa.types.is_dictionary(column.type) else column
        kind = column.type
        if pa.types.is_nested(kind):
            return pa.nulls(len(column))
        if pa.types.is_primitive(kind) and not pa.types.is_temporal(kind):
            return column
        return column if pa.types.is_timestamp(kind) else column.cast(pa.string()).view(pa.binary())

    def batches(rows: int) -> Iterator[list[pa.Array]]:
        return (list(map(simple, batch.columns)) for batch in file.iter_batches(rows))

    # As text, a timestamp is recognised by its look. Stored numbers say nothing of a decimal mark.
    head = [c.cast(pa.string()) if pa.types.is_timestamp(c.type) else c for c in next(batches(20), [])]
    written = text_rows([column for column in head if pa.types.is_binary(column.type)])
    decimal = reading.decimal or decimal_mark(written, ",")
    height, width = file.metadata.num_rows, max(len(names), 1)
    limit_cells(height * width)
    return Sheet(names, batches(max(2**19 // width, 256)), decimal, text_rows(head), height)


def _workbook_text(path: Path, name: str | None) -> bytes:
    def spelled(cell: Any) -> str:
        if not isinstance(cell, float):
            return str(cell)
        text = repr(cell).removesuffix(".0")
        return text + "0" if AMBIGUOUS.fullmatch(text) else text

    book = python_calamine.CalamineWorkbook.from_path(path)
    if name and name not in book.sheet_names:
        raise InputError(f"it has no sheet {name!r}, only {book.sheet_names}")
    sheets = (
        book.get_sheet_by_name(n, load_merged_cells=False) for n in book.sheet_names if name in (None, n)
    )
    tall, *others = sorted(sheets, key=lambda sheet: -sheet.height)
    if others and 2 * others[0].height > tall.height > HEAD_ROWS // 10:
        raise InputError(f"the sheets {tall.name!r} and {others[0].name!r} both hold tables: give --sheet")
    text = io.StringIO()
    csv.writer(text).writerows(map(spelled, row) for row in (tall.iter_rows() if tall.height else ()))
    return text.getvalue().encode()


def _text(
    source: Callable[[], Any], encoding: str | None, reading: Reading, headless: list[str] | None
) -> Sheet:
    with io.BufferedReader(source()) as stream:
        start = stream.read(HEAD_BYTES) + stream.readline(HEAD_BYTES)
    start += b"\0" * (len(start) % 2)  # In UTF-16, a line ends in two bytes.
    head, encoding = decode(start, encoding)
    head = head.rstrip("\0\x1a").lstrip("\ufeff")
    if "\0" in head:
        raise InputError(
            "it is not a table: give CSV text (with --encoding if it is unusual), Parquet or .xlsx"
        )
    delimiter = _delimiter(head)
    rows, lines = _split(head, delimiter)
    header = _header(rows, reading)
    if header is None and not (headless and head.strip()):
        raise InputError("it has no header row with the columns' names" if head.strip() else "it is empty")
    names = (
        [" ".join(cell.split("\n")).strip("\u200b") for cell in rows[header]]
        if header is not None
        else headless
    )
    assert names is not None
    _limit_width(names)
    body = [row for row in rows[0 if header is None else header + 1 :] if any(map(_is_data, row))]
    width = mode(map(len, body)) if body else len(names)
    for row in body if width > len(names) else ():
        _fit(row, len(names), "a row")
    names = (names + [""] * width)[: max(width, len(names) - (not names[-1]))]
    options = pyarrow.csv.ReadOptions(
        use_threads=False,
        block_size=BLOCK_BYTES,
        skip_rows=0 if header is None else lines[header],
        column_names=[str(column) for column in range(width)],
        encoding=encoding,
    )
    has_rows = any(map(any, rows[0 if header is None else header + 1 :]))
    batches = _batches(source, options, delimiter, len(names)) if has_rows else iter(())
    body = [(row + [""] * len(names))[: len(names)] for row in body]
    return Sheet(names, batches, reading.decimal or decimal_mark(body, delimiter), body)


def _delimiter(head: str) -> str:
    """A comma may be a decimal mark, so it loses a tie, and never cuts a lone column such as -0,05."""
    lines = head[:HEAD_CELLS].splitlines()[1:-1][-HEAD_ROWS:]
    if all(map(LONE_NUMBER.fullmatch, lines)) and any(map(NO_PAIR_OF_INTEGERS.match, lines)):
        return ";"
    present = [delimiter for delimiter in ";\t|," if delimiter in head] or [","]
    return max(present, key=lambda delimiter: _tidiness(_split(head, delimiter)[0]))


def _split(head: str, delimiter: str) -> tuple[Rows, list[int]]:
    """The first rows, and the line on which each ends."""
    reader = csv.reader(io.StringIO(head, newline=""), delimiter=delimiter, skipinitialspace=True)
    rows, lines, cells = [], [], 0
    try:
        for row in islice(reader, HEAD_ROWS):
            rows.append([cell.strip() for cell in row])
            lines.append(reader.line_num)
            if (cells := cells + len(row)) > HEAD_CELLS and len(rows) > 20:
                break
    except csv.Error:  # under the wrong delimiter, or at a stray quote
        pass
    return rows, lines


def _is_data(cell: str) -> bool:
    return len(cell) < 50 and bool(DATE.match(cell) or marks(cell))


def _tidiness(rows: Rows) -> tuple[bool, float, int]:
    """Whether a delimiter leaves a header, and how well it cuts the last rows into dates and numbers."""
    rows = [row for row in rows if any(row)]
    width = mode(map(len, rows)) if rows else 0
    headed = any(len(row) >= max(width - 1, 2) and not _is_data(row[0]) for row in rows)
    cells = [cell for row in rows[-10:] if len(row) > 1 for cell in row[:50] if cell]
    whole = sum(_is_data(cell) and not re.search("[;\t|]", cell) for cell in cells)
    return headed and width > 1 and whole > 0, whole / (len(cells) + 10), len(cells)


def _header(rows: Rows, reading: Reading) -> int | None:
    """Titles above it have fewer cells. A row of units below it has no more."""
    usual = sorted(sum(map(bool, row)) for row in rows)[len(rows) // 2] if rows else 0
    best, header = (False, 0), None
    for index, row in enumerate(rows):
        filled = [cell for cell in row if cell]
        if filled and (any(DATE.match(cell) for cell in filled[:20]) or _is_data(filled[0])):
            if best[1] >= usual / 2 and len(filled) >= usual and header is not None and best[1] > 2:
                break
        elif filled:
            timed = any(is_time_name(cell, reading) for cell in filled) and 2 * len(filled) > usual
            if (merit := (timed, len(set(filled)) + (not row[0]))) > best:
                best, header = merit, index
    return header if best[0] or 2 * best[1] > usual else None


def _batches(source: Callable[[], Any], options: Any, delimiter: str, width: int) -> Iterator[list[pa.Array]]:
    ragged: list[Any] = []

    def set_aside(row: Any) -> str:
        ragged.append(row)
        return "skip"

    parsing = pyarrow.csv.ParseOptions(
        delimiter=delimiter, newlines_in_values=True, invalid_row_handler=set_aside
    )
    cells = pyarrow.csv.ConvertOptions(
        column_types=dict.fromkeys(options.column_names, pa.binary()),
        null_values=[""],
        strings_can_be_null=True,
    )
    with source() as stream:
        for batch in pyarrow.csv.open_csv(stream, options, parsing, cells):
            if (
                pa.compute.max(pa.compute.count_substring(batch.columns[-1], "\n")).as_py() or 0
            ) > MAX_CELL_LINES:
                raise InputError("a quote in its last column is never closed")
            yield batch.columns + [pa.nulls(len(batch), pa.binary())] * (width - batch.num_columns)
    rows = []
    for row in ragged:
        if row.text.count("\n") > MAX_CELL_LINES:
            raise InputError(f"a quote is never closed in the row that starts {row.text[:40]!r}")
        split = next(csv.reader([row.text], delimiter=delimiter, skipinitialspace=True), [])
        rows.append(_fit(split, width, "the row"))
    if rows:
        yield [pa.array([cell or None for cell in column], pa.binary()) for column in zip(*rows, strict=True)]


def _fit(row: list[str], width: int, which: str) -> list[str]:
    if any(map(str.strip, row[width:])) and any(map(_is_data, row)):
        raise InputError(
            f"{which} that starts {row[0][:40]!r} has {len(row)} cells, but the header has {width}"
        )
    return (row + [""] * width)[:width]


def limit_cells(count: int) -> None:
    if count > MAX_CELLS:
        raise InputError(f"it has more than {MAX_CELLS:,} values: export fewer tags, or a longer step")


def _limit_width(names: list[str]) -> None:
    if len(names) > MAX_COLUMNS:
        raise InputError(f"it has {len(names)} columns, and the limit is {MAX_COLUMNS}")
