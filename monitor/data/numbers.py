"""Columns of text as numbers. Whatever is not one is missing, and is counted."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from monitor.core import spelling
from monitor.core.errors import InputError
from monitor.data.text import distinct

PLAIN = {mark: rf"^[-+]?\d+(\{mark}\d*)?([eE][-+]?\d+)?$" for mark in ".,"}
AMBIGUOUS = re.compile(r"[-+]?[1-9]\d{0,2}([.,])\d{3}")
WRITTEN_WITH = {  # each decimal mark, with the other between thousands
    mark: re.compile(
        rf"[-+]?(\d*|[1-9]\d{{0,2}}(\{other}\d\d)*(\{other}\d{{3}})+)(\{mark}\d*)?([eE][-+]?\d+)?"
    )
    for mark, other in (".,", ",.")
}
ORNAMENTS = str.maketrans({"−": "-", "–": "-"} | dict.fromkeys("'’ \t%"))
NEGATIVE = re.compile(r"^(?:\(([\d.,]+)\)|([\d.,]+)-)$")
MAX_WORDS = 1000  # that are told apart in the count


def marks(cell: str) -> list[str]:
    """The decimal marks under which this is a number."""
    cell = _bare(cell)
    return [mark for mark, form in WRITTEN_WITH.items() if form.fullmatch(cell) and cell.strip("+-.,eE")]


def decimal_mark(rows: Sequence[Sequence[str]], delimiter: str) -> str | None:
    """What a table's first rows show. None where 1,234 could be either."""
    cells = {cell.strip() for row in rows for cell in row}
    proven = {found[0] for found in map(marks, cells) if len(found) == 1}
    if proven:
        return proven.pop() if len(proven) == 1 else None
    doubtful = {found[1] for found in map(AMBIGUOUS.fullmatch, cells) if found}
    if not doubtful or (doubtful == {"."} and delimiter == ","):
        return "."
    for column in zip(*rows, strict=False):  # Thousands would be written 987 and 1.234 in the same column.
        if any(map(AMBIGUOUS.fullmatch, column)) and any(map(str.isdigit, column)):
            return None
    return "." if doubtful == {"."} else "," if doubtful == {","} and delimiter == ";" else None


class Numbers:
    def __init__(self, decimal: str | None, sentinels: Sequence[float] = ()) -> None:
        self.decimal, self.sentinels = decimal, sentinels
        self.words: Counter[str] = Counter()

    def read(self, column: pa.Array, name: str) -> np.ndarray:
        values = self._from_text(column, name) if pa.types.is_binary(column.type) else _floats(column)
        found = np.isinf(values)
        for sentinel in self.sentinels:
            found |= values == sentinel
        if found.any():
            self.words.update(
                {f"{v:g}": int(n) for v, n in zip(*np.unique_counts(values[found]), strict=True)}
            )
            values = np.where(found, np.nan, values)
        return values

    def _from_text(self, column: pa.Array, name: str) -> np.ndarray:
        if self.decimal == ".":
            try:
                return _floats(column)
            except pa.ArrowInvalid:
                column = pc.ascii_trim_whitespace(column.view(pa.string())).view(pa.binary())
        plain = pc.match_substring_regex(column, PLAIN[self.decimal] if self.decimal else r"^-?\d+$")
        numerals = pc.if_else(plain, column, None)
        values = _floats(pc.replace_substring(numerals, ",", ".") if self.decimal == "," else numerals).copy()
        rest = pc.indices_nonzero(pc.invert(plain))
        if len(rest):
            texts, codes = distinct(column.take(rest))
            counts = np.bincount(codes, minlength=len(texts)).tolist()
            parsed = [self._cell(text, count, name) for text, count in zip(texts, counts, strict=True)]
            values[rest.to_numpy()] = np.array(parsed)[codes]
        return values

    def _cell(self, text: str, count: int, name: str) -> float:
        possible, bare = marks(text), _bare(text)
        if len(possible) == 2 and not self.decimal and AMBIGUOUS.fullmatch(bare):
            raise InputError(
                f"{text!r} in column {name!r} may have a decimal mark or a thousands separator: "
                "give --decimal . or --decimal ,"
            )
        if possible:
            comma = (self.decimal if self.decimal in possible else possible[0]) == ","
            bare = bare.replace(".", "").replace(",", ".") if comma else bare.replace(",", "")
        value = spelling.number(bare)
        if math.isnan(value) and text:
            self.words[text[:40] if text[:40] in self.words or len(self.words) < MAX_WORDS else "…"] += count
        return value


def _bare(cell: str) -> str:
    """
    >>> _bare("1 234,5 %"), _bare("(1.5)"), _bare("1.5-")
    ('1234,5', '-1.5', '-1.5')
    """
    return NEGATIVE.sub(r"-\1\2", unicodedata.normalize("NFKC", cell).translate(ORNAMENTS))


def _floats(column: pa.Array) -> np.ndarray:
    column = column if column.type == pa.float64() else column.cast(pa.float64(), safe=False)
    # to_numpy imports pandas, which takes longer than reading most files.
    return column.to_numpy(zero_copy_only=False) if column.null_count else np.from_dlpack(column)
